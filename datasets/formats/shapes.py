"""Rotated boxes, polygons and ellipses, and the upright boxes that enclose them."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, width, height

# class name, place in its file, then left, top, width, height, area, crowd, difficult
Object = tuple[str, str, float, float, float, float, float | None, bool, bool]


class Annotation(NamedTuple):
    """What a label file says of one image."""

    filename: str
    size: tuple[int, int] | None
    objects: list[Object]
    enclosed: int  # how many of the objects were drawn as something other than an upright box
    left_out: list[str]  # the kind of each shape that gives no object


class Shape(NamedTuple):
    """One shape as a labelling tool draws it."""

    name: str
    place: str
    outline: Sequence[Point]
    difficult: bool = False
    group: int | str | None = None  # shapes of one class and group are the pieces of one object


def annotation(
    shapes: Iterable[Shape], left_out: Iterable[str] = (), filename: str = "", size: tuple[int, int] | None = None
) -> Annotation:
    pieces: dict[object, list[Shape]] = {}
    for number, shape in enumerate(shapes):
        pieces.setdefault(number if shape.group is None else (shape.name, shape.group), []).append(shape)
    objects: list[Object] = []
    enclosed = 0
    for first, *rest in pieces.values():
        outline = [point for shape in (first, *rest) for point in shape.outline]
        objects.append((first.name, first.place, *enclosing(outline), None, False, first.difficult))
        enclosed += not is_upright(outline)
    return Annotation(filename, size, objects, enclosed, list(left_out))


def enclosing(outline: Sequence[Point]) -> Box:
    """NaN where the outline is empty or not finite."""
    xs, ys = [x for x, _ in outline], [y for _, y in outline]
    if not outline or not math.isfinite(sum(xs) + sum(ys)):
        return math.nan, math.nan, math.nan, math.nan
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def is_upright(outline: Sequence[Point]) -> bool:
    """Whether an outline is its own enclosing box: two opposite corners of it, or all four."""
    return len(outline) != 3 and len({x for x, _ in outline}) <= 2 and len({y for _, y in outline}) <= 2


def points(values: Sequence[float]) -> list[Point]:
    """From x, y, x, y, ..."""
    return list(zip(values[::2], values[1::2], strict=True))


def rectangle(box: Box, radians: float, pivot: Point | None = None) -> list[Point]:
    """A box's corners after a clockwise turn, as seen on screen, about `pivot` or else its centre."""
    left, top, width, height = box
    corners = [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]
    if not radians:
        return corners
    cos, sin = _turn(radians)
    x0, y0 = pivot or (left + width / 2, top + height / 2)
    turned = [(x0 + (x - x0) * cos - (y - y0) * sin, y0 + (x - x0) * sin + (y - y0) * cos) for x, y in corners]
    return [(round(x, 9), round(y, 9)) for x, y in turned]  # so that a quarter turn is exact


def ellipse(x: float, y: float, radius_x: float, radius_y: float, radians: float = 0) -> list[Point]:
    """Four points that reach as far as a turned ellipse does."""
    cos, sin = _turn(radians)
    across, down = math.hypot(radius_x * cos, radius_y * sin), math.hypot(radius_x * sin, radius_y * cos)
    return [(x - across, y), (x, y - down), (x + across, y), (x, y + down)]


def _turn(radians: float) -> tuple[float, float]:
    return (math.cos(radians), math.sin(radians)) if math.isfinite(radians) else (math.nan, math.nan)
