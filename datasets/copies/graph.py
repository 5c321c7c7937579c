"""The placements found so far, and those that follow from them."""

from collections.abc import Callable, Mapping

import numpy as np

from shipbench.datasets.copies.links import components
from shipbench.datasets.copies.placements import WHOLE, Match, chain, common, invert, shares
from shipbench.datasets.dataset import Flags, Floats, Ints

CROWD = 16  # links that are enough for an image, to views that it is known to overlap
SPOKES = 64  # of an image's links, the closest that others are chained with
THINNEST, MOST_ERROR = 4, 5  # pixels: of an overlap, and that a chain of placements may be off
BATCH = 4096


class Graph:
    """Pairs of images, the lower first, each with its placement and how far that may be off."""

    def __init__(self, sizes: Ints) -> None:
        self.sizes, self.count = sizes, len(sizes)
        self.pairs, self.placements = np.empty((0, 2), np.int64), np.empty((0, 2, 3))
        self.errors = np.empty(0)  # in pixels of the image that has fewer on the common ground
        self.views = np.arange(self.count)  # equal for a chain of images that each show nearly what the next does

    def add(self, matches: Mapping[tuple[int, int], Match]) -> tuple[Ints, Floats]:
        """Add confirmed links. Two images that show the same part of a third are then linked too, with no look at them.

        Returns such pairs and their placements where that part is too thin to be sure of.
        """
        pairs = np.array(list(matches), np.int64).reshape(-1, 2)
        placements = np.array([match.placement for match in matches.values()]).reshape(-1, 2, 3)
        errors = np.array([match.error for match in matches.values()])
        doubtful = [(pairs[:0], placements[:0])]
        while len(pairs):
            known = len(self.pairs)
            self.pairs, self.errors = np.concatenate([self.pairs, pairs]), np.concatenate([self.errors, errors])
            self.placements = np.concatenate([self.placements, placements])
            is_close = np.minimum(*shares(self.placements)) >= WHOLE
            self.views = components(self.pairs[is_close], self.count)
            pairs, placements, errors, is_sure = self._implied(known)
            doubtful.append((pairs[~is_sure], placements[~is_sure]))
            pairs, placements, errors = pairs[is_sure], placements[is_sure], errors[is_sure]
        pairs, placements = map(np.concatenate, zip(*doubtful, strict=True))
        return pairs, placements

    def wanted(self, pairs: Ints) -> Flags:
        """Not those that are linked, nor those that would only add to a crowd's links. A split keeps a view whole."""
        return self._wanting()(pairs)

    def thinned(self) -> list[int]:
        """The images, with only a few of each crowded view."""
        order = np.argsort(self.views, kind="stable")
        spacing = np.where(self._crowded(), np.bincount(self.views)[self.views] // 3, 1)[order]
        return sorted(order[_places(self.views[order]) % spacing == 0].tolist())

    def _crowded(self) -> Flags:
        return np.asarray(np.bincount(self.views)[self.views] > CROWD)

    def _wanting(self) -> Callable[[Ints], Flags]:
        is_busy, is_crowded = np.bincount(self.pairs.ravel(), minlength=self.count) >= CROWD, self._crowded()
        images, views = (np.sort(np.append(self._keys(pairs), -1)) for pairs in (self.pairs, self.views[self.pairs]))

        def among(pairs: Ints, known: Ints) -> Flags:
            keys = self._keys(pairs)
            return np.asarray(known.take(np.searchsorted(known, keys), mode="clip") == keys)

        def wanted(pairs: Ints) -> Flags:
            ours, theirs = pairs.T
            is_spare = is_busy[ours] & is_busy[theirs] & (is_crowded[ours] | is_crowded[theirs])
            is_spare[is_spare] = among(self.views[pairs[is_spare]], views)
            return np.asarray(~is_spare & ~among(pairs, images) & (ours != theirs))

        return wanted

    def _keys(self, pairs: Ints) -> Ints:
        return np.asarray(np.minimum(*pairs.T).astype(np.int64) * self.count + np.maximum(*pairs.T))

    def _implied(self, known: int) -> tuple[Ints, Floats, Floats, Flags]:
        """New pairs that chain a link past the first `known` with another: pairs, placements, errors, and if sure."""
        hubs, ends = np.concatenate([self.pairs, self.pairs[:, ::-1]]).T
        outwards = np.concatenate([self.placements, invert(self.placements)])
        inwards, (start, end) = np.roll(outwards, len(self.pairs), axis=0), common(outwards)
        areas = self.sizes.prod(axis=1)
        # How many of the hub's pixels one of the other image's is wide, and the error in the hub's pixels.
        zooms = np.sqrt(np.abs(np.linalg.det(inwards[..., :2])) * areas[hubs] / areas[ends])
        errors = np.tile(self.errors, 2) * np.maximum(zooms, 1)
        centres, halves = inwards @ (0.5, 0.5, 1), np.abs(inwards[..., :2]).max(axis=2) / 2
        order = np.lexsort((ends, -(end - start).prod(axis=1).round(2), hubs))
        order = order[np.isfinite(errors[order])]
        order = order[_places(hubs[order]) < np.where(self._crowded(), 2, SPOKES)[hubs[order]]]
        counts = np.bincount(hubs[order], minlength=self.count)
        firsts = counts.cumsum() - counts
        fresh = np.flatnonzero(np.tile(np.arange(len(self.pairs)) >= known, 2) & np.isfinite(errors))
        is_wanted, found = self._wanting(), [np.empty((0, 4))]
        for first in range(0, len(fresh), BATCH):
            ours = np.repeat(rows := fresh[first : first + BATCH], counts[hubs[rows]])
            both = np.column_stack([ours, order[firsts[hubs[ours]] + _places(ours)]])
            ours, theirs = both[is_wanted(ends[both])].T
            seen = np.minimum(end[ours], end[theirs]) - np.maximum(start[ours], start[theirs])
            width = np.minimum(*(seen * self.sizes[hubs[ours]]).T)
            ours, theirs, seen, width = (column[width > THINNEST] for column in (ours, theirs, seen, width))
            whole = halves[ours] + halves[theirs] - np.abs(centres[ours] - centres[theirs])
            whole = np.minimum(whole, 2 * np.minimum(halves[ours], halves[theirs]))
            error = np.hypot(errors[ours], errors[theirs])
            is_sure = width > THINNEST + 2 * error
            # It grows as far as the two images' common ground reaches past the hub.
            error *= np.sqrt(np.maximum(np.maximum(*(whole / seen).T), 1)) / np.maximum(zooms[ours], zooms[theirs])
            found.append(np.column_stack([ours, theirs, error, is_sure & (error <= MOST_ERROR)]))
        triples = np.concatenate(found)
        keys = self._keys(ends[triples[:, :2].astype(int)])
        best = np.lexsort((triples[:, 2].round(2), -triples[:, 3], keys))
        triples = triples[best[_places(keys[best]) == 0]]
        spokes = triples[:, :2].astype(int)
        spokes = np.take_along_axis(spokes, np.argsort(ends[spokes], axis=1), axis=1)
        placements = chain(inwards[spokes[:, 0]], outwards[spokes[:, 1]])
        return ends[spokes], placements, np.maximum(triples[:, 2], 1), triples[:, 3] > 0


def ranks(pairs: Ints, scores: Floats) -> Ints:
    """[P, 2], [P] -> [P, 2]: each pair's place among those of its first image, and of its second, the best first."""
    order = np.lexsort((np.repeat(-scores, 2), pairs.ravel()))
    places = np.empty(pairs.size, np.int64)
    places[order] = _places(pairs.ravel()[order])
    return places.reshape(-1, 2)


def _places(rising: Ints) -> Ints:
    """Each value's place among its equals."""
    return np.arange(len(rising)) - np.searchsorted(rising, rising)
