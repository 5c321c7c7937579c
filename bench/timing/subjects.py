"""The runs that are to be timed, each with its test images."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from shipbench.datasets.dataset import Sample, Split
from shipbench.datasets.errors import InputError
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import make_split
from shipbench.inference.classes import class_map
from shipbench.inference.extras import runtime_versions
from shipbench.records.finding import find_runs
from shipbench.records.folder import OutputFolder, read
from shipbench.records.run import RECORD, RunRecord
from shipbench.running.data import on_validation


@dataclass(frozen=True, eq=False)
class Subject:
    """A run, as it is handed to a worker."""

    name: str
    path: Path
    record: RunRecord
    runtime: str
    test: tuple[Sample, ...]
    classes: tuple[str, ...]
    own_test: bool  # these are the images and labels that the run was scored on
    whole: OutputFolder | None  # its output folder, if that was asked for as a whole

    @property
    def factory(self) -> str:
        assert self.record.model is not None
        return self.record.model.factory


def find_subjects(runs: Iterable[str | Path], runtime: str | None, data: str | Path | None) -> list[Subject]:
    """Each run once. An output folder's rows that are only a predictions file are passed over."""

    @cache
    def split_of(where: str | Path, policy: str) -> Split:
        return make_split(open_dataset(where), policy)

    subjects: dict[Path, Subject] = {}
    for run in runs:
        folder = OutputFolder(Path(run).expanduser())
        whole = folder if folder.manifest_file.is_file() else None
        records = {path: read(RunRecord, path / RECORD) for path in find_runs(run)}
        if not any(record.model for record in records.values()):
            raise InputError(f"{run}: only a predictions file, which has no model to time. Name another row.")
        for path, record in records.items():
            if record.model is None or record.recipe is None or (path.resolve() in subjects and whole is None):
                continue
            if (where := data or record.data) is None:
                raise InputError(f"{path}: the record names no dataset. Give --data.")
            name, fingerprint = _standing(path, record)
            split = _as_scored(split_of(where, record.policy or "default"), fingerprint)
            class_map(record.model.classes, split.dataset.classes, path)
            chosen = runtime or record.recipe.runtime
            runtime_versions(chosen)
            own = split.fingerprint == fingerprint
            subject = Subject(name, path, record, chosen, split.test, split.dataset.classes, own, whole)
            subjects[path.resolve()] = subject
    if not subjects:
        raise InputError("Name at least one run: a record, an output folder, or OUTPUT/ROW.")
    return list(subjects.values())


def _as_scored(split: Split, fingerprint: str) -> Split:
    """A run that was scored on validation is not now scored on test."""
    held_out = on_validation(split) if split.val and split.fingerprint != fingerprint else split
    return held_out if held_out.fingerprint == fingerprint else split


def _standing(path: Path, record: RunRecord) -> tuple[str, str]:
    """Its name, and the split that it is scored on. In a study, that may have newer test labels than the record."""
    folder = OutputFolder(path.resolve().parent.parent)
    if folder.manifest_file.is_file():
        manifest = folder.manifest()
        for entry in manifest.entries:
            if entry.key == record.key:
                return entry.row, manifest.data.fingerprint
    return record.key, record.split
