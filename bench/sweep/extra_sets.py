"""The test sets of `test_on` and `corruptions`, checked before anything trains."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shipbench.baselines.weights.sources import locate
from shipbench.datasets.cautions import problem_cautions
from shipbench.datasets.coco import category_ids, image_ids
from shipbench.datasets.copies.finding import content_digests, find_copies, scene_numbers, sharing_ground
from shipbench.datasets.corruptions import Corruption
from shipbench.datasets.dataset import Dataset, Sample, Split
from shipbench.datasets.errors import InputError, InputWarning, and_more
from shipbench.datasets.formats.draft import class_key
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import label_bytes, select
from shipbench.records.folder import refuse_inside
from shipbench.records.job import Extra, Job
from shipbench.records.keys import named_digest
from shipbench.records.schema import CorruptedSet, OtherSet
from shipbench.studies.schema import Study
from shipbench.sweep.lineage import refuse_seen

UNNAMED = ("0",)  # the classes of YOLO labels that come without names


@dataclass(frozen=True)
class ExtraSets:
    """As the jobs get them, and as the manifest describes them."""

    extras: tuple[Extra, ...]
    others: tuple[OtherSet, ...]
    corrupted: tuple[CorruptedSet, ...]


def extra_sets(study: Study, split: Split, jobs: Sequence[Job], validating: bool) -> ExtraSets:
    """While a recipe is chosen on validation, no other test set is looked at either."""
    extras, others, corrupted = [], list[OtherSet](), []
    for source in () if validating or not jobs else study.test_on:
        try:
            extra, other = _other_set(open_dataset(source, fetch=True), split, jobs)
        except InputError as error:
            raise type(error)(f"test_on: {error}") from error
        if other.key not in (known.key for known in others):
            is_taken = other.name in (split.dataset.name, *(known.name for known in others))
            extras.append(extra)
            others.append(other.model_copy(update={"name": f"{other.name} ({len(extras) + 1})"}) if is_taken else other)
    classes = split.dataset.classes
    identity = _identity(split.test, classes) if study.corruptions else None
    for kind, strengths in study.corruptions.items():
        for strength in strengths:
            name = f"{kind} {strength:g}"
            key = named_digest(name, [identity, kind, strength, Corruption(kind, strength).signature()])
            extras.append(Extra(key, name, split.test, classes, tuple(range(len(classes))), (kind, strength)))
            corrupted.append(CorruptedSet(key=key, kind=kind, strength=strength))
    return ExtraSets(tuple(extras), tuple(others), tuple(corrupted))


def _other_set(dataset: Dataset, split: Split, jobs: Sequence[Job]) -> tuple[Extra, OtherSet]:
    refuse_inside(jobs[0].root, dataset, "--out")
    ours, whole = split.dataset.classes, _test_set(dataset)
    labels = _joined(ours, dataset)
    leaked = set(sharing_ground(whole, _learnt(split, jobs)))
    samples = tuple(sample for sample in whole if sample not in leaked)
    if not samples:
        raise InputError(
            f"every test image of {dataset.name} shares ground with this study's training images. Name another dataset."
        )
    if leaked:
        share = f"{len(leaked):,} of the {len(whole):,} test images of {dataset.name}"
        warnings.warn(f"test_on: {share} share ground with training images, and are left out.", InputWarning, 2)
    for start in dict.fromkeys((job.first or job).start for job in jobs):
        if start.kind == "file":
            refuse_seen(locate(start), samples, (), f"Take {dataset.name} out of `test_on`.")
    tested = np.unique(np.concatenate([sample.labels for sample in samples])).tolist()
    if not set(tested) & set(labels):
        raise InputError(f"the test set of {dataset.name} has no object of this study's classes. Name another dataset.")
    key, scenes = named_digest(dataset.name, [_identity(samples, dataset.classes), labels]), scene_numbers(dataset)
    described = OtherSet(
        key=key,
        name=dataset.name,
        label_set=dataset.label_set,
        simulated=dataset.simulated,
        groups={sample.name: scenes[sample.name] for sample in samples},
        leaked=tuple(sample.name for sample in whole if sample in leaked),
        unknown=tuple(dataset.classes[label] for label in tested if label not in labels),
        unscored=tuple(name for name, label in zip(ours, labels, strict=True) if label < 0),
        cautions=problem_cautions(dataset),
    )
    return Extra(key, dataset.name, samples, dataset.classes, labels), described


def _test_set(dataset: Dataset) -> tuple[Sample, ...]:
    """Nothing trains on this dataset, so all of it is tested where it has no test set of its own."""
    samples = select(dataset, "test" if {"test", "val"} & dataset.splits.keys() else "all")
    if lost := [sample.name for sample in samples if sample.path is None]:
        raise InputError(f"{dataset.root}: found no image for {lost[0]}{and_more(lost)}, and none can be predicted.")
    unreadable = find_copies(dataset).unreadable
    if damaged := [unreadable[sample.name] for sample in samples if sample.name in unreadable]:
        raise InputError(f"{damaged[0]}: the image cannot be read{and_more(damaged)}. Replace or remove it.")
    return samples


def _joined(ours: tuple[str, ...], dataset: Dataset) -> tuple[int, ...]:
    """The other dataset's index of each of our classes, by name, or -1."""
    if len(ours) == len(dataset.classes) == 1 and UNNAMED in (ours, dataset.classes):
        return (0,)
    theirs = {class_key(name): label for label, name in enumerate(dataset.classes)}
    labels = tuple(theirs.get(class_key(name), -1) for name in ours)
    if max(labels, default=-1) < 0:
        raise InputError(
            f"{dataset.name} has the classes {', '.join(dataset.classes[:8])}, and this study {', '.join(ours[:8])}. "
            "Classes are joined by name: give those that are the same one name."
        )
    return labels


def _learnt(split: Split, jobs: Sequence[Job]) -> list[Sample]:
    """Every image that a row trains on or is tuned on, a `transfer` dataset's included."""
    parts = (split.train, split.val, *(job.train + job.val for job in jobs))
    parts += tuple(job.first.train for job in jobs if job.first)
    return list({sample.path: sample for part in parts for sample in part}.values())


def _identity(samples: Sequence[Sample], classes: Sequence[str]) -> list[object]:
    """All that the stored predictions and scores hold for."""
    ids = image_ids(samples), category_ids(samples, classes)
    return [content_digests(samples), ids, classes, hashlib.sha256(label_bytes(samples)).hexdigest()]
