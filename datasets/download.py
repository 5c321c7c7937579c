"""Downloading the datasets that have a scriptable source."""

import hashlib
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from shipbench.datasets.cache import cache_root
from shipbench.datasets.errors import InputError, MissingDataset
from shipbench.datasets.known import KNOWN, locate

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

CONNECT_SECONDS, STALL_SECONDS = 5, 60
UNPACKED_BYTES = 4_000_000_000


@dataclass(frozen=True)
class Part:
    """Files that are taken from an archive into one folder."""

    pattern: str  # matches the end of a member's path
    folder: str
    sha256: str | None = None  # of the files joined in name order, since a host may repack its archives


@dataclass(frozen=True)
class Archive:
    url: str
    parts: tuple[Part, ...]
    sha256: str | None = None


SOURCES = {
    "ssdd": (
        Archive(
            "https://github.com/QuentinRapaille/AA_YOLO_SAR/archive/4df349756b3fc69bb426021de245fa5fcf35d3a7.zip",
            (
                Part(
                    r"BBox_SSDD/voc_style/Annotations/\d{6}\.xml",
                    "Annotations",
                    "1e57703e1c452b7aeecc41269ba5f35a12fbc0af57dcc91b937ab239a31a3be4",
                ),
                Part(
                    r"BBox_SSDD/voc_style/ImageSets/Main/(train|test|test_inshore|test_offshore)\.txt", "ImageSets/Main"
                ),
            ),
        ),
        Archive(
            "https://github.com/PrathamPShetty/sar-ship-detection/archive/2638b362c676ea9896de739b70529ca19e3942db.zip",
            (
                Part(
                    r"dataset/(train|test)/\d{6}\.jpg",
                    "JPEGImages",
                    "99e60ca47108923722ba3d454a02900713a33fd5c82fb6e0ca433e208045556a",
                ),
            ),
        ),
    ),
    "sar-ship-dataset": (
        Archive(
            "https://media.githubusercontent.com/media/CAESAR-Radi/SAR-Ship-Dataset/"
            "c2e26d51ede25bd15a0121533beaeb0e61b793da/ship_dataset_v0.zip",
            (Part(r"[^/]+\.(jpg|txt)", "."),),
            "6a185fbf2f51408d19ca941745581a8e1aabbacd33db6494985621086495481e",
        ),
    ),
}


def remedy(name: str) -> str:
    """How to get a known dataset."""
    by_hand = f"it from {KNOWN[name].source} and give its path, or put it in $SHIPBENCH_DATA/{name}."
    return f"Run `shipbench fetch {name}`, or download {by_hand}" if name in SOURCES else f"Download {by_hand}"


def fetch(name: str) -> Path:
    """A known dataset's folder. One that is not on this machine is downloaded into the cache, whole or not at all."""
    from filelock import FileLock

    if name == "simulated":
        from shipbench.datasets.simulator.builtin import builtin_folder

        return builtin_folder()
    if name not in KNOWN:
        raise InputError(f"{name!r} is not a known dataset. These can be fetched: {', '.join(SOURCES)}.")
    if present := locate(name):
        return present
    if name not in SOURCES:
        raise MissingDataset(f"{name} is not on this machine, and has no scriptable download. {remedy(name)}")
    if os.environ.get("SHIPBENCH_OFFLINE", "") not in ("", "0"):
        raise MissingDataset(f"{name} is not on this machine, and SHIPBENCH_OFFLINE forbids a download. {remedy(name)}")
    target = cache_root() / "datasets" / name
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{name}.lock")):
            if not target.exists():
                _install(SOURCES[name], target)
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:  # requests' errors are OSErrors
        raise MissingDataset(f"{name} could not be fetched: {_reason(error)}. {remedy(name)}") from error
    return target


def _install(archives: tuple[Archive, ...], target: Path) -> None:
    for stale in target.parent.glob(f".{target.name}-*"):  # of a process that was killed; the lock is ours now
        shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        staged = Path(scratch, "dataset")
        for number, archive in enumerate(archives, 1):
            file = Path(scratch, "archive.zip")
            _download(archive, file, f"{target.name} {number}/{len(archives)}")
            with zipfile.ZipFile(file) as opened:
                for part in archive.parts:
                    _unpack(opened, part, staged / part.folder, archive.url)
        staged.rename(target)


def _download(archive: Archive, file: Path, title: str) -> None:
    import pooch
    from rich import progress
    from rich.console import Console

    columns = (f"Fetching {title}", progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn())
    with progress.Progress(*columns, console=Console(stderr=True)) as bar:
        meter = _Meter(archive.url, bar, bar.add_task(title, total=None), file)
        download = pooch.HTTPDownloader(meter, chunk_size=1 << 18, timeout=(CONNECT_SECONDS, STALL_SECONDS))
        download(archive.url, file, None)
    if archive.sha256 and archive.sha256 != pooch.file_hash(file):
        raise ValueError(f"{archive.url} is not the pinned archive (its SHA-256 differs)")


@dataclass
class _Meter:
    """A progress bar as pooch calls it, which also ends a download that is past the limit."""

    url: str
    bar: "Progress"
    task: "TaskID"
    file: Path
    total: int = 0  # set by pooch; 0 where the host states no size

    def update(self, size: int) -> None:
        done = self.file.stat().st_size  # `size` is the chunk size asked for, however few bytes came
        if max(self.total, done) > UNPACKED_BYTES:
            raise ValueError(f"{self.url} is past the limit of {UNPACKED_BYTES:,} bytes")
        self.bar.update(self.task, total=self.total or None, completed=done)

    def close(self) -> None:
        """The bar ends with its `with` block, after an error too."""

    reset = close


def _unpack(archive: zipfile.ZipFile, part: Part, folder: Path, url: str) -> None:
    """Members are written as plain files under their last name alone, so none can land outside the folder."""
    wanted = re.compile(rf"(?!.*(__MACOSX|/\.|\\|:))(.*/)?{part.pattern}")
    members = {
        PurePosixPath(info.filename).name: info for info in archive.infolist() if wanted.fullmatch(info.filename)
    }
    if not members:
        raise ValueError(f"{url} lacks the files of {part.folder}")
    if sum(info.file_size for info in members.values()) > UNPACKED_BYTES:
        raise ValueError(f"{url} unpacks to more than the limit of {UNPACKED_BYTES:,} bytes")
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    for name in sorted(members):
        content = archive.read(members[name])
        digest.update(content)
        (folder / name).write_bytes(content)
    if part.sha256 not in (None, digest.hexdigest()):
        raise ValueError(f"the {part.folder} in {url} are not the pinned files (their SHA-256 differs)")


def _reason(error: Exception) -> str:
    import requests

    if isinstance(error, requests.ConnectionError | requests.Timeout) and error.request:
        return f"{urlsplit(str(error.request.url)).netloc} cannot be reached"
    return str(error)
