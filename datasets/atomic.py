"""Files and folders that appear whole or not at all, through a kill, a full disk or a power cut."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a free name beside `path`. The file or folder that the block makes there then becomes `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}.{path.name}")
    try:
        yield partial
        for file in filter(Path.is_file, [partial, *partial.rglob("*")]):
            flush(file)
        partial.replace(path)
    finally:
        _remove(partial)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def flush(file: Path) -> None:
    with file.open("ab") as stream:
        os.fsync(stream.fileno())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
