"""The layout of a study's output folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from shipbench.datasets.errors import InputError
from shipbench.records.atomic import replacing
from shipbench.records.manifest import Manifest
from shipbench.records.run import RECORD, RunRecord, Stored, Timing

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
    with replacing(path) as partial:
        partial.write_text(stored.model_dump_json(indent=1), encoding="utf-8")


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
