"""The published results, as a reference for a user's own."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

from shipbench.evaluation.metrics import HEADLINE
from shipbench.evaluation.scores import score
from shipbench.evaluation.table import Matches
from shipbench.records.folder import OutputFolder
from shipbench.records.schema import MATCHES, Entry, Manifest
from shipbench.studies.catalog import spec_of
from shipbench.studies.row import Row
from shipbench.studies.schema import Profile

RECORDS = Path(__file__).parents[1] / "records" / "published"


@dataclass(frozen=True)
class Reference:
    """One published row."""

    profile: str
    scores: dict[str, float]  # means over its seeds


@cache
def folders() -> dict[OutputFolder, Manifest]:
    found = (OutputFolder(path.parent) for path in sorted(RECORDS.glob("*/study.json")))
    return {folder: folder.manifest() for folder in found}


def reference(manifest: Manifest, row: Row) -> Reference | None:
    """The same catalogue model on the same split and labels, unless the row is itself the published one.

    The published row of the same study and name comes first, and else that of the first study with the model. One
    that its study gives a recipe of its own stands for no other study's row.
    """
    ours = manifest.data
    for folder, published in sorted(folders().items(), key=lambda pair: pair[1].study.name != manifest.study.name):
        if (published.data.fingerprint, published.data.label_set) != (ours.fingerprint, ours.label_set):
            continue
        for other in sorted(published.study.rows, key=lambda other: other.name != row.name):
            entries = tuple(entry for entry in published.entries if entry.row == other.name and entry.status == "done")
            fits = published.study.name == manifest.study.name or not _has_own_recipe(published, other)
            if entries and fits and _same_model(row, other):
                own = manifest.packed and {entry.key for entry in entries} & {entry.key for entry in manifest.entries}
                return None if own else Reference(published.profile, _scores(folder, entries))
    return None


def _same_model(row: Row, other: Row) -> bool:
    if row.model is None or (row.model, row.split, row.train_images) != (other.model, other.split, other.train_images):
        return False
    return spec_of(row).options == spec_of(other).options


def _has_own_recipe(manifest: Manifest, row: Row) -> bool:
    changes = manifest.study.profiles.get(manifest.profile, Profile()).models.get(str(row.model))
    return bool(row.recipe or (changes and changes.recipe))


@cache
def _scores(folder: OutputFolder, entries: tuple[Entry, ...]) -> dict[str, float]:
    seeds = [score(Matches.load(folder.run(entry.key) / MATCHES)) for entry in entries]
    return {metric: fmean(seed[metric] or 0 for seed in seeds) for metric in HEADLINE}
