"""Find a start's file, downloading it into the cache if need be. Nothing here imports torch."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import platformdirs
from filelock import FileLock

from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start
from shipbench.baselines.weights.pins import HUB

HUB_WEIGHTS = "model.safetensors"
_TIMEOUT = 30  # seconds of silence from the server
_REMEDY = "give a local file as the start, or start from scratch."
# PyTorch's convention, which OpenMMLab and effdet follow: a name ends with the start of its SHA-256. A date is no hash.
_NAMED_HASH = re.compile(r"-(?!20\d{6}\.)([0-9a-f]{8,64})\.\w+$")
_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.-]*))?")


@dataclass(frozen=True)
class _Remote:
    address: str
    path: Path  # its place in the cache
    sha256: str  # as much of the start of it as is known
    download: Callable[[], object]


def locate(start: Start) -> Path:
    """The file of any start but scratch. A run record's folder stands for its weights."""
    found = _find(start)
    return found if isinstance(found, Path) else _fetched(found)


def known_digest(start: Start) -> str | None:
    """The SHA-256 of the file that `locate` gives, with no download: None if it is neither pinned nor here yet."""
    found = _find(start)
    if isinstance(found, _Remote) and len(found.sha256) == 64:
        return found.sha256
    path = found if isinstance(found, Path) else found.path
    return _digest(path) if path.is_file() else None


def hub_file(repository: str, name: str) -> Path:
    """A file of `owner/model` or `owner/model@revision` on the Hugging Face hub."""
    return _fetched(_on_hub(repository, name))


def _find(start: Start) -> Path | _Remote:
    if not start.source:
        raise ModelError(f"This model has no {start.kind} weights. Choose another model, {_REMEDY}")
    if start.kind != "file" and not Path(start.source).is_absolute():
        return _published(start.source) if "://" in start.source else _on_hub(start.source, HUB_WEIGHTS)
    path = Path(start.source).expanduser()
    if path.is_dir():
        path /= HUB_WEIGHTS if (path / HUB_WEIGHTS).exists() else "weights.safetensors"
    if not path.is_file():
        raise ModelError(f"{path}: no such checkpoint. Correct the path, or start from scratch.")
    return path


def _cache() -> Path:
    return Path(os.environ.get("SHIPBENCH_CACHE") or platformdirs.user_cache_dir("shipbench")).expanduser() / "weights"


def _on_hub(source: str, name: str) -> _Remote:
    if not (parts := _REPOSITORY.fullmatch(source)):
        raise ModelError(f"{source} is neither a folder nor a name on the Hugging Face hub, such as owner/model.")
    repository, asked = parts.groups()
    revision, sha256 = (asked, "") if asked else HUB.get(repository, ("main", ""))
    hub, folder = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/"), _cache() / repository / revision

    def download() -> None:
        from huggingface_hub import hf_hub_download

        hf_hub_download(repository, name, revision=revision, local_dir=folder, endpoint=hub)

    address = f"{hub}/{repository}/resolve/{revision}/{name}"
    return _Remote(address, folder / name, sha256 if name == HUB_WEIGHTS else "", download)


def _published(source: str) -> _Remote:
    address, _, pinned = source.partition("#sha256=")
    name = PurePosixPath(urlsplit(address).path).name
    path = _cache() / f"{hashlib.sha256(source.encode()).hexdigest()[:12]}-{name}"
    if mirror := os.environ.get("SHIPBENCH_MIRROR"):
        address = mirror.rstrip("/") + urlsplit(address).path
    named = _NAMED_HASH.search(name)
    return _Remote(address, path, pinned.lower() or (named[1] if named else ""), partial(_retrieve, address, path))


def _retrieve(address: str, path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")  # or it prints advice for programmers
    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 18, timeout=_TIMEOUT)
    # pooch's own check takes whole hashes only, and most publishers give the start of one.
    pooch.retrieve(address, None, path.name, path.parent, downloader=downloader)


def _fetched(remote: _Remote) -> Path:
    """The file in the cache, with the hash that is known for it, whether it was downloaded or put there by hand."""
    by_hand = f"Fetch it by hand and save it as {remote.path}"
    fresh = not remote.path.is_file()
    if fresh and os.environ.get("SHIPBENCH_OFFLINE", "") not in ("", "0"):
        raise ModelError(
            f"{remote.address} is not in the cache, and SHIPBENCH_OFFLINE forbids downloading it. {by_hand}, unset "
            f"that, {_REMEDY}"
        )
    if fresh:
        try:
            remote.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{remote.path}.lock"):  # runs side by side may want the same file
                if not remote.path.is_file():
                    remote.download()
        except Exception as error:  # each release of each HTTP client has errors of its own
            raise ModelError(
                f"Cannot download {remote.address}: {error}\n{by_hand}, name a mirror (SHIPBENCH_MIRROR, or "
                f"HF_ENDPOINT for the Hugging Face hub), {_REMEDY}"
            ) from error
    if remote.sha256 and not (found := _digest(remote.path)).startswith(remote.sha256):
        if fresh:
            remote.path.unlink()
        what = remote.address if fresh else remote.path
        raise ModelError(f"{what} has SHA-256 {found}, but {remote.sha256} was expected. {by_hand}, {_REMEDY}")
    return remote.path


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
