"""The types that carry labelled images, splits and detections between stages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]

OBJECT_FIELDS = ("boxes", "labels", "areas", "crowd", "difficult")  # those of a Sample that have a row for each object


def corners(boxes: Floats) -> Floats:
    """[N, 4] left, top, width, height -> [N, 4] left, top, right, bottom."""
    return np.concatenate([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], axis=1)


def extents(boxes: Floats) -> Floats:
    """[N, 4] left, top, right, bottom -> [N, 4] left, top, width, height."""
    return np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """One image and its N objects.

    Boxes are left, top, width, height in pixels, as COCO has them: a round trip through corners would move an
    IoU that lies exactly on a threshold.
    """

    name: str  # unique in its dataset; the file's stem wherever that is unique
    path: Path | None  # None for labels that came without their image
    width: int
    height: int
    boxes: Floats  # [N, 4]
    labels: Ints  # [N], indices into the dataset's classes
    areas: Floats  # [N]
    crowd: Flags  # [N]
    difficult: Flags  # [N]
    image_id: int | str | None = None  # its id in the COCO file that it came from
    category_ids: Mapping[int | str, str] | None = None  # that file's category ids -> class names


@dataclass(frozen=True, order=True)
class Problem:
    """Something in a dataset's files that was mended, left out or is worth a look."""

    kind: str
    file: str  # relative to the dataset's root, where it lies inside it
    detail: str
    serious: bool = False  # it changes a score, so training and scoring warn of it, and a study's report states it
    fatal: bool = False  # a score would be wrong, so only the audit goes on


@dataclass(frozen=True, eq=False)
class Dataset:
    """A dataset as its files give it."""

    name: str
    label_set: str  # which labels these are, such as "official" or "old"
    classes: tuple[str, ...]
    splits: Mapping[str, tuple[Sample, ...]]  # some of "train", "val" and "test"; or "all" alone. In name order.
    subsets: Mapping[str, frozenset[str]] = field(default_factory=dict)  # "inshore" -> image names
    root: Path | None = None
    simulated: bool = False
    problems: tuple[Problem, ...] = ()
    groups: Mapping[str, str] = field(default_factory=dict)  # image name -> the scene, clip or day that a user names

    @cached_property
    def samples(self) -> tuple[Sample, ...]:
        """Every image once, in name order."""
        named = {sample.name: sample for part in self.splits.values() for sample in part}
        return tuple(named[name] for name in sorted(named))


@dataclass(frozen=True, eq=False)
class Split:
    """What a study trains, validates and tests on. Each part is in name order."""

    dataset: Dataset
    policy: str  # "default", "given", a ratio such as "7:2:1", or "file"
    train: tuple[Sample, ...]
    val: tuple[Sample, ...]
    test: tuple[Sample, ...]
    dropped: tuple[str, ...]  # images kept out of train and val because they share ground with a test image
    groups: Mapping[str, int]  # test image -> its scene, in the grouping of the whole dataset
    fingerprint: str  # hashes the classes and each part's names, pixels and labels
    run_fingerprint: str  # the same without the test labels, which only scoring reads
    set_aside: tuple[str, ...] = ()  # images left out so that validation and training share no ground
    digests: Mapping[str, str] = field(default_factory=dict)  # every image of the dataset -> its file's SHA-256
    leaked: tuple[str, ...] = ()  # test images that share ground with train or val
    seen: int = 0  # test objects that lie wholly on such ground
    advice: str | None = None  # what another split would keep, where this one loses most of the training images


@dataclass(frozen=True, eq=False)
class Detections:
    """M scored boxes on a sequence of samples."""

    images: Ints  # [M], indices into the samples
    boxes: Floats  # [M, 4] left, top, width, height
    scores: Floats  # [M]
    labels: Ints  # [M], indices into the classes
