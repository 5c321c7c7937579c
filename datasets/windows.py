"""Which images are scenes, and the windows that a scene is cut into."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shipbench.datasets.dataset import Floats, Sample
from shipbench.datasets.stretch import Stretch

Bands = tuple[int | str, ...]  # numbers from 1, or names

CLOSE_UP = 512  # the least side of one
CLOSE_UP_OBJECTS = 16  # and its side in lengths of the median object
CANDIDATES = 500  # the objects that are tried as its centre


class Window(NamedTuple):
    """A rectangle of an image's pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def inside(self, outer: "Window") -> "Window":
        """In the pixels of a window that holds it."""
        return Window(self.left - outer.left, self.top - outer.top, self.right - outer.left, self.bottom - outer.top)


class Cell(NamedTuple):
    """A window of a grid. The cores meet half way through the overlaps, and so cover the image once."""

    window: Window
    core: Window


@dataclass(frozen=True)
class Framing:
    """How an image reaches the network: whole, with its longer side scaled to `size`, or as a scene in windows."""

    size: int
    scale: float | None = None  # of a scene: input pixels for each of its own. None takes every image whole.
    whole_up_to: int = 0  # an image whose longer side is greater is a scene
    overlap: int = 0  # of neighbouring windows, in input pixels
    bands: Bands | None = None
    stretch: Stretch = "sar"

    @property
    def side(self) -> int:
        """Of a window, in the scene's pixels."""
        assert self.scale is not None
        return max(2, round(self.size / self.scale))

    @property
    def step(self) -> int:
        """From one window to the next, in the scene's pixels. Neighbours share half at most."""
        return self.side - min(round(self.overlap * self.side / self.size), self.side // 2)

    def is_scene(self, height: int, width: int) -> bool:
        return self.scale is not None and max(height, width) > self.whole_up_to

    def span(self, height: int, width: int) -> int:
        """The length, in the image's pixels, that is scaled to `size`."""
        return self.side if self.is_scene(height, width) else max(height, width)

    def inputs(self, height: int, width: int) -> int:
        """How many inputs of the network an image makes."""
        return len(self.grid(height, width)) if self.is_scene(height, width) else 1

    def view(self, sample: Sample) -> Window:
        """One input's worth of an image: all of it, or the busiest window of a scene."""
        is_scene = self.is_scene(sample.height, sample.width)
        return busiest(sample, self.side) if is_scene else Window(0, 0, sample.width, sample.height)

    def grid(self, height: int, width: int) -> list[Cell]:
        """Row after row. All the windows have one shape, so the last of a row overlaps more."""
        return [
            Cell(Window(left, top, right, bottom), Window(core_left, core_top, core_right, core_bottom))
            for top, bottom, core_top, core_bottom in _spans(height, self.side, self.step)
            for left, right, core_left, core_right in _spans(width, self.side, self.step)
        ]


def _spans(length: int, side: int, step: int) -> list[tuple[int, int, int, int]]:
    side = min(side, length)
    starts = [*range(0, length - side, step), length - side]
    seams = [0, *((first + side + second) // 2 for first, second in pairwise(starts)), length]
    return [(start, start + side, *core) for start, core in zip(starts, pairwise(seams), strict=True)]


def around(x: float, y: float, side: int, height: int, width: int) -> Window:
    """The square that is centred on a point as nearly as an image of this size allows."""
    left, top = (int(np.clip(at - side / 2, 0, max(0, length - side))) for at, length in ((x, width), (y, height)))
    return Window(left, top, min(left + side, width), min(top + side, height))


def busiest(sample: Sample, side: int) -> Window:
    """The square around the object that has most neighbours. It depends on the labels alone, and never on a model."""
    boxes = sample.boxes[~sample.crowd]
    centres = boxes[:, :2] + boxes[:, 2:] / 2

    def neighbours(centre: Floats) -> int:
        return int(np.count_nonzero(np.abs(centres - centre).max(axis=1) < CLOSE_UP / 2))

    x, y = max(
        centres[:: 1 + len(centres) // CANDIDATES], key=neighbours, default=(sample.width / 2, sample.height / 2)
    )
    return around(x, y, side, sample.height, sample.width)


def close_up(sample: Sample) -> Window:
    """What a figure shows of an image: all of it, or its busiest part if the objects would be too small to see."""
    lengths = sample.boxes[~sample.crowd, 2:].max(axis=1)
    side = max(CLOSE_UP, round(CLOSE_UP_OBJECTS * np.median(lengths)) if len(lengths) else 0)
    return busiest(sample, side if max(sample.width, sample.height) > 2 * side else 2 * side)
