"""Shifted and overlapping images, found by the fine texture around landmarks at the images' own scale.

Speckle is a fingerprint: two views of one stretch of sea share it, and two stretches of sea never do.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.copies.neighbours import Words, distance, near_pairs, pack
from shipbench.datasets.dataset import Flags, Ints, Pixels

GRID = 8  # an image has one landmark in each of GRID x GRID cells
MARGIN = 22  # a landmark's pattern and the filters under it stay inside the image
SMALLEST_CELL = 6
# 128 points, 3 px apart, around a landmark. The four nearest would only say that it is a peak.
PATTERN = np.array([(x, y) for y in range(-15, 16, 3) for x in range(-17, 17, 3) if abs(x) > 2 or y not in (0, 3)])
CANDIDATE_BITS, MATCH_BITS = 34, 44  # of 128; unrelated textures differ in 64
REPEAT_BITS = 14
LEAST_OVERLAP = 0.48  # half, less a few pixels
LEAST_MATCHES, LEAST_SHARE = 4, 0.125  # of the landmarks that lie in the common area
BATCH = 2048


class Landmarks(NamedTuple):
    """Those of one image or, with a leading axis, of many."""

    size: Ints  # [2] width, height
    points: NDArray[np.int32]  # [K, 2] x, y
    codes: Words  # [K, 2]
    textured: Flags  # [K]; flat ground looks the same everywhere, so its landmarks take no part


def find_landmarks(grey: Pixels) -> Landmarks:
    """The strongest small spot of each cell, and which points around it are brighter than their surroundings."""
    size = np.array(grey.shape[::-1])
    across, down = _cell(size).tolist()
    if min(across, down) < SMALLEST_CELL:
        nothing = np.zeros((GRID * GRID, 2), np.int32)
        return Landmarks(size, nothing, nothing.astype(np.uint64), np.zeros(GRID * GRID, np.bool_))
    fine = cv2.boxFilter(cv2.boxFilter(grey, cv2.CV_16S, (3, 3), normalize=False), -1, (3, 3), normalize=False)
    detail = fine - cv2.boxFilter(grey, cv2.CV_16S, (9, 9), normalize=False)  # both weigh 81 pixels
    inner = detail[MARGIN : MARGIN + GRID * down, MARGIN : MARGIN + GRID * across]
    peaks = inner.reshape(GRID, down, GRID, across).swapaxes(1, 2).reshape(GRID * GRID, -1).argmax(axis=1)
    rows, columns = np.divmod(np.arange(GRID * GRID), GRID)
    xs, ys = MARGIN + columns * across + peaks % across, MARGIN + rows * down + peaks // across
    around = detail.take((ys * size[0] + xs)[:, None] + (PATTERN[:, 1] * size[0] + PATTERN[:, 0]))
    codes = pack(around > 0)
    brighter, darker = (around > 0).sum(axis=1), (around < 0).sum(axis=1)
    textured = (brighter >= 32) & (darker >= 32) & (brighter + darker >= 104)
    for neighbour in (1, GRID):  # stripes and ramps repeat, so they fit at any shift
        textured &= distance(codes, codes[np.arange(-neighbour, len(codes) - neighbour)]) > REPEAT_BITS
    return Landmarks(size, np.stack([xs, ys], axis=1).astype(np.int32), codes, textured)


def overlapping(images: Sequence[Landmarks]) -> Iterator[tuple[int, int, float]]:
    """Pairs of images that show the same ground, with the share of the smaller one that is common to both."""
    marks = Landmarks(*(np.stack(column) for column in zip(*images, strict=True)))
    owners, _ = np.nonzero(marks.textured)
    points = marks.points[marks.textured]
    ours, theirs = near_pairs(marks.codes[marks.textured], CANDIDATE_BITS, tables=24, window=4).T
    # Each match proposes that the second image is the first one, shifted.
    proposals = np.column_stack([owners[ours], owners[theirs], points[theirs] - points[ours]])
    proposals = proposals[(proposals[:, 0] != proposals[:, 1]) & (_overlap(marks, proposals) >= LEAST_OVERLAP)]
    proposals = proposals[np.lexsort(proposals.T[::-1])]
    proposals = proposals[np.diff(proposals, axis=0, prepend=-1).any(axis=1)]
    for start in range(0, len(proposals), BATCH):
        batch = proposals[start : start + BATCH]
        confirmed = batch[_confirmed(marks, batch)]
        yield from zip(
            confirmed[:, 0].tolist(), confirmed[:, 1].tolist(), _overlap(marks, confirmed).tolist(), strict=True
        )


def _cell(size: Ints) -> Ints:
    return (size - 2 * MARGIN) // GRID


def _overlap(marks: Landmarks, proposals: Ints) -> NDArray[np.float64]:
    ours, theirs, shift = marks.size[proposals[:, 0]], marks.size[proposals[:, 1]], proposals[:, 2:]
    common = (np.minimum(ours + shift, theirs) - np.maximum(shift, 0)).clip(0).prod(axis=1)
    return np.asarray(common / np.minimum(ours.prod(axis=1), theirs.prod(axis=1)))


def _confirmed(marks: Landmarks, proposals: Ints) -> Flags:
    """Whether enough of the landmarks in the common area agree, in place and in texture, and not just in one corner.

    A shared logo or time stamp matches too, but only where it is.
    """
    first, second, shift = proposals[:, 0], proposals[:, 1], proposals[:, None, 2:]
    moved = marks.points[first] + shift
    cells, ours = _within(marks, second, moved)
    ours &= marks.textured[first]
    theirs = _within(marks, first, marks.points[second] - shift)[1] & marks.textured[second]
    partner = second[:, None], np.where(ours, cells[..., 1] * GRID + cells[..., 0], 0)
    gap = np.abs(marks.points[partner] - moved)
    matched = ours & (gap[..., 0] <= 1) & (gap[..., 1] <= 1)
    matched &= distance(marks.codes[first], marks.codes[partner]) <= MATCH_BITS
    count, possible = matched.sum(axis=1), np.minimum(ours.sum(axis=1), theirs.sum(axis=1))
    grids = matched.reshape(-1, GRID, GRID), ours.reshape(-1, GRID, GRID)
    is_spread = [2 * grids[0].any(axis).sum(axis=1) >= grids[1].any(axis).sum(axis=1) for axis in (1, 2)]
    return np.asarray((count >= LEAST_MATCHES) & (count >= LEAST_SHARE * possible) & is_spread[0] & is_spread[1])


def _within(marks: Landmarks, images: Ints, points: Ints) -> tuple[Ints, Flags]:
    """[P], [P, K, 2] -> the cell of its image that each point lies in, and whether it lies in one."""
    cells = (points - MARGIN) // _cell(marks.size[images])[:, None]
    inside = (cells >= 0) & (cells < GRID)
    return cells, inside[..., 0] & inside[..., 1]
