"""Re-encoded and resized copies, found by the detail in a small thumbnail."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.copies.neighbours import near_pairs, pack
from shipbench.datasets.dataset import Flags, Ints, Pixels

SIDE = 34  # 32 x 32 cells have all their neighbours
SHADES = 256  # steps in one grey level: calm sea varies by less than a level once it is averaged
FAINTEST = SHADES // 8
CANDIDATE_BITS = 84  # of 256
LEAST_CORRELATION = 0.6  # unrelated pictures that share a frame or a banner reach 0.4
LEAST_DETAIL = 360  # cells, of 1,024
LARGEST_CHANGE = 12  # grey levels
BATCH = 4096


class Thumbnail(NamedTuple):
    """An image in 32 x 32 cells."""

    levels: Pixels  # [1024], each cell's mean
    detail: NDArray[np.int8]  # [1024], each cell against its neighbours
    outline: Flags  # [256], the sign of the same at 16 x 16


def make_thumbnail(grey: Pixels) -> Thumbnail:
    """Detail is scaled in each of 16 tiles, so that a ship or a banner weighs no more than the area it covers."""
    cells = _shrink(grey)
    coarse = _detail(np.pad(_halve(cells[1:-1, 1:-1]), 1, mode="edge"))
    tiles = _detail(cells).reshape(4, 8, 4, 8).swapaxes(1, 2).reshape(16, 64)
    ceilings = np.maximum(np.partition(np.abs(tiles), 48)[:, 48:49], 8 * FAINTEST)  # each tile's upper quartile
    fine = (np.sign(tiles) * (np.minimum(np.abs(tiles), ceilings) * 15 // ceilings)).ravel()
    return Thumbnail((cells[1:-1, 1:-1].ravel() // SHADES).astype(np.uint8), fine.astype(np.int8), coarse > 0)


def unchanged(ours: Thumbnail, theirs: Thumbnail) -> bool:
    """Whether two pictures agree in every cell, their overall brightness apart."""
    return int(np.ptp(ours.levels.astype(np.int16) - theirs.levels)) <= LARGEST_CHANGE


def resized(thumbnails: Sequence[Thumbnail]) -> Iterator[tuple[int, int]]:
    """The pairs of images that are one picture."""
    detail, outlines = (np.stack(column) for column in list(zip(*thumbnails, strict=True))[1:])
    detailed = np.flatnonzero(np.count_nonzero(detail, axis=1) >= LEAST_DETAIL)
    pairs = detailed[near_pairs(pack(outlines[detailed]), CANDIDATE_BITS, tables=64, window=4)]
    for start in range(0, len(pairs), BATCH):
        batch = pairs[start : start + BATCH]
        alike = _correlation(detail[batch[:, 0]], detail[batch[:, 1]]) >= LEAST_CORRELATION
        yield from zip(*batch[alike].T.tolist(), strict=True)


def _correlation(ours: NDArray[np.int8], theirs: NDArray[np.int8]) -> NDArray[np.float64]:
    """[P, N], [P, N] -> [P]. The sums are of small whole numbers, so they are exact in any order."""
    a, b = ours.astype(np.float32), theirs.astype(np.float32)

    def covariance(x: NDArray[np.float32], y: NDArray[np.float32]) -> NDArray[np.float64]:
        products, x_sum, y_sum = (np.asarray(v, np.float64) for v in (np.einsum("pn,pn->p", x, y), x.sum(1), y.sum(1)))
        return np.asarray(products * x.shape[1] - x_sum * y_sum)

    return np.asarray(covariance(a, b) / np.sqrt(np.maximum(covariance(a, a) * covariance(b, b), 1)))


def _shrink(grey: Pixels) -> Ints:
    """[H, W] -> [SIDE, SIDE] area means, in whole numbers: OpenCV's own rounds differently on different processors."""
    sums = np.asarray(cv2.integral(grey, sdepth=cv2.CV_64F if grey.size > 8_000_000 else cv2.CV_32S))
    for length in grey.shape:
        whole, part = np.divmod(np.arange(SIDE + 1) * length, SIDE)
        below, above = sums[whole].astype(np.int64), sums[np.minimum(whole + 1, length)].astype(np.int64)
        sums = np.diff(below * SIDE + (above - below) * part[:, None], axis=0).T
    return np.asarray(sums * SHADES // grey.size)


def _halve(cells: Ints) -> Ints:
    rows = cells[::2] + cells[1::2]
    return rows[:, ::2] + rows[:, 1::2]


def _detail(cells: Ints) -> Ints:
    """[S, S] -> [(S - 2)^2]: each inner cell less the mean of its eight neighbours, times eight."""
    rows = cells[:-2] + cells[1:-1] + cells[2:]
    return (9 * cells[1:-1, 1:-1] - rows[:, :-2] - rows[:, 1:-1] - rows[:, 2:]).ravel()
