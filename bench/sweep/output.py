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
from shipbench.records.folder import OutputFolder
from shipbench.records.job import Job
from shipbench.records.schema import WEIGHTS

WRITTEN = ("truth.json", "results.csv", "report.html", "tables", "figures")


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
        if folder.manifest_file.exists():
            if folder.manifest().packed:
                raise InputError(f"{folder.root} is packed, and has no weights to go on from. Use another folder.")
        elif others := [name for name in WRITTEN if (folder.root / name).exists()]:
            raise InputError(
                f"{folder.root / others[0]} is not shipbench's, and would be replaced. Give another --out."
            )
        yield
    finally:
        lock.release()


def find_shared(key: str, share: Path | None) -> OutputFolder | None:
    """An output folder directly under `share` that has this run, and is not packed."""
    others = (OutputFolder(path) for path in sorted(share.iterdir())) if share and share.is_dir() else ()
    return next((other for other in others if (other.run(key) / WEIGHTS).exists()), None)


def adopt(job: Job, share: Path | None) -> None:
    """Take an equal run, and its timing, from another study. Hard links make its weights cost no space."""
    folder = OutputFolder(job.root)
    if earlier := job.trained or job.first:
        adopt(earlier, share)
    other = None if folder.has_run(job.key) else find_shared(job.key, share)
    if other is None:
        return
    linkable = other.run(job.key).stat().st_dev == folder.root.stat().st_dev
    with replacing(folder.run(job.key)) as copy:
        shutil.copytree(other.run(job.key), copy, copy_function=os.link if linkable else shutil.copyfile)
    if other.timing_file(job.key).exists():
        with replacing(folder.timing_file(job.key)) as copy:
            shutil.copyfile(other.timing_file(job.key), copy)
