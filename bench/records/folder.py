"""A study's output folder: its layout, the runs that a user names in it, and where it may not lie."""

import hashlib
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from shipbench.datasets.atomic import flush, write_whole
from shipbench.datasets.cache import per_file
from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.records.schema import (
    DIGITS,
    HEATMAPS,
    IMAGES,
    PREDICTIONS,
    RECORD,
    SCORES,
    WEIGHTS,
    Entry,
    ExtraScores,
    Manifest,
    RunImages,
    RunRecord,
    Stored,
    Timing,
)
from shipbench.studies.document import nearest

S = TypeVar("S", bound=Stored)


RUN_FILES = (WEIGHTS, PREDICTIONS, HEATMAPS, IMAGES, RECORD)


class Damaged(InputError):
    """A stored file is missing or cut short."""


def read(kind: type[S], path: Path) -> S:
    """Read a stored file, or its backup if it is damaged."""
    try:
        return _read(kind, path)
    except Damaged:
        with suppress(InputError):
            return _read(kind, backup_of(path))
        raise


def _read(kind: type[S], path: Path) -> S:
    try:
        return kind.model_validate_json(path.read_bytes())
    except OSError as error:
        failure = Damaged if isinstance(error, FileNotFoundError) else InputError
        raise failure(f"{path}: {error.strerror}. Give a folder that `shipbench run` wrote.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["type"] == "json_invalid":
            raise Damaged(f"{path}: the file is damaged. Run the study again, which restores it.") from error
        place = ".".join(map(str, fault["loc"]))
        raise InputError(
            f"{path}: {place}: {fault['msg']}. The file was edited, or a newer shipbench wrote it."
        ) from error


def backup_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.bak")


def cached_digest(path: Path) -> str:
    """Weights may take seconds to hash."""
    return per_file("sha256", [path], file_digest, str)[0]


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write(stored: Stored, path: Path, backup: bool = False) -> None:
    """Write a stored file so that a reader sees all of it or none. One that nothing else could restore has a backup."""
    for target in (backup_of(path), path) if backup else (path,):
        write_whole(target, stored.model_dump_json(indent=1).encode())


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
        """Whether the run can be scored."""
        return not self.damaged(key, [PREDICTIONS])

    def damaged(self, key: str, names: Collection[str] = RUN_FILES) -> set[str]:
        """Those of a run's files that are missing, or not as it wrote them; all if it has no record."""
        run = self.run(key)
        try:
            digests = self.record(key).files
        except InputError:
            return set(names)
        digests = digests | ({RECORD: file_digest(backup)} if (backup := backup_of(run / RECORD)).exists() else {})
        return {
            name
            for name in names
            if (name in digests and not ((run / name).is_file() and cached_digest(run / name) == digests[name]))
            or (name == RECORD and name not in digests)
            or (name == PREDICTIONS and not (run / name).is_file())
        }

    def store(self, record: RunRecord, made: Path) -> None:
        """Move the files in `made` into the record's folder. A new folder appears whole; an old one keeps the rest."""
        run = self.run(record.key)
        digests = {name: file_digest(made / name) for name in RUN_FILES if (made / name).exists()}
        for name in digests:
            flush(made / name)
        write(record.model_copy(update={"files": record.files | digests}), made / RECORD, backup=True)
        if run.exists():
            for name in (*digests, backup_of(run / RECORD).name, RECORD):
                (made / name).replace(run / name)
        else:
            run.parent.mkdir(exist_ok=True)
            made.replace(run)

    def extra(self, test: str, key: str) -> Path:
        """Where a run's predictions and scores on an extra test set lie."""
        return self.root / "extra" / test / key

    def extra_scores(self, test: str, key: str, needed: Collection[str] | None = None) -> ExtraScores | None:
        """None if they are of other weights, or if they or a `needed` file is damaged. By default all are needed."""
        folder = self.extra(test, key)
        with suppress(InputError, OSError):
            found = read(ExtraScores, folder / SCORES)
            files = (name for name in found.files if needed is None or name in needed)
            is_sound = all(cached_digest(folder / name) == found.files[name] for name in files)
            return found if is_sound and found.weights == self.record(key).files.get(WEIGHTS) else None
        return None

    def unfinished(self, key: str) -> Path:
        """Where a run keeps its checkpoint, and builds its record."""
        return self.root / "unfinished" / key

    def checkpoint_file(self, key: str) -> Path:
        return self.unfinished(key) / "checkpoint.pt"

    @property
    def threads_file(self) -> Path:
        return self.unfinished("threads.json")

    def events(self, row: str, key: str) -> Path:
        """For TensorBoard, which shows the folder's name."""
        name = re.sub(r"\W+", "-", row)[:40]
        return self.root / "tensorboard" / "-".join([name, *key.split("-")[-2:]])

    def timing_file(self, key: str) -> Path:
        return self.root / "timings" / f"{key}.json"

    def log_file(self, key: str) -> Path:
        return self.root / "logs" / f"{key}.log"

    def manifest(self) -> Manifest:
        """As the folder now stands: a run that was removed or damaged is to be done again."""
        manifest = read(Manifest, self.manifest_file)

        def standing(entry: Entry) -> Entry:
            if manifest.packed or entry.status != "done" or self.has_run(entry.key):
                return entry
            message = f"{self.run(entry.key)} is missing or damaged. Run the study again to restore it."
            warnings.warn(message, InputWarning, stacklevel=1)
            return entry.model_copy(update={"status": "pending"})

        return manifest.model_copy(update={"entries": tuple(map(standing, manifest.entries))})

    def has_manifest(self) -> bool:
        return self.manifest_file.is_file() or backup_of(self.manifest_file).is_file()

    def record(self, key: str) -> RunRecord:
        return read(RunRecord, self.run(key) / RECORD)

    def timing(self, key: str) -> Timing | None:
        """None if it is missing or damaged: the next `run` takes it again."""
        with suppress(Damaged):
            return read(Timing, self.timing_file(key))
        return None


def find_runs(run: str | Path) -> list[Path]:
    """`run` is a record's folder; or an output folder, for all its finished runs; or `OUTPUT/ROW`, for that row's."""
    path = Path(run).expanduser()
    if (path / RECORD).is_file():
        return [path]
    row = None if OutputFolder(path).has_manifest() else path.name
    folder = OutputFolder(path if row is None else path.parent)
    if not folder.has_manifest():
        raise InputError(f"{run}: not a run. Give a folder under an output's runs/, or OUTPUT/ROW.")
    done = [entry for entry in folder.manifest().entries if entry.status == "done" or folder.has_run(entry.key)]
    found = [folder.run(entry.key) for entry in done if row in (None, entry.row)]
    if not found:
        hint = nearest(str(row), dict.fromkeys(entry.row for entry in done)) if done else "Run the study first."
        raise InputError(f"{run}: no finished run. {hint}")
    return list(dict.fromkeys(found))


def find_run(run: str | Path) -> Path:
    """One record. A row stands for its first seed."""
    found = find_runs(run)
    if len(found) > 1 and OutputFolder(Path(run).expanduser()).has_manifest():
        raise InputError(
            f"{run} holds {len(found)} runs. Name a row, as {Path(run) / 'ROW'}, or one such as {found[0]}."
        )
    return found[0]


def is_run(path: Path) -> bool:
    """Whether `find_run` is to be asked, and `path` is no file or folder of predictions."""
    is_row = not path.exists() and path.suffix != ".json" and OutputFolder(path.parent).has_manifest()
    return is_row or (path / RECORD).is_file() or OutputFolder(path).has_manifest()


def tested_images(run: Path) -> dict[str, str | None]:
    """The images that a run predicted, each with its digest where that is known. Empty if not even the names are.

    Version 1 kept the names and files only in the manifest. A file that is newer than the run may have been changed.
    """
    with suppress(Damaged):
        return dict(read(RunImages, run / IMAGES).test)
    folder = OutputFolder(run.resolve().parent.parent)
    manifest = read(Manifest, folder.manifest_file) if folder.has_manifest() else None
    if manifest is None or all(entry.key != run.name for entry in manifest.entries):
        return {}
    made = (run / PREDICTIONS).stat().st_mtime if (run / PREDICTIONS).exists() else 0
    files = {name: Path(path) for name, path in manifest.data.paths.items()}
    return {
        name: file_digest(file)[:DIGITS] if file.is_file() and file.stat().st_ctime <= made else None
        for name, file in files.items()
    }


def refuse_inside(out: Path, dataset: Dataset, option: str) -> None:
    """A dataset's place is its root and the folders of its images, which a COCO file or a data.yaml may lie outside."""
    folders = {sample.path.parent for sample in dataset.samples if sample.path} | {dataset.root}
    target = out.resolve()
    for folder in folders:
        if folder is not None and target.is_relative_to(folder.resolve()):
            raise InputError(f"{out} is inside the dataset {folder}, which is never written to. Give another {option}.")
