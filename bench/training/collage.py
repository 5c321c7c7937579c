"""A Mosaic whose tiles are cut to their objects' sizes: many small objects to an image, and large ones whole."""

from collections.abc import Callable

from numpy.random import Generator

from shipbench.studies.recipe import Recipe
from shipbench.training.augmentation import View, cut, joined, view_of
from shipbench.training.pictures import Picture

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
