"""Take an output folder into use."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console

from shipbench.datasets.atomic import replacing
from shipbench.datasets.errors import InputError
from shipbench.records.folder import Damaged, OutputFolder, read
from shipbench.records.job import Job
from shipbench.records.schema import RECORD, WEIGHTS, Manifest

WRITTEN = ("study.json", "truth.json", "results.csv", "report.html", "tables", "figures")


@contextmanager
def claimed(folder: OutputFolder, console: Console) -> Iterator[None]:
    """Hold the folder for this command alone. Another command waits, and then finds the runs done."""
    try:
        folder.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.root / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            console.print(f"Waiting for another command that is using {folder.root}.")
            lock.acquire()
    except OSError as error:
        raise InputError(f"{folder.root}: {error.strerror}. Give --out a folder that can be written.") from error
    try:
        _check_owner(folder)
        yield
    finally:
        lock.release()


def _check_owner(folder: OutputFolder) -> None:
    try:
        if read(Manifest, folder.manifest_file).packed:
            raise InputError(f"{folder.root} is packed, and has no weights to go on from. Use another folder.")
    except Damaged:
        others = [name for name in WRITTEN if (folder.root / name).exists()]
        if others and not any(folder.root.glob(f"runs/*/{RECORD}")):
            message = f"{folder.root / others[0]} is not shipbench's, and would be replaced. Give another --out."
            raise InputError(message) from None


def find_shared(key: str, share: Path | None) -> OutputFolder | None:
    """An output folder directly under `share` that has this run whole."""
    others = (OutputFolder(path) for path in sorted(share.iterdir())) if share and share.is_dir() else ()
    return next((other for other in others if (other.run(key) / WEIGHTS).exists() and not other.damaged(key)), None)


def adopt(job: Job, share: Path | None) -> None:
    """Take an equal run from another study. Hard links make its weights cost no space."""
    folder = OutputFolder(job.root)
    if job.earlier:
        adopt(job.earlier, share)
    other = None if folder.run(job.key).exists() else find_shared(job.key, share)
    if other is None:
        return
    linkable = other.run(job.key).stat().st_dev == folder.root.stat().st_dev
    with replacing(folder.run(job.key)) as copy:
        shutil.copytree(other.run(job.key), copy, copy_function=os.link if linkable else shutil.copyfile)
