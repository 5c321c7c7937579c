"""PASCAL VOC: an XML file for each image."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shipbench.datasets import limits
from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import read_xml
from shipbench.datasets.formats.draft import side
from shipbench.datasets.formats.layout import read_paired
from shipbench.datasets.formats.shapes import Annotation, Box, Object, Point, enclosing, is_upright, points, rectangle

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

FLAGS = {"": False, "0": False, "false": False, "no": False, "unspecified": False, "1": True, "true": True, "yes": True}


def read_voc(root: Path, files: Sequence[Path]) -> Dataset:
    return read_paired(root, files, [file for file in files if file.suffix.lower() == ".xml"], "voc2", read_annotation)


def read_annotation(path: Path) -> Annotation:
    root = read_xml(path, limits.LABEL_BYTES)
    if _tag(root) != "annotation":
        raise InputError(f"{path}: starts with <{_tag(root)}>, where VOC has <annotation>. Convert it or move it away.")
    fields = _children(root)
    size = _children(fields["size"]) if "size" in fields else {}
    inner = [*root, *fields["objects"]] if "objects" in fields else root
    long_edge = "polarization" in fields  # RSDD-SAR's files have it, and roLabelImg's do not
    found = [_object(element, path, long_edge) for element in inner if _tag(element) == "object"]
    stated = side(_text(size.get("width"))), side(_text(size.get("height")))
    enclosed = sum(is_enclosed for _, is_enclosed in found)
    return Annotation(_text(fields.get("filename")), stated, [row for row, _ in found], enclosed, [])


def _object(element: "Element", path: Path, long_edge: bool) -> tuple[Object, bool]:
    """An object, and whether its box encloses another shape."""
    fields = _children(element)  # its own children only: a <part> has a name and a box too
    place = f"{path}:{element.sourceline}"
    if len(fields) < len(element) and sum(_tag(child) in ("name", "bndbox") for child in element) > 2:
        raise InputError(f"{place}: the object has two names or two boxes. Give each box an <object> of its own.")
    name = fields["name"].text if "name" in fields else None
    if not name or not name.strip():
        raise InputError(f"{place}: the object has no <name>. Add its class.")
    difficult = FLAGS.get(_text(fields.get("difficult")).lower())
    if difficult is None:
        raise InputError(f"{place}: <difficult> is {_text(fields['difficult'])!r}. Write 0 or 1.")
    box, is_enclosed = _box(fields, place, long_edge)
    return (name, f"line {element.sourceline}", *box, None, False, difficult), is_enclosed


def _box(fields: dict[str, "Element"], place: str, long_edge: bool) -> tuple[Box, bool]:
    """The plain box, or else what encloses a rotated box or a polygon."""
    if "bndbox" in fields and "xmin" in (plain := _children(fields["bndbox"])):
        left, top, right, bottom = _numbers(plain, ("xmin", "ymin", "xmax", "ymax"), place)
        box = left, top, right - left, bottom - top
        degrees = _rotation(fields["attributes"], place) if "attributes" in fields else 0
        return (enclosing(rectangle(box, math.radians(degrees))), True) if degrees else (box, False)
    for kind in ("rotated_bndbox", "robndbox", "polygon", "segm", "points", "bndbox"):
        if kind in fields and (outline := _outline(fields[kind], place, long_edge)):
            return enclosing(outline), kind in ("rotated_bndbox", "robndbox") or not is_upright(outline)
    raise InputError(f"{place}: the object has no box. Add a <bndbox> with xmin, ymin, xmax and ymax.")


def _rotation(attributes: "Element", place: str) -> float:
    """CVAT writes a rotated box unturned, with its degrees among the attributes."""
    for fields in map(_children, attributes):
        if _text(fields.get("name")) == "rotation":
            return _number(_text(fields.get("value")), "rotation", place)
    return 0


def _outline(shape: "Element", place: str, long_edge: bool) -> list[Point]:
    """A shape's corners. An <angle> is in radians, and is that of <w> or, with `long_edge`, of the longer side."""
    fields = _children(shape)
    if "x1" in fields:
        return points(_numbers(fields, [axis + tag[1:] for tag in fields if tag[0] == "x" for axis in "xy"], place))
    if "angle" in fields:
        x, y, width, height, angle = _numbers(fields, ("cx", "cy", "w", "h", "angle"), place)
        if abs(angle) > 2 * math.pi + 0.01:
            raise InputError(f"{place}: the <angle> {angle:g} is more than a turn. Write it in radians, not degrees.")
        if long_edge and height > width:
            width, height = height, width
        return rectangle((x - width / 2, y - height / 2, width, height), angle)
    values = []
    for point in shape:
        if _tag(point) == "point":
            values += [_number(text, "point", place) for text in _text(point).split(",")]
        elif _tag(point) == "pt":
            values += _numbers(_children(point), "xy", place)
    if len(values) % 2 or len(values) == 2:
        raise InputError(f"{place}: <{_tag(shape)}> has {len(values)} coordinates. Give x and y for each corner.")
    return points(values)


def _numbers(fields: dict[str, "Element"], tags: Iterable[str], place: str) -> list[float]:
    return [_number(_text(fields.get(tag)), tag, place) for tag in tags]


def _number(text: str, tag: str, place: str) -> float:
    try:
        return float(text)
    except ValueError:
        found = repr(text[:50]) if text else "missing"
        raise InputError(f"{place}: the object's <{tag}> is {found}. Write a number, such as 12.5.") from None


def _tag(element: "Element") -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _children(element: "Element") -> dict[str, "Element"]:
    return {_tag(child): child for child in element}


def _text(element: "Element | None") -> str:
    return "" if element is None else (element.text or "").strip()
