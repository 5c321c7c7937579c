"""Join the boxes of overlapping windows, so that an object on a seam is found once, and whole."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shipbench.datasets.dataset import Flags, Floats, Ints, corners, extents
from shipbench.datasets.windows import Cell

SAME = 0.3  # the overlap, on the ground that two windows share, from which their boxes show one object
SLACK = 4  # how far a box's side may be off, in input pixels
MOST_BOXES = 1000  # of one window
WEAKEST = 0.25  # a box with less than this share of another's score does not reshape it


class ImageDetections(NamedTuple):
    """One image's detections, best first."""

    boxes: Floats  # [M, 4]: left, top, width, height in the image's own pixels
    scores: Floats
    labels: Ints

    def take(self, which: slice | Flags) -> "ImageDetections":
        return ImageDetections(self.boxes[which], self.scores[which], self.labels[which])


NONE = ImageDetections(np.empty((0, 4)), np.empty(0), np.empty(0, np.int64))


def joined(views: Sequence[tuple[Cell, ImageDetections]], scale: float) -> ImageDetections:
    """A scene's detections from those of its windows, each in its window's own pixels.

    The best box of an object stands for it, and takes at most one box from each other window, so ships that lie side by
    side stay apart. Where another window sees the object go on, the box is made to reach as far.
    """
    slack, views = SLACK / scale, [(cell, found.take(slice(MOST_BOXES))) for cell, found in views]
    windows = np.array([cell.window for cell, _ in views], float).reshape(-1, 4)
    cores = np.array([cell.core for cell, _ in views], float).reshape(-1, 4)
    owners = np.repeat(np.arange(len(views)), [len(found.scores) for _, found in views])
    boxes, scores, labels = (
        np.concatenate(column) for column in zip(NONE, *(found for _, found in views), strict=True)
    )
    boxes = _within(corners(boxes) + np.tile(windows[owners, :2], 2), windows[owners])
    # What lies wholly in a window's margin, another window sees with more around it.
    inner = _area(_within(boxes, _grown(cores[owners], slack))) > 0
    boxes, scores, labels, owners = boxes[inner], scores[inner], labels[inner], owners[inner]

    partners: dict[int, list[tuple[float, int]]] = defaultdict(list)
    for first, second, overlap in _pairs(boxes, labels, owners, windows, slack):
        partners[first].append((overlap * scores[second], second))
        partners[second].append((overlap * scores[first], first))

    def seen_whole(box: Floats, by: int) -> bool:
        return bool((_within(box, windows[owners[by]]) == box).all())

    order, final, merged = np.argsort(-scores, kind="stable"), boxes.copy(), np.zeros(len(boxes), bool)
    settled = set()
    for leader in order.tolist():
        if leader in settled or leader not in partners:
            continue
        settled.add(leader)
        members, heard = [leader], {owners[leader]}
        for member in members:
            for _, other in sorted(partners[member], reverse=True):
                if other in settled or owners[other] in heard:
                    continue
                settled.add(other)
                heard.add(owners[other])
                merged[other] = True
                if scores[other] < WEAKEST * scores[leader]:
                    continue
                members.append(other)
                if not seen_whole(boxes[other], member):
                    both = np.stack([final[leader], boxes[other]])
                    union = np.concatenate([both[:, :2].min(axis=0), both[:, 2:].max(axis=0)])
                    final[leader] = boxes[other] if seen_whole(final[leader], other) else union
    kept = order[~merged[order]]
    return ImageDetections(extents(final[kept]).round(2), scores[kept], labels[kept])


def _pairs(
    boxes: Floats, labels: Ints, owners: Ints, windows: Floats, slack: float
) -> Iterator[tuple[int, int, float]]:
    """Boxes of two windows that may show one object, with their IoU on the shared ground. `owners` is sorted."""
    starts = np.searchsorted(owners, np.arange(len(windows) + 1))
    cut: Flags = (_within(boxes, _grown(windows[owners], -slack)) != boxes).any(axis=1)
    reach = np.searchsorted(windows[:, 1], windows[:, 3])  # windows come row after row
    for one in np.unique(owners).tolist():
        near = one + 1 + np.flatnonzero(_area(_within(windows[one + 1 : reach[one]], windows[one])) > 0)
        ours = np.arange(starts[one], starts[one + 1])
        theirs = np.concatenate([ours[:0], *(np.arange(starts[other], starts[other + 1]) for other in near)])
        theirs = theirs[_area(_within(boxes[theirs], windows[one])) > 0]
        common = _area(_within(boxes[ours, None], boxes[theirs]))
        rows, columns = np.nonzero((common > 0) & (labels[ours, None] == labels[theirs]))
        first, second, common = ours[rows], theirs[columns], common[rows, columns]
        areas = [
            _area(_within(boxes[own], windows[owners[other]])) for own, other in ((first, second), (second, first))
        ]
        iou = common / (areas[0] + areas[1] - common)
        # The box of a slanting ship's end is narrower than the whole ship's, so a cut box need only lie inside.
        same = (iou >= SAME) | cut[first] & (common >= SAME * areas[0]) | cut[second] & (common >= SAME * areas[1])
        yield from zip(first[same].tolist(), second[same].tolist(), iou[same].tolist(), strict=True)


def _within(boxes: Floats, frames: Floats) -> Floats:
    """Their intersections, as corners. Where there is none, a side is negative."""
    starts, ends = np.maximum(boxes[..., :2], frames[..., :2]), np.minimum(boxes[..., 2:], frames[..., 2:])
    return np.concatenate([starts, ends], axis=-1)


def _area(boxes: Floats) -> Floats:
    areas: Floats = (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)
    return areas


def _grown(boxes: Floats, margin: float) -> Floats:
    return boxes + np.array([-margin, -margin, margin, margin], np.float64)
