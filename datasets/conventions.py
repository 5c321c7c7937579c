"""Telling from the labelled boxes whether another tool's detections are laid out and numbered as they should be."""

from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple, get_args

import numpy as np

from shipbench.datasets.dataset import Floats, Ints, Sample

PAIRS = 50_000  # of an object and a detection: enough to judge by, and quick for any file
OBJECTS = 100  # of one image
HIT = 0.5  # IoU
SURE = 5  # objects that must speak for another layout before a file is read by it
Form = Literal["left top width height", "x y width height", "left top right bottom", "top left bottom right"]


class Layout(NamedTuple):
    """What the five numbers of a detection mean."""

    form: Form
    fractions: bool
    score_first: bool = False

    def read(self, numbers: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """[M, 5] numbers and [M, 2] image sizes -> [M, 4] left, top, width, height in pixels, and [M] scores."""
        boxes, scores = (numbers[:, 1:], numbers[:, 0]) if self.score_first else (numbers[:, :4], numbers[:, 4])
        start, rest = boxes[:, :2], boxes[:, 2:]
        if self.form == "top left bottom right":
            start, rest = start[:, ::-1], rest[:, ::-1]
        if self.form == "x y width height":
            start = start - rest / 2
        elif self.form != "left top width height":
            rest = rest - start
        boxes = np.hstack([start, rest])
        return (np.round(boxes * np.tile(sizes, 2), 9) if self.fractions else boxes), scores.copy()

    def __str__(self) -> str:
        columns = f"score {self.form}" if self.score_first else f"{self.form} score"
        centre = " (x and y at the centre)" if self.form == "x y width height" else ""
        return f"`{columns}`{centre} in {'fractions of the image' if self.fractions else 'pixels'}"


COCO, YOLO = Layout("left top width height", False), Layout("x y width height", True)


class Overlaps(NamedTuple):
    """P pairs of an object and a detection on its image."""

    objects: Ints  # [P], indices into the probe's objects
    rows: Ints  # [P], indices into the detections
    scores: Floats
    ious: Floats


class Probe:
    """A seeded sample of the images that have both objects and detections."""

    def __init__(self, images: Ints, numbers: Floats, samples: Sequence[Sample]) -> None:
        order = np.argsort(images, kind="stable")
        bounds = np.searchsorted(images[order], np.arange(len(samples) + 1))
        rows, chosen, pairs = [np.zeros(0, np.int64)], list[Sample](), 0
        for image in np.random.default_rng(0).permutation(len(samples)).tolist():
            own, count = order[bounds[image] : bounds[image + 1]], min(len(samples[image].labels), OBJECTS)
            if len(own) and count:
                rows.append(own)
                chosen.append(samples[image])
                if (pairs := pairs + len(own) + count * min(len(own), _best(samples[image]))) > PAIRS:
                    break
        held = np.array([len(own) for own in rows[1:]], np.int64)
        self.rows, self.owners = np.concatenate(rows), np.repeat(np.arange(len(chosen)), held)
        self.numbers = numbers[self.rows]
        self.sizes = np.array([(sample.width, sample.height) for sample in chosen], np.float64).reshape(-1, 2)
        self.boxes = np.concatenate([np.zeros((0, 4)), *(sample.boxes[:OBJECTS] for sample in chosen)])
        self.labels = np.concatenate([rows[0], *(sample.labels[:OBJECTS] for sample in chosen)])
        counts = np.array([min(len(sample.labels), OBJECTS) for sample in chosen], np.int64)
        self.reachable = int(np.minimum(counts, held).sum())
        # Each object is paired with its image's best detections only, since enough guesses would hit anything.
        best = np.repeat(np.minimum(held, [_best(sample) for sample in chosen]).astype(np.int64), counts)
        self._objects = np.repeat(np.arange(len(best)), best)
        ranks = np.arange(best.sum()) - np.repeat(best.cumsum() - best, best)
        self._places = np.repeat(held.cumsum() - held, counts)[self._objects] + ranks

    def overlaps(self, layout: Layout) -> Overlaps:
        boxes, scores = layout.read(self.numbers, self.sizes[self.owners])
        paired = np.lexsort((-scores, self.owners))[self._places]
        ours, theirs = self.boxes[self._objects], boxes[paired]
        ends = np.minimum(ours[:, :2] + ours[:, 2:], theirs[:, :2] + theirs[:, 2:])
        common = (ends - np.maximum(ours[:, :2], theirs[:, :2])).clip(0).prod(axis=1)
        union = ours[:, 2:].prod(axis=1) + theirs[:, 2:].clip(0).prod(axis=1) - common
        return Overlaps(self._objects, self.rows[paired], scores[paired], common / np.maximum(union, 1e-12))

    def fit(self, layout: Layout) -> Floats:
        """Each object's best IoU, or 0 where that is no hit."""
        found, best = self.overlaps(layout), np.zeros(len(self.labels))
        np.maximum.at(best, found.objects, found.ious)
        return np.where(best >= HIT, best, 0)

    def better_layout(self, usual: Layout, may_move_score: bool) -> tuple[Layout, int] | None:
        """The layout that fits the objects far better than the usual one, and how many objects it fits better."""
        orders = (False, True) if may_move_score else (False,)
        layouts = [Layout(*way) for way in product(get_args(Form), (False, True), orders)]
        fits = {layout: self.fit(layout) for layout in layouts}
        best = max(fits, key=lambda layout: fits[layout].sum())
        wins, losses = int((fits[best] > fits[usual]).sum()), int((fits[best] < fits[usual]).sum())
        return (best, wins) if wins > 4 * losses and 5 * wins >= self.reachable else None

    def votes(self, layout: Layout, keys: Ints, labels: Ints) -> Ints:
        """[V, 2]: for each object that is hit, its best hit's class key and its own class.

        `keys` and `labels` are each detection's class as written and as joined. A tie goes to the right class.
        """
        objects, rows, scores, ious = self.overlaps(layout)
        order = np.lexsort((labels[rows] != self.labels[objects], -scores, objects))
        order = order[ious[order] >= HIT]
        best = order[np.unique(objects[order], return_index=True)[1]]
        return np.column_stack([keys[rows[best]], self.labels[objects[best]]])


def _best(sample: Sample) -> int:
    return 2 * len(sample.labels) + 5


def misplaced(votes: Ints, joined: Sequence[int]) -> dict[int, tuple[int, int]]:
    """Class key -> another class than the one it is `joined` to, and how many of that class's objects it finds.

    A key stands for a class if most of its hits are on that class, and most of the hits on that class are its own.
    A detector that merely confuses two classes does not meet both.
    """
    pairs, counts = np.unique(votes, axis=0, return_counts=True)
    by_key, by_class = np.bincount(votes[:, 0]), np.bincount(votes[:, 1])
    right = np.bincount(votes[np.array(joined, np.int64)[votes[:, 0]] == votes[:, 1], 0], minlength=len(joined))
    least = 3 if right.any() else 1
    return {
        key: (label, count)
        for (key, label), count in zip(pairs.tolist(), counts.tolist(), strict=True)
        if 2 * count > max(by_key[key], by_class[label]) and count >= max(least, 3 * right[key])
    }
