"""The data of a study: which dataset, its split, and what the report says of both."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from shipbench.datasets.audit import audit
from shipbench.datasets.cautions import class_cautions, problem_cautions
from shipbench.datasets.copies.finding import find_copies, sharing_ground
from shipbench.datasets.dataset import Dataset, Split
from shipbench.datasets.errors import InputError, MissingDataset, UnfitData
from shipbench.datasets.opening import NAMES, open_dataset
from shipbench.datasets.splits import make_split, scored_on, subsampled
from shipbench.records.schema import Data
from shipbench.studies.row import Row
from shipbench.studies.schema import Study


def choose_dataset(study: Study, asked: str | Path | None) -> tuple[Dataset, str, str | None]:
    """The dataset, the name or path that opens it, and why it is not the study's own. `asked` never falls back."""
    if asked is not None:
        where = str(Path(asked).resolve() if asked not in NAMES and Path(asked).exists() else asked)
        return open_dataset(asked, fetch=True), where, None
    if study.data is None:
        raise InputError(f"The study {study.name!r} names no dataset. Give it `data:`, or pass --data.")
    try:
        return open_dataset(study.data, fetch=True), study.data, None
    except MissingDataset as error:
        if study.fallback is None:
            raise
        return open_dataset(study.fallback), study.fallback, str(error)


def on_validation(split: Split) -> Split:
    """`split` with its validation set in the test set's place, for choosing a recipe without a look at test."""
    if not split.val:
        raise InputError(f"The split {split.policy!r} has no validation images to score on. Use the default split.")
    return replace(
        scored_on(split, split.val, split.train, find_copies(split.dataset)),
        policy=f"{split.policy} (scored on validation)",
        fingerprint=_salted(split.run_fingerprint, "validation"),
        run_fingerprint=_salted(split.run_fingerprint, "validation"),
    )


def own_split(row: Row, seed: int, study: Split) -> Split:
    """Of a row that trains on other images than the study's, and is scored on the same."""
    split = make_split(study.dataset, row.split, trains=False) if row.split else study
    if [sample.name for sample in split.test] != [sample.name for sample in study.test]:
        raise UnfitData(
            f"Row {row.name!r}: its split {row.split!r} has other test images than the study's. "
            "Use a dataset that comes with a test set, or give the row a study of its own."
        )
    if row.train_images is not None:
        split = subsampled(split, len(study.train) if row.train_images == "same" else row.train_images, seed)
    if all(sample.crowd.all() for sample in split.train):
        raise InputError(f"none of its training images has an object with seed {seed}. Give it more of them.")
    return split


@lru_cache(maxsize=4)
def transfer_split(source: str, target: Split) -> Split:
    """The dataset that a row trains on first, without copies of the images that the row is then judged on."""
    split = make_split(open_dataset(source, fetch=True))
    leaking = set(sharing_ground(split.train, (*target.val, *target.test)))
    train = tuple(sample for sample in split.train if sample not in leaking)
    if not train:
        raise InputError(f"transfer: every training image of {source} copies a held-out image. Use another dataset.")
    kept = "\0".join(sample.name for sample in train)
    return replace(split, train=train, run_fingerprint=_salted(split.run_fingerprint, kept))


def _salted(fingerprint: str, salt: str) -> str:
    return hashlib.sha256(f"{salt} {fingerprint}".encode()).hexdigest()[: len(fingerprint)]


def describe(split: Split, fallback: str | None) -> Data:
    dataset, found = split.dataset, audit(split.dataset)
    subsets = {
        subset: tuple(sample.name for sample in split.test if sample.name in names)
        for subset, names in dataset.subsets.items()
    }
    return Data(
        name=dataset.name,
        label_set=dataset.label_set,
        simulated=dataset.simulated,
        fallback=fallback,
        policy=split.policy,
        fingerprint=split.fingerprint,
        counts={"train": len(split.train), "val": len(split.val), "test": len(split.test)},
        dropped=len(split.dropped),
        subsets={subset: names for subset, names in subsets.items() if names},
        groups=dict(split.groups),
        paths={sample.name: str(sample.path) for sample in split.test},
        audit=found.as_json(),
        audit_summary=found.summary(),
        cautions=(*problem_cautions(dataset), *class_cautions(split)),
        leaked=len(split.leaked),
        seen=split.seen,
    )
