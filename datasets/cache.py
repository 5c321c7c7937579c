"""The cache folder, and facts about files that are kept there until the file changes."""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from shipbench.datasets.atomic import write_whole

T = TypeVar("T")
R = TypeVar("R")
Stamp = tuple[int, int, int, int]

# File systems keep times as coarsely as 2 s, so a file younger than this could change again and keep its stamp.
SETTLE_NS = 2_000_000_000


def cache_root() -> Path:
    if chosen := os.environ.get("SHIPBENCH_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("shipbench")


def entry(kind: str, key: str) -> Path:
    """Where the cache keeps one thing. `kind` carries a version, to be raised when its meaning changes."""
    return cache_root() / "facts" / f"{kind}-{hashlib.sha256(os.fsencode(key)).hexdigest()[:24]}.msgpack"


def load(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError):
        return None


def store(path: Path, value: object) -> None:
    """Keep a value. A cache that cannot be written only costs time."""
    with contextlib.suppress(OSError):
        write_whole(path, msgspec.msgpack.encode(value))


def per_file(kind: str, paths: Sequence[Path], learn: Callable[[Path], T], fact: type[T]) -> list[T]:
    """`learn(path)` for each path, from the cache where the file's size, times and inode are as they were."""
    if not paths:
        return []
    keys = [os.fsencode(path) for path in paths]
    file = entry(kind, f"{paths[0].absolute()}\0{paths[-1].absolute()}")
    table: Any = dict[bytes, tuple[Stamp, fact]]  # type: ignore[valid-type]
    known: dict[bytes, tuple[Stamp, T]] = load(file, table) or {}
    settled = time.time_ns() - SETTLE_NS
    facts, changed = [], False
    for key, path in zip(keys, paths, strict=True):
        stamp = _stamp(key)
        if (kept := known.get(key)) and kept[0] == stamp:
            facts.append(kept[1])
            continue
        facts.append(learn(path))
        if stamp and max(stamp[:2]) < settled:
            known[key], changed = (stamp, facts[-1]), True
    if changed:
        store(file, known)
    return facts


def _stamp(path: bytes) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
