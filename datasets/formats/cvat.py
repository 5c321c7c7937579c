"""CVAT's own export, "CVAT for images": one XML file for a task or a project."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shipbench.datasets import limits
from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import peek, read_xml
from shipbench.datasets.formats.draft import Draft, Item, side
from shipbench.datasets.formats.layout import arrange_listed, listed_key
from shipbench.datasets.formats.shapes import Annotation, Point, Shape, annotation, ellipse, points, rectangle

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

AREAS = ("box", "polygon", "ellipse", "mask")
BOXED = ("any", "rectangle", "bbox", *AREAS)  # the types of label that can give a box


def is_cvat(path: Path) -> bool:
    """By its name too, so that a damaged export gives its error and is not passed over."""
    return path.name == "annotations.xml" or bool(re.search(rb"<annotations[\s>]", peek(path).replace(b"\0", b"")))


def read_cvat(root: Path, exports: Sequence[Path], files: Sequence[Path]) -> Dataset:
    draft, items = Draft(root), []
    for path in exports:
        content = read_xml(path, limits.LIST_BYTES)
        if content.tag != "annotations":
            raise InputError(f"{path}: not CVAT's annotations.xml. For VOC labels, give the dataset's folder.")
        if content.find("track") is not None:
            raise InputError(f'{path}: holds the tracks of "CVAT for video". Export as "CVAT for images".')
        draft.classes += [
            name
            for label in content.iterfind("meta/*/labels/label")
            if label.findtext("type", "any") in BOXED and (name := label.findtext("name"))
        ]
        for image in content.iterfind("image"):
            if not (name := image.get("name")):
                raise InputError(f"{path}:{image.sourceline}: the image has no name. Add its file's name.")
            items.append(Item(listed_key(root, path, f"{image.get('subset', '')}/{name}"), None, path))
            items[-1].take(_annotation(image, path))
    arrange_listed(draft, items, files)
    return draft.finish()


def _annotation(image: "Element", path: Path) -> Annotation:
    shapes, left_out = [], []
    for element in image:
        if element.tag in AREAS:
            place = f"{path}:{element.sourceline}"
            if not (name := element.get("label", "")).strip():
                raise InputError(f"{place}: the {element.tag} has no label. Add its class.")
            difficult = element.findtext("attribute[@name='difficult']", "").strip().lower() in ("true", "1")
            group = element.get("group_id", "0") if element.tag in ("polygon", "mask") else "0"
            outline = _outline(element, place)
            shapes.append(
                Shape(name, f"line {element.sourceline}", outline, difficult, None if group == "0" else group)
            )
        elif element.tag != "tag":  # a tag describes the whole image
            left_out.append(str(element.tag))
    return annotation(shapes, left_out, size=(side(image.get("width")), side(image.get("height"))))


def _outline(shape: "Element", place: str) -> list[Point]:
    """A box or an ellipse is given unturned, with the degrees by which it turns about its centre."""

    def numbers(*names: str) -> list[float]:
        try:
            return [float(shape.get(name, "")) for name in names]
        except ValueError:
            found = " ".join(f'{name}="{shape.get(name, "")[:30]}"' for name in names)
            raise InputError(f"{place}: the {shape.tag} has {found}. Write numbers, such as 12.5.") from None

    if shape.tag == "polygon":
        try:
            return points([float(text) for text in re.split("[,;]", shape.get("points", "").strip("; "))])
        except ValueError:
            raise InputError(f'{place}: the polygon\'s points cannot be read. Write "x,y;x,y;x,y".') from None
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return rectangle((left, top, width, height), 0)
    radians = math.radians(numbers("rotation")[0]) if shape.get("rotation") else 0
    if shape.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        return ellipse(x, y, radius_x, radius_y, radians)
    left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
    return rectangle((left, top, right - left, bottom - top), radians)
