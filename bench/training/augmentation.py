"""Windows, Mosaic and MixUp. A crop and a whole image are one thing: a window on a scaled, flipped picture."""

import cv2
import numpy as np
from numpy.random import Generator

from shipbench.inference.scaling import PADDING
from shipbench.studies.recipe import Recipe
from shipbench.training.pictures import Picture

MIN_VISIBLE = 0.25  # of a cut object's area, or of the window's if the object is the larger
MIN_SIDE = 1.0  # pixels


def window(picture: Picture, shape: tuple[int, int], recipe: Recipe, rng: Generator) -> Picture:
    """A random view of `picture`, of `shape` (height, width), with the boxes that it shows."""
    source = np.array(picture.pixels.shape[1::-1], dtype=float)
    view = np.array(shape[::-1], dtype=float)
    linear = _turn(recipe, rng) * recipe.size / source.max() * recipe.scale_jitter ** rng.uniform(-1, 1)
    far_corner = linear @ source
    extent = np.abs(far_corner)
    origin = np.maximum(-far_corner, 0)
    points = picture.boxes.reshape(-1, 2, 2) @ linear.T + origin
    low, high = points.min(axis=1), points.max(axis=1)

    # Along an axis where the picture is the smaller, it lies wholly inside the window; else the window inside it.
    first, last = np.minimum(extent - view, 0), np.maximum(extent - view, 0)
    if len(low) and rng.random() < recipe.on_object:
        chosen = rng.integers(len(low))
        first, last = np.clip(np.sort([high[chosen] - view, low[chosen]], axis=0), first, last)
    offset = first + (last - first) * rng.random(2)

    # OpenCV puts whole coordinates at pixel centres, and boxes put them at pixel corners.
    shift = origin - offset + linear.sum(axis=1) / 2 - 0.5
    pixels = cv2.warpAffine(picture.pixels, np.column_stack([linear, shift]), shape[::-1], borderValue=PADDING)
    if recipe.gain_jitter:
        pixels = cv2.convertScaleAbs(pixels, alpha=1 + rng.uniform(-1, 1) * recipe.gain_jitter)

    near, far = np.clip(low - offset, 0, view), np.clip(high - offset, 0, view)
    whole = np.minimum((high - low).prod(axis=1), view.prod())
    shown = ((far - near).prod(axis=1) >= MIN_VISIBLE * whole) & ((far - near).min(axis=1) >= MIN_SIDE)
    return Picture(np.asarray(pixels, np.uint8), np.hstack([near, far])[shown], picture.labels[shown])


def _turn(recipe: Recipe, rng: Generator) -> np.ndarray:
    """A random symmetry of the square, as a 2x2 matrix. Only overhead images have no "up"."""
    mirror, upend, transpose = rng.random(3) < 0.5
    overhead = recipe.flips == "all"
    matrix = np.diag([-1.0 if mirror and recipe.flips != "none" else 1.0, -1.0 if upend and overhead else 1.0])
    return matrix[::-1] if transpose and overhead else matrix


def mosaic(pictures: list[Picture], shape: tuple[int, int], recipe: Recipe, rng: Generator) -> Picture:
    """Windows on four pictures, which meet at a random point."""
    height, width = shape
    y, x = (int(side * rng.uniform(0.3, 0.7)) for side in shape)
    pixels = np.empty((height, width, 3), np.uint8)
    boxes, labels = [], []
    quarters = (0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)
    for picture, (left, top, right, bottom) in zip(pictures, quarters, strict=True):
        part = window(picture, (bottom - top, right - left), recipe, rng)
        pixels[top:bottom, left:right] = part.pixels
        boxes.append(part.boxes + np.array([left, top, left, top]))
        labels.append(part.labels)
    return Picture(pixels, np.concatenate(boxes), np.concatenate(labels))


def mixup(first: Picture, second: Picture) -> Picture:
    """An even blend of two pictures of one shape, with the objects of both."""
    pixels = np.asarray(cv2.addWeighted(first.pixels, 0.5, second.pixels, 0.5, 0), np.uint8)
    return Picture(pixels, np.concatenate([first.boxes, second.boxes]), np.concatenate([first.labels, second.labels]))
