"""LabelMe and X-AnyLabeling: a JSON file of shapes for each image."""

import math
from collections.abc import Sequence
from pathlib import Path

import msgspec

from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import peek, read_json
from shipbench.datasets.formats.draft import side
from shipbench.datasets.formats.layout import NOT_CLASSES, read_paired
from shipbench.datasets.formats.shapes import Annotation, Point, Shape, annotation, ellipse

BOXES = ("rectangle", "rotation", "oriented_rectangle", "quadrilateral")  # each is given by its corners
PIECES = ("polygon", "mask")  # a mask's points are its box's corners


class Drawn(msgspec.Struct):
    label: str | int
    points: list[Point]
    shape_type: str | None = None  # early versions drew polygons only
    group_id: int | str | None = None
    difficult: bool | None = False


class File(msgspec.Struct, rename="camel"):
    shapes: list[Drawn]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def is_labelme(path: Path) -> bool:
    start = peek(path)
    return b'"shapes"' in start or b'"imagePath"' in start or b'"imageData"' in start


def read_labelme(root: Path, files: Sequence[Path], labels: Sequence[Path]) -> Dataset:
    return read_paired(root, files, labels, "labelme1", read_annotation)


def read_annotation(path: Path) -> Annotation:
    content = read_json(path, File, "a LabelMe file, whose shapes have a label and points")
    shapes, left_out = [], []
    for number, drawn in enumerate(content.shapes):
        name, kind, place = str(drawn.label), (drawn.shape_type or "polygon").strip().lower(), f"shapes[{number}]"
        if not name.strip():
            raise InputError(f"{path}: {place} has no label. Add its class.")
        if name in NOT_CLASSES:
            left_out.append(name)
        elif kind == "circle" and len(drawn.points) == 2:
            radius = math.dist(*drawn.points)
            shapes.append(Shape(name, place, ellipse(*drawn.points[0], radius, radius), bool(drawn.difficult)))
        elif kind in BOXES or kind in PIECES:
            group = drawn.group_id if kind in PIECES else None
            shapes.append(Shape(name, place, drawn.points, bool(drawn.difficult), group))
        else:
            left_out.append(kind)
    size = side(content.image_width), side(content.image_height)
    return annotation(shapes, left_out, content.image_path or "", size if any(size) else None)
