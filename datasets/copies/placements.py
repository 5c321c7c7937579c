"""Where one image lies on another.

A placement is a [..., 2, 3] affine map from the first image's points to the second's. In both, x and y run from 0 to 1,
so it holds at any resolution.
"""

from typing import NamedTuple

import numpy as np

from shipbench.datasets.dataset import Floats

IDENTITY = np.eye(2, 3)
WHOLE = 0.9  # two images that each show this much of the other are one view


class Match(NamedTuple):
    """A placement that the pixels bear out."""

    placement: Floats
    error: float = 1.0  # pixels; infinite where it holds only in part, as in a collage or a view that has changed


def move(placement: Floats, points: Floats) -> Floats:
    """[..., 2, 3], [..., N, 2] -> [..., N, 2]."""
    return np.asarray(points @ placement[..., :2].swapaxes(-1, -2) + placement[..., None, :, 2])


def chain(first: Floats, then: Floats) -> Floats:
    both = then[..., :2] @ first
    both[..., 2] += then[..., 2]
    return np.asarray(both)


def invert(placement: Floats) -> Floats:
    a, b, x, c, d, y = placement.reshape(*placement.shape[:-2], 6).T
    back = np.array([d, -b, b * y - d * x, -c, a, c * x - a * y]) / (a * d - b * c)
    return np.asarray(back.T.reshape(placement.shape))


def common(placement: Floats) -> tuple[Floats, Floats]:
    """The [..., 2] first and last corner of what the second image shows of the first. A slight tilt is averaged out."""
    back = invert(placement)
    centre, half = back @ (0.5, 0.5, 1), np.maximum(np.abs(back[..., 0]), np.abs(back[..., 1])) / 2
    return np.minimum(np.maximum(centre - half, 0), 1), np.minimum(np.maximum(centre + half, 0), 1)


def shares(placement: Floats) -> tuple[Floats, Floats]:
    """How much of the first image, and of the second, is common to both."""
    start, end = common(placement)
    ours = (end - start).prod(axis=-1)
    return ours, np.minimum(ours * np.abs(np.linalg.det(placement[..., :2])), 1)
