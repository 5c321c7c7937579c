"""A study's output folder: its layout, the runs that a user names in it, and where it may not lie."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from shipbench.datasets.atomic import write_whole
from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError
from shipbench.records.schema import PREDICTIONS, RECORD, Manifest, RunRecord, Stored, Timing
from shipbench.studies.document import nearest

S = TypeVar("S", bound=Stored)


def read(kind: type[S], path: Path) -> S:
    """Read a stored file."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a folder that `shipbench run` wrote.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(
            f"{path}: {place}: {fault['msg']}. The file is damaged, or a newer shipbench wrote it."
        ) from error


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write(stored: Stored, path: Path) -> None:
    """Write a stored file so that a reader sees all of it or none."""
    write_whole(path, stored.model_dump_json(indent=1).encode())


@dataclass(frozen=True)
class OutputFolder:
    """Where a study keeps its records, tables and report."""

    root: Path

    @property
    def manifest_file(self) -> Path:
        return self.root / "study.json"

    @property
    def truth_file(self) -> Path:
        """The test labels, as COCO JSON, so that a report needs no dataset."""
        return self.root / "truth.json"

    def run(self, key: str) -> Path:
        return self.root / "runs" / key

    def has_run(self, key: str) -> bool:
        return (self.run(key) / RECORD).exists()

    def unfinished(self, key: str) -> Path:
        """Where a run keeps its checkpoint, and builds its record."""
        return self.root / "unfinished" / key

    def timing_file(self, key: str) -> Path:
        return self.root / "timings" / f"{key}.json"

    def log_file(self, key: str) -> Path:
        return self.root / "logs" / f"{key}.log"

    def manifest(self) -> Manifest:
        return read(Manifest, self.manifest_file)

    def record(self, key: str) -> RunRecord:
        return read(RunRecord, self.run(key) / RECORD)

    def timing(self, key: str) -> Timing | None:
        path = self.timing_file(key)
        return read(Timing, path) if path.exists() else None


def find_runs(run: str | Path) -> list[Path]:
    """`run` is a record's folder; or an output folder, for all its finished runs; or `OUTPUT/ROW`, for that row's."""
    path = Path(run).expanduser()
    if (path / RECORD).is_file():
        return [path]
    row = None if OutputFolder(path).manifest_file.is_file() else path.name
    folder = OutputFolder(path if row is None else path.parent)
    if not folder.manifest_file.is_file():
        raise InputError(f"{run}: not a run. Give a folder under an output's runs/, or OUTPUT/ROW.")
    done = [entry for entry in folder.manifest().entries if folder.has_run(entry.key)]
    found = [folder.run(entry.key) for entry in done if row in (None, entry.row)]
    if not found:
        hint = nearest(str(row), dict.fromkeys(entry.row for entry in done)) if done else "Run the study first."
        raise InputError(f"{run}: no finished run. {hint}")
    return list(dict.fromkeys(found))


def find_run(run: str | Path) -> Path:
    """One record. A row stands for its first seed."""
    found = find_runs(run)
    if len(found) > 1 and OutputFolder(Path(run).expanduser()).manifest_file.is_file():
        raise InputError(
            f"{run} holds {len(found)} runs. Name a row, as {Path(run) / 'ROW'}, or one such as {found[0]}."
        )
    return found[0]


def find_predictions(path: Path) -> Path:
    """A run's predictions file, if `path` names a run; else `path`."""
    is_row = not path.exists() and path.suffix != ".json" and OutputFolder(path.parent).manifest_file.is_file()
    is_run = is_row or (path / RECORD).is_file() or OutputFolder(path).manifest_file.is_file()
    return find_run(path) / PREDICTIONS if is_run else path


def refuse_inside(out: Path, dataset: Dataset, option: str) -> None:
    """A dataset's place is its root and the folders of its images, which a COCO file or a data.yaml may lie outside."""
    folders = {sample.path.parent for sample in dataset.samples if sample.path} | {dataset.root}
    target = out.resolve()
    for folder in folders:
        if folder is not None and target.is_relative_to(folder.resolve()):
            raise InputError(f"{out} is inside the dataset {folder}, which is never written to. Give another {option}.")
