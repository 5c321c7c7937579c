"""Which detections touch which objects, and by how much."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from shipbench.datasets.dataset import Flags, Floats, Ints

PAIRS_AT_ONCE = 1 << 17  # bounds memory in crowded scenes, and keeps the work in the processor's cache


@dataclass(frozen=True, eq=False)
class Overlaps:
    """P pairs of a detection and an object, ordered by detection and then by object."""

    detections: Ints  # [P]
    objects: Ints  # [P]
    iou: Floats  # [P], as COCO has it: over the detection's own area where the object is a crowd
    voc_iou: Floats  # [P], as VOC has it: a box covers both its first and its last pixel


def overlaps(boxes: Floats, keys: Ints, object_boxes: Floats, object_keys: Ints, crowd: Flags) -> Overlaps:
    """Every detection and object that share a key, such as their image, and lie within a pixel of each other."""
    by_key = np.argsort(object_keys, kind="stable")
    per_key = np.bincount(object_keys, minlength=int(keys.max(initial=0)) + 1)
    firsts, counts = (per_key.cumsum() - per_key)[keys], per_key[keys]
    ends = counts.cumsum()
    cuts = np.searchsorted(ends, np.arange(0, counts.sum(), PAIRS_AT_ONCE), side="right")
    left, top, right, bottom, area = _edges(boxes)
    its_left, its_top, its_right, its_bottom, its_area = _edges(object_boxes[by_key])

    nothing = np.empty(0, np.int64)
    parts: list[tuple[Ints, Ints, Floats, Floats]] = [(nothing, nothing, np.empty(0), np.empty(0))]
    for start, stop in pairwise([*np.unique(cuts).tolist(), len(keys)]):
        many = counts[start:stop]
        mine = np.repeat(np.arange(start, stop), many)
        its = np.repeat(firsts[start:stop] - (many.cumsum() - many), many) + np.arange(len(mine))
        wide = np.minimum(right[mine], its_right[its]) - np.maximum(left[mine], its_left[its])
        near = np.flatnonzero(wide > -1)
        mine, its, wide = mine[near], its[near], wide[near]
        high = np.minimum(bottom[mine], its_bottom[its]) - np.maximum(top[mine], its_top[its])
        near = np.flatnonzero(high > -1)
        parts.append((mine[near], its[near], wide[near], high[near]))
    mine, its, wide, high = (np.concatenate(column) for column in zip(*parts, strict=True))
    objects = by_key[its]

    shared = wide.clip(min=0) * high.clip(min=0)
    union = np.where(crowd[objects], area[mine], area[mine] + its_area[its] - shared)
    iou = np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)
    shared_pixels = (wide + 1) * (high + 1)
    voc_iou = shared_pixels / (_pixels(boxes)[mine] + _pixels(object_boxes)[objects] - shared_pixels)
    return Overlaps(mine, objects, iou, voc_iou)


def _edges(boxes: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    left, top, width, height = np.ascontiguousarray(boxes.T)
    return left, top, left + width, top + height, width * height


def _pixels(boxes: Floats) -> Floats:
    return (boxes[:, 2] + 1) * (boxes[:, 3] + 1)
