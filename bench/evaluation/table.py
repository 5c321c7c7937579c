"""The match table: what became of each detection and each object, under every rule of scoring at once.

A rule is a size range with an IoU threshold, or VOC's rule. Each has one bit in the table's masks.
"""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.dataset import Flags, Floats, Ints

Masks = NDArray[np.int64]

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
SIZES = {"all": (0.0, 1e10), "small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, 1e10)}
VOC_RULE = 1 << (len(SIZES) * len(IOU_THRESHOLDS))
CONFIDENT = 0.5  # precision, recall, F1 and the kinds of error count the detections with at least this score


def rules(size: str) -> list[int]:
    """The bits of one size range, by rising IoU threshold."""
    first = list(SIZES).index(size) * len(IOU_THRESHOLDS)
    return [1 << (first + step) for step in range(len(IOU_THRESHOLDS))]


IOU50_RULE = rules("all")[0]


def outside(areas: Floats) -> Masks:
    """[N] -> [N], the rules whose size range leaves each area out. A range includes both its bounds."""
    masks = np.zeros(len(areas), np.int64)
    for size, (low, high) in SIZES.items():
        masks |= ((areas < low) | (areas > high)) * sum(rules(size))
    return masks


@dataclass(frozen=True, eq=False)
class Ranked:
    """M detections in the canonical order: by class, falling score, image id, falling area, and then box."""

    images: Ints
    labels: Ints
    boxes: Floats  # [M, 4] left, top, width, height
    scores: Floats
    hit: Masks  # the rules under which it found an object
    ignored: Masks  # the rules under which it is neither a hit nor a false alarm


@dataclass(frozen=True, eq=False)
class Objects:
    """N labelled objects, by image."""

    images: Ints
    labels: Ints
    boxes: Floats  # [N, 4] left, top, width, height
    crowd: Flags
    ignored: Masks  # the rules under which it need not be found
    found: Flags  # by a confident detection, at IoU 0.5


Part = TypeVar("Part", Ranked, Objects)


def _columns(part: Ranked | Objects) -> dict[str, NDArray[np.generic]]:
    return {field.name: getattr(part, field.name) for field in fields(part)}


def _taken(part: Part, rows: Flags) -> Part:
    return replace(part, **{field.name: getattr(part, field.name)[rows] for field in fields(part)})


def _on_images(part: Part, kept: Flags) -> Part:
    taken = _taken(part, kept[part.images])
    return replace(taken, images=(kept.cumsum() - 1)[taken.images])


@dataclass(frozen=True, eq=False)
class Matches:
    """One model's detections, matched with the objects of a set of images."""

    names: tuple[str, ...]  # the images
    classes: tuple[str, ...]
    limit: int  # detections kept for each image and class
    detections: Ranked
    objects: Objects

    def subset(self, names: Collection[str]) -> Self:
        """The table of those of its images that `names` holds. Matching never crosses images, so none is redone."""
        wanted = frozenset(names)
        kept = np.array([name in wanted for name in self.names], dtype=bool)
        return replace(
            self,
            names=tuple(name for name in self.names if name in wanted),
            detections=_on_images(self.detections, kept),
            objects=_on_images(self.objects, kept),
        )

    def of_class(self, *names: str) -> Self:
        """The table of one class or several, on all the images. Matching never crosses classes either."""
        kept = np.array([name in names for name in self.classes], dtype=bool)
        detections = _taken(self.detections, kept[self.detections.labels])
        return replace(self, detections=detections, objects=_taken(self.objects, kept[self.objects.labels]))

    def without_boxes(self) -> Self:
        """Every score can still be computed from it, and it gives no label away."""
        detections = replace(self.detections, boxes=np.zeros_like(self.detections.boxes))
        objects = replace(self.objects, boxes=np.zeros_like(self.objects.boxes))
        return replace(self, detections=detections, objects=objects)

    def save(self, path: Path, compressed: bool = False) -> None:
        """Write the table as plain arrays."""
        arrays = {"names": np.array(self.names, str), "classes": np.array(self.classes, str)}
        for prefix, part in (("detections", self.detections), ("objects", self.objects)):
            arrays |= {f"{prefix}.{name}": column for name, column in _columns(part).items()}
        with path.open("wb") as file:
            (np.savez_compressed if compressed else np.savez)(file, allow_pickle=False, limit=self.limit, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        with np.load(path, allow_pickle=False) as arrays:
            return cls(
                tuple(arrays["names"].tolist()),
                tuple(arrays["classes"].tolist()),
                int(arrays["limit"]),
                Ranked(*(arrays[f"detections.{field.name}"] for field in fields(Ranked))),
                Objects(*(arrays[f"objects.{field.name}"] for field in fields(Objects))),
            )
