"""Spots in an image, each with a code for the texture around it that a zoom, a mirror or a quarter turn leaves alone.

Speckle is a fingerprint: two views of one stretch of sea share it, and two stretches of sea never do. The spots are
SIFT's, the extrema of a difference of Gaussians. OpenCV's own SIFT takes several times as long, and its descriptors are
eight times as large and change in a mirror.
"""

import hashlib
import threading
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.copies.neighbours import Words, pack
from shipbench.datasets.dataset import Flags, Floats, Ints, Pixels

Field = NDArray[np.float32]

# The eight ways to mirror and turn by quarters, as matrices on x and y. The first changes nothing.
TURNS = np.array([np.diag((x, y))[::order] for order, x, y in product((1, -1), repeat=3)], np.float32)
ROOTS = np.sqrt(np.arange(256, dtype=np.float32) + 4)  # of the grey levels, so that a ship does not drown the sea
BLURS = 1.2 * 2 ** (np.arange(6) / 3)  # of an octave's planes, in its own pixels
PLANES = len(BLURS)
CAMERA_BLUR = 0.5
SMALLEST_OCTAVE = 20
SMALL = 45_000  # pixels; an image with fewer is enlarged, for its finest spots
# 128 points of a 12 x 12 grid, in units of a spot's scale. The four nearest would only say that it is a spot.
PATTERN = 1.5 * np.array([p for p in product(np.arange(-5.5, 6), repeat=2) if 1 < np.linalg.norm(p) < 7], np.float32)
PATTERN = PATTERN[np.arange(128) * 45 % 128]  # so that adjacent bits are of points far apart
RING = 3.5 * np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(12) * np.pi / 6], np.float32)
TURNED_PATTERNS = (TURNS @ PATTERN.T).swapaxes(0, 1)  # [2, 8, 128]
MARGIN = 4.5  # scales between a spot and the image's edge
FAINTEST, FLAT = 0.002, 2e-4  # responses: of a spot, and of ground with no texture
LONGEST = 10  # the ratio of a spot's two curvatures; a longer one slides along its ridge
STANDS_OUT, SPOTS_PER_SHAPE = 3, 30  # times the median response; and how much rarer such spots are kept
# Hadamard's matrix, with the signs of its rows scrambled: it turns the 128 responses as a random rotation would.
SIGNS = np.unpackbits(np.frombuffer(hashlib.sha256().digest()[:16], np.uint8))
MIXING = np.where((np.bitwise_count(np.arange(128)[:, None] & np.arange(128)) + SIGNS[:, None]) % 2, -1, 1).astype(
    np.float32
)
_workspace = threading.local()  # fresh memory for each image would cost as much as the search for its spots


class Features(NamedTuple):
    """N spots."""

    points: Field  # [N, 2] x, y, where the image's corner is 0, 0
    scales: Field  # [N] in pixels
    turns: NDArray[np.uint8]  # [N] the one of TURNS that its code was read through
    codes: Words  # [N, 2]


def find_features(grey: Pixels, most: int) -> tuple[Features, Features]:
    """Up to `most` spots for the texture, and a few for what stands out of it.

    Coarse spots go first, since they are what a closer and a farther view have in common. The few that stand out serve
    where two views share their ships but not their speckle, as when each keeps other pixels of one scene.
    """
    image, enlarged = cv2.LUT(grey, ROOTS), 2 if grey.size < SMALL else 1
    if enlarged > 1:
        image = cv2.resize(image, None, fx=enlarged, fy=enlarged)
    atlas, octaves, peaks = _scale_space(np.asarray(image, np.float32), CAMERA_BLUR * enlarged)
    rows, columns = np.divmod(peaks, atlas.shape[1])
    octave = np.searchsorted(octaves[:, 0], rows, "right") - 1
    top, height, width = octaves[octave].T
    plane, rows = np.divmod(rows - top, height)
    offsets, strength, is_spot = _refine(atlas, peaks, height)
    x, y, level = columns + offsets[0], rows + offsets[1], plane + offsets[2]
    scale, zoom = BLURS[0] * 2 ** ((level + 0.5) / 3), 2.0**octave / enlarged
    spots = _Spots(atlas, np.array([x, y, level, scale, zoom, top, height, width], np.float32)[:, :, None], enlarged)
    margin = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y)) / scale
    scale *= zoom
    salience = strength / scale**0.5
    usual = np.median(strength) if len(strength) else 0
    stands_out = is_spot & (margin >= MARGIN / 2) & (strength >= STANDS_OUT * usual)
    return (
        _texture(spots.best(is_spot & (margin >= MARGIN), strength * scale**2, most)),
        _shapes(spots.best(stands_out, salience, most // SPOTS_PER_SHAPE)),
    )


class _Spots(NamedTuple):
    """N peaks of a scale space."""

    atlas: Field
    places: Field  # [8, N, 1] x, y, plane and scale within the octave; the octave's zoom, first row, height and width
    enlarged: int

    def best(self, allowed: Flags, worth: Floats, most: int) -> "_Spots":
        rows = np.flatnonzero(allowed)
        return self._replace(places=self.places[:, rows[np.sort(np.argsort(-worth[rows], kind="stable")[:most])]])

    def turns(self) -> Ints:
        """For each, the turn through which the ground brightens towards the first eighth of the circle."""
        right, down = (self._sample(*RING.T, PLANES - 1)[0] @ RING).T
        steep = np.abs(down) > np.abs(right)
        return np.asarray(4 * steep + 2 * (np.where(steep, down, right) < 0) + (np.where(steep, right, down) < 0))

    def around(self, turns: Ints) -> Field:
        """[N, 128] responses at each spot's own scale."""
        lower = np.floor(self.places[2])
        finer, coarser = self._sample(*TURNED_PATTERNS[:, turns], lower, lower + 1)
        return np.asarray(finer + (coarser - finer) * (self.places[2] - lower))

    def features(self, turns: Ints, codes: Words, kept: Flags) -> Features:
        x, y, _, scale, zoom = self.places[:5, kept]
        points = np.hstack([x, y]) * zoom + 0.5 / self.enlarged
        return Features(points, (scale * zoom)[:, 0], turns[kept].astype(np.uint8), codes[kept])

    def _sample(self, across: Field, down: Field, *planes: Field | int) -> list[Field]:
        x, y, _, scale, _, top, height, width = self.places
        xs, ys = x + scale * across, y + scale * down
        for values, side in ((xs, width), (ys, height)):
            np.minimum(np.maximum(values, 0, out=values), side - 1, out=values)
        if not xs.size:
            return [xs] * len(planes)
        return [np.asarray(cv2.remap(self.atlas, xs, ys + (top + p * height), cv2.INTER_LINEAR)) for p in planes]


def _texture(spots: _Spots) -> Features:
    """A bit for each point around a spot: whether it is brighter than its surroundings."""
    turns = spots.turns()
    around = spots.around(turns)
    codes = pack(around > FLAT)
    brighter, darker = (np.bitwise_count(words).sum(axis=1) for words in (codes, pack(around < -FLAT)))
    return spots.features(turns, codes, (np.minimum(brighter, darker) >= 36) & (brighter + darker >= 104))


def _shapes(spots: _Spots) -> Features:
    """Each bit mixes all the points, so the strong ones decide it. A ship's turn is unsure, so it is read plain too."""
    turns = spots.turns()
    twice = spots._replace(places=np.concatenate([spots.places, spots.places[:, turns > 0]], axis=1))
    turns = np.pad(turns, (0, int(np.count_nonzero(turns))))
    return twice.features(turns, pack(twice.around(turns) @ MIXING > 0), turns >= 0)


def outline_codes(grey: Pixels) -> Words:
    """[8, 2]: a code for the whole picture, read through each of TURNS. It survives a stretch to another shape."""
    small = cv2.resize(cv2.LUT(grey, ROOTS), (36, 36), interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(small, (0, 0), 1.2) - cv2.GaussianBlur(small, (0, 0), 2.4)
    xs, ys = np.rint(TURNED_PATTERNS * 2 + 17.5).astype(int)
    return pack(detail[ys, xs] > FLAT)


def _scale_space(image: Field, blur: float) -> tuple[Field, Ints, Ints]:
    """Every octave's planes, one below another; each octave's first row, height and width; and the peaks' places.

    An octave has five differences of Gaussians, and then one blurred picture.
    """
    shape = PLANES * (2 * image.shape[0] + 16), image.shape[1]
    if len(getattr(_workspace, "floats", ())) < shape[0] * shape[1]:
        _workspace.floats = np.zeros(shape[0] * shape[1], np.float32)
    atlas = _workspace.floats[: shape[0] * shape[1]].reshape(shape)
    octaves: list[tuple[int, int, int]] = []
    peaks, top = [np.empty(0, np.int64)], 0
    blurred = _blur(image, blur, BLURS[0])
    while min(blurred.shape) >= SMALLEST_OCTAVE:
        height, width = blurred.shape
        planes = atlas[top : top + PLANES * height].reshape(PLANES, height, -1)[:, :, :width]
        for plane, (before, after) in enumerate(pairwise(BLURS)):
            sharper, blurred = blurred, _blur(blurred, before, after)
            # Speckle fades as it is blurred. Without this weight, it would have few peaks across the scales.
            weight = before * 2 ** len(octaves)
            cv2.addWeighted(sharper, weight, blurred, -weight, 0, dst=planes[plane])
            if plane == 2:
                planes[-1] = blurred
        sizes = [np.abs(plane) for plane in planes[:2]]
        for plane in (1, 2, 3):
            sizes = [*sizes[-2:], np.abs(planes[plane + 1])]
            highest = np.maximum(sizes[0], sizes[2], out=sizes[0])
            highest = cv2.dilate(np.maximum(highest, sizes[1], out=highest), np.ones((3, 3), np.uint8))
            rows, columns = np.divmod(np.flatnonzero((sizes[1] == highest) & (highest > FAINTEST)), width)
            inner = (rows > 0) & (rows < height - 1) & (columns > 0) & (columns < width - 1)
            peaks.append(((top + plane * height + rows) * shape[1] + columns)[inner])
        octaves.append((top, height, width))
        top, blurred = top + PLANES * height, np.ascontiguousarray(planes[-1, ::2, ::2])
    return atlas, np.array(octaves, np.int64).reshape(-1, 3), np.concatenate(peaks)


def _blur(image: Field, before: float, after: float) -> Field:
    sigma = (after**2 - before**2) ** 0.5
    return np.asarray(cv2.GaussianBlur(image, (2 * round(3 * sigma) + 1,) * 2, sigma), np.float32)


def _refine(atlas: Field, peaks: Ints, heights: Ints) -> tuple[Field, Field, Flags]:
    """The [3, N] step in x, y and plane to the top of a parabola through each peak; its height; whether it is sharp."""
    x, y, s = 1, atlas.shape[1], atlas.shape[1] * heights
    centre = atlas.take(peaks)

    def at(step: Ints | int) -> Field:
        return atlas.take(peaks + step)

    (gx, xx), (gy, yy), (gs, ss) = (
        ((after - before) / 2, after + before - 2 * centre) for after, before in ((at(a), at(-a)) for a in (x, y, s))
    )
    xy, xs, ys = ((at(a + b) + at(-a - b) - at(a - b) - at(b - a)) / 4 for a, b in ((x, y), (x, s), (y, s)))
    a, b, c = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy
    d, e, f = xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy
    determinant = xx * a + xy * b + xs * c
    steps = -np.array([a * gx + b * gy + c * gs, b * gx + d * gy + e * gs, c * gx + e * gy + f * gs])
    is_spot = (np.abs(steps).max(axis=0) < np.abs(determinant)) & ((xx + yy) ** 2 * LONGEST < (LONGEST + 1) ** 2 * f)
    return np.divide(steps, determinant, out=np.zeros_like(steps), where=is_spot), np.abs(centre), is_spot
