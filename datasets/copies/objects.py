"""Labelled objects on shared ground: those that other images show too, and how many distinct ones there are."""

from collections.abc import Iterator, Sequence

import numpy as np

from shipbench.datasets.copies.links import Copies, components
from shipbench.datasets.copies.placements import IDENTITY, common, invert, move
from shipbench.datasets.dataset import Flags, Floats, Ints, Sample, corners

SLACK = 1  # pixels by which an object may stick out of the ground that it lies on
SAME_OBJECT = 0.4  # the IoU of two labels of one object, on the common ground
BATCH = 200_000  # objects


def shown(copies: Copies, samples: Sequence[Sample], others: Sequence[Sample]) -> Flags:
    """For each object of the samples, in their order: whether it lies wholly on ground that one of the others shows."""
    objects, theirs = _Objects(samples), np.array([copies.nodes[sample.name] for sample in others], np.int64)
    ours = np.array([copies.nodes[sample.name] for sample in samples], np.int64)
    pairs, placements = copies.both_ways
    rows = np.flatnonzero(np.isin(pairs[:, 1], theirs))
    rows = rows[np.argsort(pairs[rows, 0], kind="stable")]
    first, last = (np.searchsorted(pairs[rows, 0], ours, side) for side in ("left", "right"))
    owners, links = _ranges(first, last - first)
    # A frame of a long clip is linked to only some of the others, and a copy that only its name tells of to none.
    is_copy = np.isin(ours, theirs) | ((first == last) & np.isin(copies.views[ours], copies.views[theirs]))
    found, grounds = np.repeat(is_copy, objects.counts), np.stack(common(placements[rows[links]]), axis=1)
    for batch in objects.batches(owners):
        link, own = objects.of(owners[batch])
        found[own[lie_within(objects.boxes[own], grounds[batch[link]], objects.sizes[owners[batch[link]]])]] = True
    return found


def lie_within(boxes: Floats, grounds: Floats, sizes: Ints) -> Flags:
    """Both are [..., 2, 2] first and last corners, as shares of images of these sizes."""
    return np.asarray(((boxes - grounds) * [[1], [-1]] * sizes[..., None, :] >= -SLACK).all(axis=(-2, -1)))


def count_distinct(copies: Copies, samples: Sequence[Sample]) -> int:
    """Labels of one class that cover the same ground in two images are of one object."""
    objects, firsts = _Objects(samples), np.full(len(copies.nodes), -1)
    nodes = np.array([copies.nodes[sample.name] for sample in samples], np.int64)
    firsts[nodes[::-1]] = np.arange(len(samples))[::-1]
    twins = np.flatnonzero(firsts[nodes] != np.arange(len(samples)))
    pairs = np.concatenate([firsts[copies.pairs], np.column_stack([twins, firsts[nodes[twins]]])])
    placements = np.concatenate([copies.placements, np.broadcast_to(IDENTITY, (len(twins), 2, 3))])
    kept = ((pairs >= 0) & (objects.counts[pairs] > 0)).all(axis=1)
    pairs, placements = pairs[kept], placements[kept]
    same = [pairs[:0], *(objects.matched(pairs[rows], placements[rows]) for rows in objects.batches(pairs[:, 0]))]
    return len(np.unique(components(np.concatenate(same), len(objects.boxes))))


class _Objects:
    """Those of many images, one image after another."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.counts = np.array([len(sample.labels) for sample in samples], np.int64)
        self.starts = self.counts.cumsum() - self.counts
        self.sizes = np.array([(sample.width, sample.height) for sample in samples]).reshape(-1, 2).clip(1)
        self.labels = np.concatenate([np.empty(0, np.int64), *(sample.labels for sample in samples)])
        boxes = corners(np.concatenate([np.empty((0, 4)), *(sample.boxes for sample in samples)])).reshape(-1, 2, 2)
        self.boxes = (boxes / np.repeat(self.sizes, self.counts, axis=0)[:, None]).clip(0, 1)  # first and last corner

    def of(self, images: Ints) -> tuple[Ints, Ints]:
        """For each object of each of the images: the image's place among them, and the object."""
        return _ranges(self.starts[images], self.counts[images])

    def batches(self, images: Ints) -> Iterator[Ints]:
        cuts = np.flatnonzero(np.diff(self.counts[images].cumsum() // BATCH)) + 1
        return filter(len, np.split(np.arange(len(images)), cuts))

    def matched(self, pairs: Ints, placements: Floats) -> Ints:
        """[M, 2] objects that are one. Each is compared with the nearest of its class, on the common ground."""
        from scipy.spatial import KDTree

        (link, ours), (their_link, theirs) = self.of(pairs[:, 0]), self.of(pairs[:, 1])
        ground = np.stack(common(invert(placements)), axis=1)
        a = np.sort(move(placements[link], self.boxes[ours]), axis=1).clip(0, 1)
        b = self.boxes[theirs].clip(ground[their_link, :1], ground[their_link, 1:])
        # A third axis keeps the pairs of images, and the classes, apart.
        layers = (4 * (rows + len(pairs) * self.labels[own]) for rows, own in ((link, ours), (their_link, theirs)))
        points, tree = (np.column_stack([box.mean(axis=1), layer]) for box, layer in zip((a, b), layers, strict=True))
        gaps, nearest = KDTree(tree, balanced_tree=False).query(points)
        b = b[nearest]
        both = (np.minimum(a[:, 1], b[:, 1]) - np.maximum(a[:, 0], b[:, 0])).clip(0).prod(axis=1)
        either = (a[:, 1] - a[:, 0]).prod(axis=1) + (b[:, 1] - b[:, 0]).prod(axis=1) - both
        return np.column_stack([ours, theirs[nearest]]).compress((gaps < 2) & (both > SAME_OBJECT * either), axis=0)


def _ranges(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Ranges, one after another: for each member, its range's place and its value."""
    places = np.repeat(np.arange(len(starts)), counts)
    return places, np.arange(len(places)) + (starts - counts.cumsum() + counts)[places]
