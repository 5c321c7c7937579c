"""Which windows of the scenes are trained on. They are windows of the grid that a prediction uses."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from shipbench.datasets.dataset import Floats, Ints, Sample, corners
from shipbench.datasets.windows import Framing, Window

MIN_VISIBLE = 0.25  # of a cut object's area, or of the window's if the object is the larger
BACKGROUNDS = 0.5  # windows without an object, for each that has one
CANDIDATES = 8  # windows that are looked at, for each background


class Plan(NamedTuple):
    """The windows of one scene, each list in the grid's order."""

    occupied: list[Window]
    candidates: list[Window]  # without an object
    backgrounds: int  # how many of those to take

    @property
    def pictures(self) -> int:
        return len(self.occupied) + self.backgrounds


def objects_in(sample: Sample, window: Window) -> tuple[Floats, Ints]:
    """The corners, in the window's pixels, and the labels of the objects that it shows enough of."""
    boxes = corners(sample.boxes).clip(window[:2] * 2, window[2:] * 2) - window[:2] * 2
    enough = MIN_VISIBLE * np.minimum(sample.boxes[:, 2:].prod(axis=1), math.prod(window.shape))
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    shown = (areas >= enough) & (areas > 0) & ~sample.crowd
    return boxes[shown], sample.labels[shown]


def plans(samples: Sequence[Sample], framing: Framing) -> dict[int, Plan]:
    """By index, for the samples that are scenes. It depends on the labels alone, so no image is read."""
    grids = {
        index: _divided(sample, [cell.window for cell in framing.grid(sample.height, sample.width)])
        for index, sample in enumerate(samples)
        if framing.is_scene(sample.height, sample.width)
    }
    pictures = len(samples) - len(grids) + sum(len(occupied) for occupied, _ in grids.values())
    share = min(1, BACKGROUNDS * max(1, pictures) / max(1, sum(len(empty) for _, empty in grids.values())))
    found = {}
    for index, (occupied, empty) in grids.items():
        backgrounds = math.ceil(share * len(empty))
        chosen = np.random.default_rng(index).permutation(len(empty))[: CANDIDATES * backgrounds]
        found[index] = Plan(occupied, [empty[place] for place in np.sort(chosen)], backgrounds)
    return found


def _divided(sample: Sample, windows: list[Window]) -> tuple[list[Window], list[Window]]:
    """The windows that an object's box reaches into, and the others."""
    frames = np.array(windows).reshape(-1, sum(window.top == 0 for window in windows), 4)  # [rows, columns, 4]
    (lefts, rights), (tops, bottoms) = frames[0, :, ::2].T, frames[:, 0, 1::2].T
    reached = np.zeros(frames.shape[:2], bool)
    for left, top, right, bottom in corners(sample.boxes):
        rows = slice(bottoms.searchsorted(top, "right"), tops.searchsorted(bottom))
        reached[rows, rights.searchsorted(left, "right") : lefts.searchsorted(right)] = True
    return list(compress(windows, reached.flat)), list(compress(windows, ~reached.ravel()))
