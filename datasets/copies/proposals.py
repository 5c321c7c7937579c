"""From spots whose codes agree to a guess at where one image lies on another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.copies.features import TURNS, Features, Field
from shipbench.datasets.copies.neighbours import Effort, distance, near_pairs
from shipbench.datasets.copies.placements import move
from shipbench.datasets.dataset import Flags, Floats, Ints

# Unrelated spots differ in about 64 of 128 bits.
TEXTURE, SHAPES = Effort(bits=32, tables=32, window=3, partners=4), Effort(bits=26, tables=24, window=8, partners=24)
PAIR_BITS, SHAPE_PAIR_BITS = 40, 32  # within one pair of images
ALL_PARTNERS = 120_000  # a spot's partners times the images, which bounds the candidates of a large dataset
ENOUGH = 12  # matches that fix a placement with no further search
MOST_ZOOM, MOST_TILT = 8, np.radians(20)
BATCH = 500_000
Spots = NDArray[np.uint32]  # rows of an index
# [first, second] -> the turn from a spot that was read through the first to one that was read through the second
RELATIVE = np.array([[(b @ a.T == TURNS).all(axis=(1, 2)).argmax() for b in TURNS] for a in TURNS], np.uint8)


class Candidates(NamedTuple):
    """C pairs of images that have matching spots under one turn."""

    images: Ints  # [C, 2]
    scores: Floats  # [C]
    spans: NDArray[np.uint32]  # [C, 2] its rows of the matches
    matches: Spots  # [M, 2] spots; each pair's best comes first

    def clues(self, rows: Ints) -> list[Spots]:
        return [self.matches[start:end] for start, end in self.spans[rows].tolist()]


class Index:
    """The spots of many images, one image after another. `sizes` is their [images, 2] width and height."""

    def __init__(self, sizes: Ints, most: int) -> None:
        self.sizes, self.starts = sizes, np.zeros(len(sizes) + 1, np.int64)
        room = most * len(sizes)  # what stays unused takes no memory
        points, scales = np.empty((room, 2), np.float32), np.empty(room, np.float32)
        self.spots = Features(points, scales, np.empty(room, np.uint8), np.empty((room, 2), np.uint64))

    def append(self, image: int, spots: Features | None) -> None:
        """Each image in its turn."""
        start = self.starts[image]
        self.starts[image + 1] = end = start + (len(spots.codes) if spots else 0)
        columns: Sequence[NDArray[Any]] = self.spots
        for column, values in zip(columns, spots or (), strict=False):
            column[start:end] = values

    def candidates(self, effort: Effort, among: Sequence[int]) -> Candidates:
        """`among` is the images to search, in rising order."""
        effort = effort._replace(partners=min(effort.partners, max(ALL_PARTNERS // len(among), TEXTURE.partners)))
        if len(among) == len(self.sizes):
            matches = near_pairs(self.spots.codes[: self.starts[-1]], effort)
        else:
            rows = np.concatenate([np.arange(*self.starts[n : n + 2], dtype=np.uint32) for n in among])
            matches = rows[near_pairs(self.spots.codes[rows], effort)]
        owners = np.repeat(np.arange(len(self.sizes), dtype=np.int32), np.diff(self.starts))
        cuts = np.searchsorted(matches[:, 0], self.starts[owners[matches[::BATCH, 0]]].astype(np.uint32)).tolist()
        found = [(np.empty((0, 2), np.int32), np.empty(0, np.float32), np.empty((0, 2), np.uint32))]
        for start, end in zip(cuts, [*cuts[1:], len(matches)], strict=False):
            batch = matches[start:end]
            images, bits = owners[batch], distance(*self.spots.codes[batch.T])
            keys = (images @ (len(self.sizes), 1)) * 8 + RELATIVE[tuple(self.spots.turns[batch.T])]
            order = np.argsort(keys * 64 + bits, kind="stable")
            batch[:], firsts = batch[order], np.flatnonzero(np.diff(keys[order], prepend=-1))
            images, spans = images[order[firsts]], np.column_stack([firsts, np.append(firsts, len(batch))[1:]]) + start
            scores = np.add.reduceat(effort.bits + 4 - bits[order].astype(np.float32), firsts)
            kept = images[:, 0] != images[:, 1]
            found.append((images[kept], scores[kept], spans[kept].astype(np.uint32)))
        images, scores, spans = map(np.concatenate, zip(*found, strict=True))
        return Candidates(images.astype(np.int64), scores.astype(np.float64), spans, matches)

    def propose(self, first: int, second: int, matches: Spots) -> list[Floats]:
        """Placements, the likeliest first."""
        turn = int(RELATIVE[tuple(self.spots.turns[matches[0]])])
        fits = self._fit(turn, matches[:64, 0], matches[:64, 1], ENOUGH)
        fits = fits or self._fit(turn, *self._guided(first, second, turn, matches[0].tolist(), PAIR_BITS), 3)
        return [self._placement(fit, first, second) for fit in fits]

    def guess(self, first: int, second: int, matches: Spots) -> tuple[Floats, Floats]:
        """A rough placement, which one match is enough for; and the [2, 2] corners of what matched in the first."""
        points, scales, turns, _ = self.spots
        turn = int(RELATIVE[tuple(turns[matches[0]])])
        ours, theirs = matches[:16].T
        best = self._fitting(turn, ours[:, None], theirs[:, None], ours, theirs).sum(axis=1).argmax()
        anchor = matches[best].tolist()
        ours, theirs = map(np.append, self._guided(first, second, turn, anchor, SHAPE_PAIR_BITS), anchor)
        source, target = points[ours] @ TURNS[turn].T, points[theirs]
        a, b = source - source.mean(axis=0), target - target.mean(axis=0)
        weight = 100 * (scales[ours] ** 2).mean()  # the spots' sizes tell the zoom until they lie far apart
        zoom = ((a * b).sum() + weight * scales[theirs].sum() / scales[ours].sum()) / ((a * a).sum() + weight)
        fit = np.column_stack([zoom * TURNS[turn], target.mean(axis=0) - zoom * source.mean(axis=0)])
        reach = 5 * scales[ours, None]
        window = np.array([(points[ours] - reach).min(axis=0), (points[ours] + reach).max(axis=0)])
        return self._placement(fit, first, second), window / self.sizes[first]

    def _placement(self, fit: Floats, first: int, second: int) -> Floats:
        return np.asarray(fit * np.append(self.sizes[first], 1) / self.sizes[second, :, None])

    def _guided(self, first: int, second: int, turn: int, match: list[int], bits: int) -> tuple[Ints, Ints]:
        """The looser matches that fit with one given match."""
        (ours, theirs), (_, scales, turns, codes) = match, self.spots
        linear = TURNS[turn] * (scales[theirs] / scales[ours])
        a = self._shown(first, second, ours, theirs, linear, 200)
        b = self._shown(second, first, theirs, ours, TURNS[turn].T * (scales[ours] / scales[theirs]), 400)
        rows, columns = np.divmod(np.flatnonzero(distance(codes[a][:, None], codes[b]) <= bits), max(len(b), 1))
        a, b = a[rows], b[columns]
        fits = (RELATIVE[turns[a], turns[b]] == turn) & self._fitting(turn, ours, theirs, a, b)
        return a[fits], b[fits]

    def _fitting(self, turn: int, ours: Spots | int, theirs: Spots | int, a: Spots | Ints, b: Spots | Ints) -> Flags:
        """Whether the match of `a` with `b` lies where the match of `ours` with `theirs` would put it."""
        points, scales = self.spots.points, self.spots.scales
        reach = (points[a] - points[ours]) @ TURNS[turn].T * (scales[theirs] / scales[ours])[..., None]
        gap = points[theirs] + reach - points[b]
        slack = 0.25 * np.hypot(reach[..., 0], reach[..., 1]) + 2 * scales[b]
        return np.asarray(np.hypot(gap[..., 0], gap[..., 1]) <= slack)

    def _shown(self, image: int, other: int, ours: int, theirs: int, linear: Floats, most: int) -> Ints:
        """The coarsest of an image's spots that the other image shows, if the two given spots are one."""
        points, scales = self.spots.points, self.spots.scales
        own = slice(*self.starts[image : image + 2])
        shift = points[theirs] - linear @ points[ours]
        moved = (linear @ points[own].T + shift[:, None]) / self.sizes[other, :, None]
        inside = np.flatnonzero(np.maximum(*np.abs(moved - 0.5)) < 0.55) + own.start
        kept = slice(None) if len(inside) <= most else np.argsort(-scales[inside], kind="stable")[:most]
        return np.asarray(inside[kept])

    def _fit(self, turn: int, ours: Spots | Ints, theirs: Spots | Ints, least: float) -> list[Floats]:
        """Maps in pixels: a zoom, a shift and a slight tilt after the turn; and a stretch, if more matches agree."""
        if len(ours) < least:
            return []
        source, target = self.spots.points[ours] @ TURNS[turn].T, self.spots.points[theirs]
        scales = self.spots.scales[theirs]
        zooms = scales / self.spots.scales[ours]
        tolerance = max(1.0, 0.5 * float(scales.mean()))
        fits: list[Floats] = []
        for estimate in (cv2.estimateAffinePartial2D, cv2.estimateAffine2D):
            fit, flags = estimate(source, target, ransacReprojThreshold=tolerance, maxIters=200)
            if fit is not None and (agreeing := np.count_nonzero(flags)) >= least:
                (a, b), (c, d) = fit[:, :2].tolist()
                zoom, expected = max(a * d - b * c, 0) ** 0.5, float(zooms[flags[:, 0] > 0].mean())
                is_upright = max(abs(np.arctan2(c, a)), abs(np.arctan2(b, d))) <= MOST_TILT
                if is_upright and 0.75 < zoom / expected < 1.33 and 1 / MOST_ZOOM < zoom < MOST_ZOOM:
                    fit = _plainest(np.asarray(fit), source[flags[:, 0] > 0], target[flags[:, 0] > 0])
                    fits.insert(0, np.column_stack([fit[:, :2] @ TURNS[turn], fit[:, 2]]))
                    least = 1.2 * int(agreeing)
            least = max(least, 6)
            if len(ours) < least:
                break
        return fits


def _plainest(fit: Floats, source: Field, target: Field) -> Floats:
    """A shift, a zoom or a stretch, if that fits about as well. A needless tilt leads astray past a thin overlap."""
    ours, theirs = source.mean(axis=0), target.mean(axis=0)
    a, b = source - ours, target - theirs
    aa, ab = (a * a).sum(axis=0) + 1e-6, (a * b).sum(axis=0)
    allowed = np.square(move(fit, source.astype(np.float64)) - target).sum() * (1 + 6 / len(a)) + 0.01 * len(a)
    for zoom in (1, ab.sum() / aa.sum(), ab / aa)[: 2 if len(a) < ENOUGH else 3]:
        if np.square(zoom * a - b).sum() <= allowed and np.min(zoom) > 1 / MOST_ZOOM:
            return np.column_stack([zoom * np.eye(2), theirs - zoom * ours])
    return fit
