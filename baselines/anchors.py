"""Anchor sizes by k-means under the distance 1 - IoU (YOLOv2, section 2)."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Anchors

Sizes = NDArray[np.floating]  # [N, 2]: width and height

_SAMPLE = 10_000  # boxes that are clustered; more would move the mean IoU by less than a restart does
_RESTARTS = 8
_ROUNDS = 100
_ENOUGH = 9  # anchors to cover a dataset's shapes, as YOLOv3 found


def cluster_anchors(sizes: Sizes, count: int) -> Anchors:
    """`count` anchors, smallest area first. The same boxes give the same anchors, in whatever order they come."""
    boxes = _usable(sizes)
    boxes = boxes[np.lexsort((boxes[:, 0], boxes.prod(axis=1)))]
    random = np.random.default_rng(0)
    if len(boxes) > _SAMPLE:
        boxes = boxes[random.choice(len(boxes), _SAMPLE, replace=False)]
    distinct = np.unique(boxes, axis=0)
    if len(distinct) <= count:
        anchors = _spread(distinct, count)
    else:
        trials = [_refine(boxes, _seeds(boxes, count, random)) for _ in range(_RESTARTS)]
        anchors = max(trials, key=lambda trial: float(_iou(boxes, trial).max(axis=0).mean()))
    anchors = anchors[np.argsort(anchors.prod(axis=1), kind="stable")]
    return tuple((float(f"{width:.5g}"), float(f"{height:.5g}")) for width, height in anchors)


def best_ious(sizes: Sizes, anchors: Anchors) -> NDArray[np.floating]:
    """[N]: each box's IoU with its best anchor, when both share a centre."""
    best: NDArray[np.floating] = _iou(sizes.reshape(-1, 2), np.array(anchors, dtype=float)).max(axis=0)
    return best


def finest_levels(counts: Sequence[int]) -> list[int]:
    """Of a pyramid's anchors per level, those of the finest levels that together take the clustered ones."""
    return list(counts[: 1 + sum(total < _ENOUGH for total in accumulate(counts))])


def by_level(anchors: Anchors, counts: Sequence[int], levels: int = 0) -> list[list[tuple[float, float]]]:
    """Deal anchors to levels that take `counts` of them, smallest first. Each further of `levels` doubles the last."""
    if len(anchors) != sum(counts):
        raise ModelError(f"This model takes {sum(counts)} anchors, not {len(anchors)}. Give as many, or none.")
    dealt = [[(w, h) for w, h in anchors[start:end]] for start, end in pairwise(accumulate(counts, initial=0))]
    while len(dealt) < levels:
        dealt.append([(2 * w, 2 * h) for w, h in dealt[-1]])
    return dealt


def _usable(sizes: Sizes) -> Sizes:
    boxes: Sizes = np.asarray(sizes, dtype=float).reshape(-1, 2)
    boxes = boxes[(np.isfinite(boxes) & (boxes > 0)).all(axis=1)]
    if not len(boxes):
        raise ModelError("Anchors need at least one box with an area. Check the labels, or use the stock anchors.")
    return boxes


def _iou(boxes: Sizes, anchors: Sizes) -> NDArray[np.floating]:
    """[N, 2], [A, 2] -> [A, N]."""
    width, height = np.ascontiguousarray(boxes.T)
    shared = np.minimum(anchors[:, :1], width) * np.minimum(anchors[:, 1:], height)
    iou: NDArray[np.floating] = shared / (anchors.prod(axis=1, keepdims=True) + width * height - shared)
    return iou


def _seeds(boxes: Sizes, count: int, random: np.random.Generator) -> Sizes:
    """k-means++: each new seed is drawn far from those before it."""
    seeds = boxes[random.integers(len(boxes), size=1)]
    while len(seeds) < count:
        weights = (1 - _iou(boxes, seeds).max(axis=0)) ** 2 + 1e-30
        seeds = np.vstack([seeds, boxes[random.choice(len(boxes), p=weights / weights.sum())]])
    return seeds


def _refine(boxes: Sizes, anchors: Sizes) -> Sizes:
    """Lloyd's rounds. The mean does not minimise this distance, so the best round is kept, not the last."""
    logs = np.log(boxes)  # IoU depends on ratios of sizes, so a cluster's centre is its geometric mean
    best, best_fit = anchors, 0.0
    for _ in range(_ROUNDS):
        iou = _iou(boxes, anchors)
        nearest, fit = iou.argmax(axis=0), float(iou.max(axis=0).mean())
        if fit > best_fit:
            best, best_fit = anchors, fit
        members = np.bincount(nearest, minlength=len(anchors))[:, None]
        sums = np.stack([np.bincount(nearest, side, len(anchors)) for side in logs.T], axis=1)
        moved = np.where(members > 0, np.exp(sums / members.clip(min=1)), anchors)
        if np.allclose(moved, anchors, rtol=1e-3):
            break
        anchors = moved
    return best


def _spread(distinct: Sizes, count: int) -> Sizes:
    """Every size itself, then larger and smaller copies by turns: equal anchors would never be assigned."""
    laps, index = np.divmod(np.arange(count), len(distinct))
    powers = (laps + 1) // 2 * np.where(laps % 2, 1, -1)
    anchors: Sizes = distinct[index] * 1.25 ** powers[:, None]
    return anchors
