"""What a report keeps in its output folder: match tables, resamples, and the list of the files that it wrote.

Each is kept under a digest of all that it was made from, so that nothing stale is left or trusted.
"""

import hashlib
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from zipfile import BadZipFile

import numpy as np
from pydantic import Field

from shipbench.analysis.borrowing import INDEX
from shipbench.datasets.atomic import replacing, write_whole
from shipbench.datasets.coco import read_truth
from shipbench.datasets.dataset import Ints, Sample
from shipbench.datasets.errors import InputError
from shipbench.datasets.predictions import read_predictions
from shipbench.evaluation.errors import confusion, error_types
from shipbench.evaluation.matching import Matches, match
from shipbench.evaluation.metrics import VocMethod
from shipbench.evaluation.scores import Measure
from shipbench.records.folder import OutputFolder, file_digest, read, write
from shipbench.records.schema import (
    ERRORS,
    HEATMAPS,
    MATCHES,
    PREDICTIONS,
    PUBLISHED,
    RECORD,
    SCORES,
    Errors,
    Manifest,
    Stored,
)
from shipbench.statistics.bootstrap import Resampled
from shipbench.statistics.evidence import Evidence

T = TypeVar("T")

FOLDER = "derived"
SUFFIXES = (".matches.npz", ".resamples.npz")
DAMAGE = (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def digest_if_there(path: Path) -> str | None:
    return file_digest(path) if path.exists() else None


@cache
def source_digest(package: str) -> str:
    """Changes with any code, template or published result in one of shipbench's packages."""
    root = Path(str(files(f"shipbench.{package}")))
    paths = sorted(path for path in root.rglob("*") if path.suffix in (".py", ".html", ".css", ".js", ".json"))
    return digest(*map(file_digest, paths))


class Derived:
    """The store of one output folder. What it holds can always be made again, so a damaged file is only replaced."""

    def __init__(self, folder: OutputFolder, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.root = folder.root / FOLDER
        code = source_digest("datasets"), source_digest("evaluation")
        truth = None if manifest.packed else self._required(folder.truth_file)
        common = digest(truth, manifest.detections, code)
        self.digests = {
            key: digest(common, self._required(folder.run(key) / (MATCHES if self.is_packed(key) else PREDICTIONS)))
            for key in (entry.key for entry in manifest.entries if entry.status == "done")
        }
        self._used: set[Path] = set()

    @cached_property
    def truth(self) -> tuple[tuple[Sample, ...], tuple[str, ...]]:
        """The test images and the classes; none if the folder is packed."""
        return ((), ()) if self.manifest.packed else read_truth(self.folder.truth_file)

    def is_packed(self, key: str) -> bool:
        """Such a run has a match table without boxes, in place of its predictions."""
        return self.manifest.packed or key.startswith(PUBLISHED)

    def matches(self, key: str) -> Matches:
        def make() -> Matches:
            detections = read_predictions(self.folder.run(key) / PREDICTIONS, *self.truth)
            return match(detections, *self.truth, self.manifest.detections)

        if not self.is_packed(key):
            return self.kept(self.digests[key] + SUFFIXES[0], make, Matches.save, Matches.load)
        try:
            return Matches.load(self.folder.run(key) / MATCHES)
        except DAMAGE as error:
            raise InputError(f"{self.folder.run(key) / MATCHES}: the file is damaged. Pack the study again.") from error

    def errors(self, key: str) -> dict[str, int]:
        """The hits, the misses and each kind of false alarm."""
        if self.is_packed(key):
            return read(Errors, self.folder.run(key) / ERRORS).counts
        return asdict(error_types(self.matches(key)))

    def confusion(self, key: str) -> Ints | None:
        """None for a pack that was made without it."""
        if not self.is_packed(key):
            return confusion(self.matches(key))
        counts = read(Errors, self.folder.run(key) / ERRORS).confusion
        return np.array(counts) if counts else None

    def kept(self, name: str, make: Callable[[], T], save: Callable[[T, Path], None], load: Callable[[Path], T]) -> T:
        path = self.root / name
        self._used.add(path)
        with suppress(*DAMAGE):
            return load(path)
        value = make()
        with replacing(path) as partial:
            save(value, partial)
        return value

    def prune(self) -> None:
        """Remove what earlier runs left, and this one did not ask for."""
        for path in (path for suffix in SUFFIXES for path in self.root.glob(f"[0-9a-f]*{suffix}")):
            if path not in self._used:
                path.unlink(missing_ok=True)

    @staticmethod
    def _required(path: Path) -> str:
        if (found := digest_if_there(path)) is None:
            raise InputError(f"{path}: the file is missing. Restore it, or run the study again into a new folder.")
        return found


class StoredEvidence(Evidence):
    """Evidence that resamples a row once, and not once for each time that the tables are rewritten."""

    def __init__(
        self,
        store: Derived,
        runs: Mapping[str, Sequence[Matches]],
        digests: Mapping[str, Sequence[str]],
        groups: Mapping[str, int],
        subsets: Mapping[str, Sequence[str]],
        variants: Sequence[Collection[str]],
        voc: VocMethod | None,
    ) -> None:
        """`digests` tell each of the `runs` from any other match table."""
        super().__init__(runs, groups, subsets, variants=variants, voc=voc)
        common = digest(groups, subsets, self.voc, source_digest("statistics"), np.__version__)
        self._store = store
        self._digests = {row: digest(common, own) for row, own in digests.items()}
        self._loaded: dict[str, list[Resampled]] = {}

    def _seeds(self, row: str, metric: Measure, subset: str | None) -> list[Resampled]:
        name = digest(self._digests[row], metric, subset) + SUFFIXES[1]
        if name not in self._loaded:
            resample = super()._seeds
            self._loaded[name] = self._store.kept(name, lambda: resample(row, metric, subset), _save, _load)
        return self._loaded[name]


def _save(seeds: list[Resampled], path: Path) -> None:
    with path.open("wb") as file:
        np.savez(file, seeds=[[seed.value, seed.support, *seed.draws] for seed in seeds])


def _load(path: Path) -> list[Resampled]:
    with path.open("rb") as file:
        return [Resampled(float(seed[0]), seed[2:], int(seed[1])) for seed in np.load(file)["seeds"]]


Part = Literal["tables", "page"]
OwnFile = Annotated[str, Field(pattern=r"^((tables|figures)/)?[\w-]+\.\w+$")]

_PACKAGES = ("datasets", "evaluation", "statistics", "records", "studies", "analysis", "reports")


class Written(Stored):
    """One part of the report."""

    stamp: str
    files: dict[OwnFile, str | None]  # -> the digest of its content


def stamp_of(folder: OutputFolder, manifest: Manifest) -> str:
    """A digest of all that a report is made from."""
    inputs = [folder.truth_file, *sorted(folder.root.glob(f"runs/{PUBLISHED}*/*")), folder.root / INDEX]
    for entry in manifest.entries:
        if entry.status == "done":
            run = folder.run(entry.key)
            inputs += [run / name for name in (RECORD, PREDICTIONS, HEATMAPS, MATCHES, ERRORS)]
            inputs.append(folder.timing_file(entry.key))
            tests = (*manifest.other_sets, *manifest.corrupted_sets)
            inputs += [folder.extra(test.key, entry.key) / name for test in tests for name in (SCORES, MATCHES)]
    images = sum(Path(path).exists() for path in manifest.data.paths.values())
    return digest(manifest.model_dump_json(), images, *map(digest_if_there, inputs), *map(source_digest, _PACKAGES))


@contextmanager
def writable(root: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename or root}: {error.strerror}. Make {root} writable, or report on a copy of it."
        ) from error


class WrittenFiles:
    """The files of one part of the report."""

    def __init__(self, root: Path, part: Part) -> None:
        self.root = root
        self.path = root / FOLDER / f"{part}.json"
        self.written = Written(stamp="", files={})
        with suppress(InputError):
            self.written = read(Written, self.path)

    def is_current(self, stamp: str) -> bool:
        return self.written.stamp == stamp and all(map(self._intact, self.written.files))

    def publish(self, contents: Mapping[str, bytes], stamp: str) -> None:
        """Write these files, and remove the earlier ones that are not among them. One that was edited since is kept."""
        for name in self.written.files.keys() - contents.keys():
            if self._intact(name):
                (self.root / name).unlink(missing_ok=True)
        for name, content in contents.items():
            path = self.root / name
            if not (path.is_file() and path.read_bytes() == content):
                write_whole(path, content)
        self.written = Written(stamp=stamp, files={name: digest_if_there(self.root / name) for name in contents})
        write(self.written, self.path)

    def _intact(self, name: str) -> bool:
        return digest_if_there(self.root / name) == self.written.files[name]
