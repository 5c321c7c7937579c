"""Degraded copies of a picture, each the same on every machine and for every model."""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.dataset import Pixels

Levels = NDArray[np.float32]


def _speckle(picture: Levels, spread: float, seed: int) -> Levels:
    """Fully developed speckle of 1 / spread**2 looks: a gamma-distributed factor of mean 1 for each pixel."""
    looks = spread**-2
    # NumPy keeps RandomState's streams fixed across its versions, and not Generator's.
    factors = np.random.RandomState(seed).gamma(looks, 1 / looks, (*picture.shape[:2], 1))
    return picture * factors.astype(np.float32)


def _blur(picture: Levels, sigma: float, _: int) -> Levels:
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), sigma), np.float32)


def _resolution(picture: Levels, factor: float, _: int) -> Levels:
    """Scaled down and up again, so that the labels still hold."""
    height, width = picture.shape[:2]
    coarse = max(1, round(width / factor)), max(1, round(height / factor))
    small = cv2.resize(picture, coarse, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR), np.float32)


def _gain(picture: Levels, decibels: float, _: int) -> Levels:
    return picture * np.float32(10 ** (decibels / 20))


class Kind(NamedTuple):
    """One way to degrade a picture."""

    degrade: Callable[[Levels, float, int], Levels]
    heading: str  # with the unit of its strength
    clean: float  # the strength that would change nothing
    usual: tuple[float, ...]
    bounds: tuple[float, float]


KINDS = {
    "speckle": Kind(_speckle, "Speckle (SD)", 0, (0.2, 0.4, 0.8), (0.01, 2)),
    "blur": Kind(_blur, "Blur (px)", 0, (1, 2, 4), (0.1, 32)),
    "resolution": Kind(_resolution, "Resolution (1/n)", 1, (2, 4, 8), (1, 32)),
    "gain": Kind(_gain, "Gain (dB)", 0, (-12, -6, 6, 12), (-40, 40)),
}


@dataclass(frozen=True)
class Corruption:
    """One of the KINDS, at one strength."""

    kind: str
    strength: float

    def __call__(self, pixels: Pixels) -> Pixels:
        """[H, W, 3] -> [H, W, 3]. The pixels seed their own noise, so neither names nor order change it."""
        seed = zlib.crc32(np.ascontiguousarray(pixels).data)
        degraded = KINDS[self.kind].degrade(pixels.astype(np.float32), self.strength, seed)
        return np.rint(degraded).clip(0, 255).astype(np.uint8)

    def signature(self) -> str:
        """A digest of what it does to a pattern, which changes with its arithmetic and not with its wording."""
        pattern = (np.arange(64 * 64 * 3) ** 2 % 251).astype(np.uint8).reshape(64, 64, 3)
        return hashlib.sha256(self(pattern).tobytes()).hexdigest()
