"""Join the boxes of overlapping windows, so that an object on a seam is found once, and whole."""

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


class _Seen(NamedTuple):
    """The boxes of all windows, as corners in the scene, window after window."""

    boxes: Floats
    scores: Floats
    labels: Ints
    owners: Ints  # indices into the windows
    windows: Floats  # [W, 4], row after row


def joined(views: Sequence[tuple[Cell, ImageDetections]], scale: float) -> ImageDetections:
    """A scene's detections from those of its windows, each in its window's own pixels.

    An object that some window sees whole has the best score of its boxes. For a longer one the windows vote, each by
    the share of it that it sees, since a piece of a quay looks like a piece of a ship.
    """
    slack, found = SLACK / scale, [own.take(slice(MOST_BOXES)) for _, own in views]
    windows = np.array([cell.window for cell, _ in views], float).reshape(-1, 4)
    cores = np.array([cell.core for cell, _ in views], float).reshape(-1, 4)
    owners = np.repeat(np.arange(len(views)), [len(own.scores) for own in found])
    boxes, scores, labels = (np.concatenate(column) for column in zip(NONE, *found, strict=True))
    boxes = _within(corners(boxes) + np.tile(windows[owners, :2], 2), windows[owners])
    # What lies wholly in a window's margin, another window sees with more around it.
    inner = _area(_within(boxes, _grown(cores[owners], slack))) > 0
    seen = _Seen(boxes[inner], scores[inner], labels[inner], owners[inner], windows)
    clear = np.where(windows == cores, windows, _grown(windows, -slack))  # the scene's own edge cuts nothing
    cut = ~_holds(clear[seen.owners], seen.boxes)

    boxes, scores, kept = seen.boxes.copy(), seen.scores.copy(), np.ones(len(seen.scores), bool)
    tops, bottoms = windows[:, 1].copy(), windows[:, 3].copy()
    for group, box in _objects(seen, cut):
        leader = group[0]
        boxes[leader], kept[group[1:]] = box, False
        near = slice(bottoms.searchsorted(box[1]), tops.searchsorted(box[3]))
        if not _holds(clear[near], box).any():
            votes = _area(_within(box, windows[seen.owners[group]])) @ seen.scores[group]
            scores[leader] = votes / _area(_within(box, windows[near])).sum()
    order = np.flatnonzero(kept)[np.argsort(-scores[kept], kind="stable")]
    return ImageDetections(extents(boxes[order]).round(2), scores[order].round(6), seen.labels[order])


def _objects(seen: _Seen, cut: Flags) -> Iterator[tuple[list[int], Floats]]:
    """For each object on a seam: its boxes, the best one first, and its box in the scene.

    The best box takes at most one from each other window, so ships that lie side by side stay apart. Where another
    window sees the object go on, the box is made to reach as far.
    """
    boxes, scores, owners, windows = seen.boxes, seen.scores, seen.owners, seen.windows
    partners: dict[int, list[tuple[float, int]]] = {index: [] for index in np.flatnonzero(cut).tolist()}
    for first, second, overlap in _pairs(seen, cut):
        partners.setdefault(first, []).append((overlap * scores[second], second))
        partners.setdefault(second, []).append((overlap * scores[first], first))
    settled = set()
    for leader in sorted(partners, key=lambda index: (-scores[index], index)):
        if leader in settled:
            continue
        settled.add(leader)
        box, group, strong = boxes[leader], {owners[leader]: leader}, [leader]
        for member in strong:
            for _, other in sorted(partners[member], reverse=True):
                if other in settled or owners[other] in group:
                    continue
                settled.add(other)
                group[owners[other]] = other
                if scores[other] < WEAKEST * scores[leader]:
                    continue
                strong.append(other)
                if not _holds(windows[owners[member]], boxes[other]):
                    union = np.concatenate([np.minimum(box, boxes[other])[:2], np.maximum(box, boxes[other])[2:]])
                    box = boxes[other] if _holds(windows[owners[other]], box) else union
        yield list(group.values()), box


def _pairs(seen: _Seen, cut: Flags) -> Iterator[tuple[int, int, float]]:
    """Boxes of two windows that may show one object, with their IoU on the shared ground."""
    boxes, _, labels, owners, windows = seen
    starts = np.searchsorted(owners, np.arange(len(windows) + 1))
    reach = np.searchsorted(windows[:, 1], windows[:, 3])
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


def _holds(frames: Floats, boxes: Floats) -> Flags:
    return np.asarray((_within(boxes, frames) == boxes).all(axis=-1))


def _area(boxes: Floats) -> Floats:
    areas: Floats = (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)
    return areas


def _grown(boxes: Floats, margin: float) -> Floats:
    return boxes + np.array([-margin, -margin, margin, margin], np.float64)
