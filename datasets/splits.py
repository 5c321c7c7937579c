"""From a dataset to what a study trains, validates and tests on."""

import hashlib
import os
import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from shipbench.datasets.cautions import class_cautions, warn_of_problems
from shipbench.datasets.copies.finding import find_copies, number_scenes
from shipbench.datasets.copies.links import Copies
from shipbench.datasets.copies.objects import shown
from shipbench.datasets.dataset import OBJECT_FIELDS, Dataset, Sample, Split
from shipbench.datasets.errors import InputError, InputWarning, and_more
from shipbench.datasets.formats.naming import PART_WORDS
from shipbench.datasets.split_file import export_split, read_split_file

__all__ = ["advice", "export_split", "make_split", "scored_on", "select"]

DEFAULT_RATIO = "7:2:1"  # train:val:test, for a dataset that comes with no split
VALIDATION_SHARE = Fraction(1, 10)  # of train, for a dataset that comes with no validation set
RATIO = re.compile(r"\d{1,9}(\.\d{1,9})?( *: *\d{1,9}(\.\d{1,9})?){1,2}")
Parts = tuple[set[str], set[str], set[str]]  # the names in train, val and test


def make_split(dataset: Dataset, policy: str = "default", seed: int = 0, *, trains: bool = True) -> Split:
    """Split by a policy: "default", "given", a ratio such as "7:2:1" (train:val:test), or an exported split's path.

    The result depends on the names, bytes and labels of the images and on the seed, and on nothing else. For a caller
    that `trains` nothing, the training set may be empty.
    """
    samples = dataset.samples
    is_file = policy not in ("default", "given") and not RATIO.fullmatch(policy)
    if is_file and not _is_file(policy):
        raise InputError(f"split {policy!r}: give default, given, a ratio such as 7:2:1, or an exported split's file.")
    if lost := [sample.name for sample in samples if sample.path is None]:
        raise InputError(
            f"{dataset.root}: found no image for {lost[0]}{and_more(lost)}, and training needs it. Add it."
        )
    copies = find_copies(dataset)
    if damaged := list(copies.unreadable.values()):
        raise InputError(f"{damaged[0]}: the image is truncated or damaged{and_more(damaged)}. Replace or remove it.")
    warn_of_problems(dataset)
    if is_file:
        shared = read_split_file(Path(policy), dataset)
        parts = set(shared.train), set(shared.val), set(shared.test)
        split = _assemble(dataset, "file", copies, parts, shared.dropped, shared.set_aside)
        if shared.fingerprint not in (None, split.fingerprint):
            message = f"{policy}: made from other images or labels than {dataset.name}'s, so its fingerprint differs."
            warnings.warn(message, InputWarning, stacklevel=2)
    elif policy == "given":
        split = _assemble(dataset, policy, copies, _given(dataset), (), ())
    else:
        split = _assemble(dataset, policy, copies, *_separated(dataset, policy, seed, copies))
        split = replace(split, advice=advice(dataset, copies) if policy == "default" else None)
    if (trains and not split.train) or not split.test:
        raise InputError(f"{dataset.root}: {_why_none(split, copies)}")
    for caution in class_cautions(split) if trains else ():
        warnings.warn(caution, InputWarning, stacklevel=2)
    return split


def scored_on(split: Split, test: tuple[Sample, ...], learnt: Sequence[Sample], copies: Copies) -> Split:
    """The split with this test set, and with what `learnt` gives away of it."""
    leaked = copies.touching([sample.name for sample in learnt], [sample.name for sample in test])
    seen = int(shown(copies, test, learnt).sum()) if leaked else 0
    return replace(split, test=test, groups=number_scenes(copies, test), leaked=tuple(sorted(leaked)), seen=seen)


def subsampled(split: Split, count: int, seed: int) -> Split:
    """The split with a seeded sample of its training images."""
    if count > len(split.train):
        raise InputError(f"train_images: the split has {len(split.train):,} training images. Give that many or fewer.")
    train, val, test = ({sample.name for sample in part} for part in (split.train, split.val, split.test))
    kept = set(sorted(train, key=lambda name: _rank(f"train {seed}", name))[:count])
    copies = find_copies(split.dataset)
    return _assemble(split.dataset, split.policy, copies, (kept, val, test), split.dropped, split.set_aside)


def advice(dataset: Dataset, copies: Copies) -> str | None:
    """What a fresh split would keep, if the default one drops most of the training images."""
    train, _, test = _given(dataset)
    if 2 * len(copies.touching(test, train)) <= len(train):
        return None
    parts, _, _ = _separated(dataset, DEFAULT_RATIO, 0, copies)
    if not parts[0] or not parts[2]:
        return None
    return (
        f"A fresh split by scene (--split {DEFAULT_RATIO}) would keep {len(parts[0]):,} training, {len(parts[1]):,} "
        f"validation and {len(parts[2]):,} test images."
    )


def select(dataset: Dataset, part: str = "test", policy: str | None = None) -> tuple[Sample, ...]:
    """The images to score: "train", "val", "test", "all", or a subset such as "inshore" or "train_inshore".

    The parts are the dataset's own, or those of `policy`, which is as `make_split` takes it. A split file or a ratio in
    the part's place stands for its test set.
    """
    warn_of_problems(dataset)
    if part not in ("train", "val", "test", "all", *dataset.subsets) and (RATIO.fullmatch(part) or _is_file(part)):
        part, policy = "test", part
    written, _, subset = ("test", "", part) if part in dataset.subsets else part.partition("_")
    base = PART_WORDS.get(written.lower(), written)
    if base not in ("train", "val", "test", "all") or (subset and subset not in dataset.subsets):
        choices = ", ".join(("train", "val", "test", "all", *dataset.subsets))
        raise InputError(f"{dataset.name} has no split or subset {part!r}. Choose from {choices}, or a split file.")
    whole = _part(dataset, base) if policy is None or base == "all" else _part_by(dataset, base, policy)
    chosen = tuple(sample for sample in whole if not subset or sample.name in dataset.subsets[subset])
    if not chosen and policy:
        raise InputError(f"The split {policy!r} of {dataset.name} has no image in {part!r}. Choose another part.")
    if not chosen:
        raise InputError(f"{dataset.name} has no image in {part!r}. Choose from {', '.join(dataset.splits)}.")
    return chosen


def _why_none(split: Split, copies: Copies) -> str:
    """Why a part is empty, and the remedy."""
    sizes = f"the split {split.policy!r} leaves {len(split.train)} images to train on and {len(split.test)} to test on"
    scene = max(copies.groups(sample.name for sample in split.dataset.samples), key=len)
    if split.policy in ("given", "file") or len(scene) == 1:
        return f"{sizes}. Add images, or give --split a ratio such as 7:2:1 or a split file."
    return (
        f"{sizes}, because {scene[0]}{and_more(scene)} are of one scene, clip or group, which is not both trained and "
        f"tested on. {split.advice or 'Add images of other scenes or clips.'} To accept the leak, which every table "
        "then states, give --split a split file that lists the parts, or `given` for the dataset's own."
    )


def _is_file(policy: str) -> bool:
    return os.path.isfile(policy)  # noqa: PTH113 (Path.is_file raises on a name that is too long)


def _part_by(dataset: Dataset, part: str, policy: str) -> Sequence[Sample]:
    """A split file's part needs no image on disk."""
    if policy not in ("default", "given") and _is_file(policy):
        names = set(getattr(read_split_file(Path(policy), dataset), part))
    else:
        names = {sample.name for sample in getattr(make_split(dataset, policy, trains=False), part)}
    return [sample for sample in dataset.samples if sample.name in names]


def _part(dataset: Dataset, part: str) -> Sequence[Sample]:
    samples = dataset.samples
    if part == "all":
        return samples
    if given := dataset.splits.get(part) or (dataset.splits.get("val") if part == "test" else None):
        return given
    is_one_file = dataset.root is not None and dataset.root.is_file()
    if is_one_file or not any(sample.path for sample in samples):
        return samples if len(dataset.splits) == 1 and (is_one_file or part == "test") else ()
    parts, _, _ = _separated(dataset, "default", 0, find_copies(dataset))
    names = parts[("train", "val", "test").index(part)]
    return [sample for sample in samples if sample.name in names]


def _given(dataset: Dataset) -> Parts:
    """Where there is no test set, val is the test set."""
    train, val, test = ({sample.name for sample in dataset.splits.get(part, ())} for part in ("train", "val", "test"))
    return (train, val, test) if test else (train, set(), val)


def _separated(dataset: Dataset, policy: str, seed: int, copies: Copies) -> tuple[Parts, set[str], set[str]]:
    """Parts that share no ground; the images that share some with test; and those lost in parting val from train."""
    train, val, test = _given(dataset)
    val_share = VALIDATION_SHARE
    if policy == "default" and test:
        dropped = set(copies.touching(test, train | val))
        train, val = train - dropped, val - dropped
    else:
        train_part, val_part, test_part = _shares(DEFAULT_RATIO if policy == "default" else policy)
        everything = {sample.name for sample in dataset.samples}
        test, dropped = _carve(everything, test_part / (train_part + val_part + test_part), f"test {seed}", copies)
        train, val, val_share = everything - test - dropped, set(), val_part / (train_part + val_part)
    set_aside = set(copies.touching(train, val))
    val -= set_aside
    if not val:
        val, margin = _carve(train, val_share, f"val {seed}", copies)
        train, set_aside = train - val - margin, set_aside | margin
    return (train, val, test), dropped - test, set_aside - train - val


def _shares(ratio: str) -> tuple[Fraction, Fraction, Fraction]:
    """Train, val and test. Two numbers are train and test."""
    train, *val, test = map(Fraction, ratio.split(":"))
    if not train or not test:
        raise InputError(f"split {ratio!r}: train and test need shares above 0, as in 7:2:1 (train:val:test).")
    return train, val[0] if val else Fraction(0), test


def _carve(pool: set[str], share: Fraction, salt: str, copies: Copies) -> tuple[set[str], set[str]]:
    """A share of the pool in whole scenes, and the margin that is lost if a scene has to be cut.

    Chips can chain into a scene larger than the share. A compact region of it is then taken, and the chips that overlap
    that region are given up. A clip, or a group that the user names, is never cut.
    """
    wanted = min(max(round(len(pool) * share), 1 if share else 0), len(pool) - 1)
    groups = copies.groups(sorted(pool, key=lambda name: _rank(salt, name)))
    taken, left = set[str](), []
    for group in sorted(groups, key=lambda group: _rank(salt, min(group) + " and its copies")):
        if len(taken) + len(group) <= wanted:
            taken.update(group)
        else:
            left.append(group)
    if len(taken) >= 0.8 * wanted or not left:
        return taken, set()
    group = min(left, key=len)
    if len(left) > 1 and len(taken) + len(group) <= max(1.5 * wanted, wanted + 3):
        return taken | set(group), set()
    region = copies.inseparable(copies.outwards(group)[: wanted - len(taken)], group)
    margin = copies.touching(region, group).keys() - region
    if len(region) > max(1.5 * wanted, len(pool) / 2) or len(taken) + len(region) + len(margin) == len(pool):
        return taken, set()
    return taken | region, margin


def _rank(salt: str, name: str) -> bytes:
    """A seeded shuffle that no library's random stream can change."""
    return hashlib.sha256(f"{salt}\0{name}".encode()).digest()


def _assemble(
    dataset: Dataset, policy: str, copies: Copies, parts: Parts, dropped: Collection[str], set_aside: Collection[str]
) -> Split:
    samples = dataset.samples
    train, val, test = (tuple(sample for sample in samples if sample.name in names) for names in parts)
    train, val = (tuple(map(_trainable, part)) for part in (train, val))
    digest = hashlib.sha256("\0".join(dataset.classes).encode())
    for part in (train, val, test):
        digest.update("".join(f"\0{sample.name}\0{copies.digests[sample.name]}" for sample in part).encode() + b"\n")
    digest.update(label_bytes(train + val))
    run_fingerprint = digest.hexdigest()[:16]
    digest.update(label_bytes(test))
    left_out, unused, fingerprint = tuple(sorted(dropped)), tuple(sorted(set_aside)), digest.hexdigest()[:16]
    split = Split(dataset, policy, train, val, (), left_out, {}, fingerprint, run_fingerprint, unused, copies.digests)
    return scored_on(split, test, train + val, copies)


def _trainable(sample: Sample) -> Sample:
    """Without the boxes that have no area, which would make a loss infinite."""
    if sample.boxes[:, 2:].all():
        return sample
    kept = sample.boxes[:, 2:].all(axis=1)
    return replace(sample, **{name: getattr(sample, name)[kept] for name in OBJECT_FIELDS})


def label_bytes(samples: Sequence[Sample]) -> bytes:
    if not samples:
        return b""
    counts = np.array([len(sample.labels) for sample in samples], "<i8")
    columns = [np.concatenate([getattr(sample, name) for sample in samples]) for name in OBJECT_FIELDS]
    return counts.tobytes() + np.asarray(np.column_stack(columns) + 0.0, "<f8").tobytes()
