"""Training images at their working scale, decoded once where memory allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from shipbench.datasets.dataset import Floats, Ints, Pixels, Sample, corners
from shipbench.datasets.images import read_image
from shipbench.inference.inputs import shrink

CACHE_BYTES = 1 << 30
CELLS = 23


@dataclass(frozen=True)
class Picture:
    """Pixels with their objects."""

    pixels: Pixels  # [H, W, 3]
    boxes: Floats  # [N, 4]: left, top, right, bottom
    labels: Ints  # [N]

    @cached_property
    def changes(self) -> Floats:
        """[CELLS, CELLS]: how much it changes from place to place once speckle is averaged out; little at sea."""
        cells = cv2.resize(self.pixels, (CELLS + 1, CELLS + 1), interpolation=cv2.INTER_AREA).mean(axis=2)
        changes: Floats = np.abs(np.diff(cells, axis=0))[:, 1:] + np.abs(np.diff(cells, axis=1))[1:]
        return changes

    def busy_place(self, quantile: float) -> tuple[float, float]:
        """The x and y of a place, whose chance goes with the change there if `quantile` is uniform."""
        sums = self.changes.cumsum()
        row, column = divmod(int(sums.searchsorted(quantile * sums[-1])), CELLS)
        return (column + 1) / (CELLS + 1) * self.pixels.shape[1], (row + 1) / (CELLS + 1) * self.pixels.shape[0]


class Pictures:
    """The pictures of `samples`. A crowd box is a region and not an object, so it is no training target."""

    def __init__(self, samples: Sequence[Sample], size: int) -> None:
        self.samples = samples
        self.size = size
        self._kept: dict[int, Picture] = {}
        self._clutter: dict[int, float] = {}
        self._room = CACHE_BYTES

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Picture:
        if index in self._kept:
            return self._kept[index]
        sample = self.samples[index]
        assert sample.path is not None
        whole = read_image(sample.path)
        pixels = shrink(whole, self.size)
        scale = np.tile(np.divide(pixels.shape[1::-1], whole.shape[1::-1]), 2)
        picture = Picture(pixels, corners(sample.boxes[~sample.crowd]) * scale, sample.labels[~sample.crowd])
        if pixels.nbytes <= self._room:
            self._room -= pixels.nbytes
            self._kept[index] = picture
        return picture

    def clutter(self, index: int) -> float:
        if index not in self._clutter:
            self._clutter[index] = float(self[index].changes.mean())
        return self._clutter[index]
