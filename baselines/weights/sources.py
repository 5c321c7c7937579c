"""Find a start's file, downloading it into the cache if need be. Nothing here imports torch."""

import hashlib
import os
import re
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import platformdirs
from filelock import FileLock
from rich.console import Console
from rich.markup import escape
from rich.progress import DownloadColumn, Progress

from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start

_TIMEOUT = 30  # seconds of silence from the server
_REMEDY = "Give a local file as the start, or start from scratch."
# PyTorch's convention, which OpenMMLab and effdet follow: a name ends with the start of its SHA-256. A date is no hash.
_NAMED_HASH = re.compile(r"-(?!20\d{6}\.)([0-9a-f]{8,64})\.\w+$")


def locate(start: Start) -> Path:
    """The file of any start but scratch. A run record's folder stands for its weights."""
    if not start.source:
        raise ModelError(f"This model has no {start.kind} weights. {_REMEDY}")
    if start.kind == "imagenet":
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        return _cached(f"{hub}/{start.source}/resolve/main/model.safetensors", identity=start.source)
    if start.kind == "coco":
        return _cached(start.source, identity=start.source)
    path = Path(start.source).expanduser()
    if path.is_dir():
        path /= "weights.safetensors"
    if not path.is_file():
        raise ModelError(f"{path}: no such checkpoint. Correct the path, or start from scratch.")
    return path


def _cached(address: str, identity: str) -> Path:
    cache = Path(os.environ.get("SHIPBENCH_CACHE") or platformdirs.user_cache_dir("shipbench")).expanduser()
    name = PurePosixPath(urlsplit(address).path).name
    path = cache / "weights" / f"{hashlib.sha256(identity.encode()).hexdigest()[:12]}-{name}"
    if path.is_file():
        return path
    if os.environ.get("SHIPBENCH_OFFLINE", "") not in ("", "0"):
        raise ModelError(
            f"{address} is not in the cache, and SHIPBENCH_OFFLINE forbids downloading it. Unset that, or copy the "
            f"file to {path}, or start from scratch."
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):  # runs side by side may want the same file
            if not path.is_file():
                _download(address, name, path)
    except (OSError, HTTPException) as error:
        raise ModelError(f"Cannot download {address}: {error}. {_REMEDY}") from error
    return path


def _download(address: str, name: str, path: Path) -> None:
    """The file appears under its name only when it is whole, and has the hash that its address gives, if any."""
    if urlsplit(address).scheme not in ("http", "https"):
        raise ModelError(f"{address} is not an http or https address. {_REMEDY}")
    partial = path.with_name(f"{path.name}.part")
    progress = Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True))
    try:
        request = Request(address, headers={"User-Agent": "shipbench"})
        with urlopen(request, timeout=_TIMEOUT) as response, partial.open("wb") as file, progress:
            size = response.length
            task = progress.add_task(escape(name), total=size)
            while block := response.read(1 << 18):
                progress.advance(task, file.write(block))
        if size is not None and partial.stat().st_size != size:
            raise ConnectionError(f"the server stopped after {partial.stat().st_size} of {size} bytes")
        if expected := _expected_hash(address, name):
            with partial.open("rb") as file:
                found = hashlib.file_digest(file, "sha256").hexdigest()
            if not found.startswith(expected):
                raise ModelError(f"{address} has SHA-256 {found}, but {expected} was expected. {_REMEDY}")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _expected_hash(address: str, name: str) -> str | None:
    if pinned := address.partition("#sha256=")[2]:
        return pinned.lower()
    named = _NAMED_HASH.search(name)
    return named[1] if named else None
