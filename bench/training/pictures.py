"""Training images at their working scale, decoded once where memory allows."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from shipbench.datasets.dataset import Floats, Ints, Pixels, Sample, corners
from shipbench.datasets.images import read_image
from shipbench.inference.scaling import shrink

CACHE_BYTES = 1 << 30


@dataclass(frozen=True)
class Picture:
    """Pixels with their objects."""

    pixels: Pixels  # [H, W, 3]
    boxes: Floats  # [N, 4]: left, top, right, bottom
    labels: Ints  # [N]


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
        """How much the picture changes from place to place once speckle is averaged out: little for open sea."""
        if index not in self._clutter:
            thumbnail = cv2.resize(self[index].pixels, (24, 24), interpolation=cv2.INTER_AREA).astype(np.int16)
            self._clutter[index] = float(sum(np.abs(np.diff(thumbnail, axis=axis)).mean() for axis in (0, 1)))
        return self._clutter[index]
