"""Windows, Mosaic and MixUp. A crop and a whole image are one thing: a window on a scaled, flipped picture."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from shipbench.datasets.dataset import Floats
from shipbench.inference.inputs import PADDING
from shipbench.studies.recipe import Recipe
from shipbench.training.pictures import Picture
from shipbench.training.scene_plans import MIN_VISIBLE

MIN_SIDE = 1.0  # pixels


class View(NamedTuple):
    """A picture as it is turned and scaled, with its top left corner at zero."""

    picture: Picture
    transform: Floats  # [2, 3], from the picture's coordinates
    extent: list[float]  # width and height
    boxes: Floats  # [N, 4]
    focus: list[float] | None  # the object's box, or the point, that a window is to be placed around


def view_of(picture: Picture, recipe: Recipe, rng: Generator) -> View:
    """Only overhead images have no "up", and take all eight symmetries of the square."""
    height, width = picture.pixels.shape[:2]
    mirror, upend, transpose, zoom, stretch, on_object, which = rng.random(7).tolist()
    scale = recipe.size / max(height, width) * recipe.scale_jitter ** (2 * zoom - 1)
    wider = recipe.aspect_jitter ** (stretch - 0.5)
    across, down, overhead = scale * wider, scale / wider, recipe.flips == "all"
    rows = [
        [-across, 0, across * width] if mirror < 0.5 and recipe.flips != "none" else [across, 0, 0],
        [0, -down, down * height] if upend < 0.5 and overhead else [0, down, 0],
    ]
    order = -1 if transpose < 0.5 and overhead else 1
    transform = np.array(rows[::order], dtype=float)
    boxes = np.sort(picture.boxes.reshape(-1, 2, 2) @ transform[:, :2].T + transform[:, 2], axis=1).reshape(-1, 4)
    focus = None
    if len(boxes) and on_object < recipe.on_object:
        focus = boxes[int(which * len(boxes))].tolist()
    elif recipe.on_clutter:
        focus = 2 * (transform @ [*picture.busy_place(which), 1]).tolist()
    return View(picture, transform, [across * width, down * height][::order], boxes, focus)


def cut(view: View, shape: tuple[int, int], recipe: Recipe, rng: Generator) -> Picture:
    """A window of `shape` (height, width), with the boxes that it shows."""
    sides = shape[::-1]
    *places, gain, gamma = rng.random(4).tolist()
    left, top = (_offset(view, axis, sides[axis], places[axis]) for axis in (0, 1))
    # OpenCV puts whole coordinates at pixel centres, and boxes put them at pixel corners.
    (a, b, x), (c, d, y) = view.transform.tolist()
    matrix = np.array([[a, b, x - left + (a + b - 1) / 2], [c, d, y - top + (c + d - 1) / 2]])
    pixels = cv2.warpAffine(view.picture.pixels, matrix, sides, borderValue=PADDING)
    if recipe.gamma_jitter > 1:
        table = 255 * (np.arange(256) / 255) ** (recipe.gamma_jitter ** (2 * gamma - 1))
        pixels = cv2.LUT(pixels, table.round().astype(np.uint8))
    if recipe.gain_jitter:
        pixels = cv2.convertScaleAbs(pixels, alpha=1 + (2 * gain - 1) * recipe.gain_jitter)

    boxes = np.minimum(np.maximum(view.boxes - (left, top, left, top), 0), sides * 2)
    (widths, heights), whole = (boxes[:, 2:] - boxes[:, :2]).T, (view.boxes[:, 2:] - view.boxes[:, :2]).T
    enough = MIN_VISIBLE * np.minimum(whole[0] * whole[1], sides[0] * sides[1])
    shown = (widths * heights >= enough) & (np.minimum(widths, heights) >= MIN_SIDE)
    return Picture(np.asarray(pixels, np.uint8), boxes[shown], view.picture.labels[shown])


def _offset(view: View, axis: int, side: int, place: float) -> float:
    """Where the picture is the smaller, it lies wholly inside the window; else the window lies inside it."""
    first, last = sorted((view.extent[axis] - side, 0))
    if view.focus is not None:
        around = sorted((view.focus[axis + 2] - side, view.focus[axis]))
        first, last = [min(max(end, first), last) for end in around]
    return first + (last - first) * place


def window(picture: Picture, shape: tuple[int, int], recipe: Recipe, rng: Generator) -> Picture:
    """A random window on a random view of `picture`."""
    return cut(view_of(picture, recipe, rng), shape, recipe, rng)


def joined(tiles: list[tuple[int, int, Picture]], shape: tuple[int, int]) -> Picture:
    """Tiles that cover `shape`, each given with its left and top."""
    pixels = np.empty((*shape, 3), np.uint8)
    for left, top, tile in tiles:
        pixels[top : top + tile.pixels.shape[0], left : left + tile.pixels.shape[1]] = tile.pixels
    boxes = np.concatenate([tile.boxes + np.array([left, top, left, top]) for left, top, tile in tiles])
    return Picture(pixels, boxes, np.concatenate([tile.labels for *_, tile in tiles]))


def mosaic(pictures: list[Picture], shape: tuple[int, int], recipe: Recipe, rng: Generator) -> Picture:
    """Windows on four pictures, which meet at a random point."""
    height, width = shape
    y, x = (int(side * rng.uniform(0.3, 0.7)) for side in shape)
    quarters = (0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)
    tiles = [
        (left, top, window(picture, (bottom - top, right - left), recipe, rng))
        for picture, (left, top, right, bottom) in zip(pictures, quarters, strict=True)
    ]
    return joined(tiles, shape)


def mixup(first: Picture, second: Picture) -> Picture:
    """An even blend of two pictures of one shape, with the objects of both."""
    pixels = np.asarray(cv2.addWeighted(first.pixels, 0.5, second.pixels, 0.5, 0), np.uint8)
    return Picture(pixels, np.concatenate([first.boxes, second.boxes]), np.concatenate([first.labels, second.labels]))


CONTEXT = 1.25  # a tile's side over its object's, at least
GROWTH = 0.4  # a tile is up to this share longer, so that its edges do not give the box away
TRIES = 3


class Collage:
    """The images of one batch. An object that is too large for the space left waits for the next image."""

    def __init__(self, pick: Callable[[], Picture], tile: int, recipe: Recipe, rng: Generator) -> None:
        self.pick, self.tile, self.recipe, self.rng = pick, tile, recipe, rng
        self.waiting: list[View] = []

    def image(self, lead: Picture, side: int) -> Picture:
        self.waiting.append(view_of(lead, self.recipe, self.rng))
        tiles, free = [], [((0, 0), (side, side))]
        while free:
            corner, room = free.pop()
            view = self._fitting(room, side)
            (left, width, x, spare_x), (top, height, y, spare_y) = map(self._part, corner, room, _needs(view))
            tiles.append((left, top, cut(view, (height, width), self.recipe, self.rng)))
            # Two rectangles are left, and the one along the longer spare side takes the corner.
            wide = spare_x > spare_y
            beside = ((x, corner[1] if wide else top), (spare_x, room[1] if wide else height))
            below = ((left if wide else corner[0], y), (width if wide else room[0], spare_y))
            free += [space for space in (beside, below) if min(space[1]) > 0]
        return joined(tiles, (side, side))

    def _fitting(self, room: tuple[int, int], side: int) -> View:
        """An object that no image could hold is cut. If none fits, the tile is a window that falls anywhere."""

        def fits(view: View) -> bool:
            return all(min(need, side) <= space for need, space in zip(_needs(view), room, strict=True))

        for index, view in enumerate(self.waiting):
            if fits(view):
                return self.waiting.pop(index)
        for _ in range(TRIES):
            view = view_of(self.pick(), self.recipe, self.rng)
            if fits(view):
                return view
            self.waiting.append(view)
        return view._replace(focus=None)

    def _part(self, start: int, room: int, need: float) -> tuple[int, int, int, int]:
        """Along one axis: the start and length of a tile at either end of the room, and those of what is spare."""
        grow, end = self.rng.random(2).tolist()
        length = round(max(need * CONTEXT, self.tile) * (1 + grow * GROWTH))
        spare = room - length if room - length >= 0.75 * self.tile else 0
        length = room - spare
        return (start, length, start + length, spare) if end < 0.5 else (start + spare, length, start, spare)


def _needs(view: View) -> tuple[float, float]:
    left, top, right, bottom = view.focus or (0, 0, 0, 0)
    return right - left, bottom - top
