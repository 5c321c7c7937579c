"""PASCAL VOC: an XML file for each image."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from shipbench.datasets import cache, limits
from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import is_image, read_bytes, stem_of
from shipbench.datasets.formats.draft import Draft, Object
from shipbench.datasets.formats.layout import arrange, is_list, pair, read_classes

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

FLAGS = {"": False, "0": False, "false": False, "no": False, "unspecified": False, "1": True, "true": True, "yes": True}


class Annotation(NamedTuple):
    """One XML file."""

    filename: str
    size: tuple[int, int]
    objects: list[Object]


def read_voc(root: Path, files: Sequence[Path]) -> Dataset:
    images = [file for file in files if is_image(file)]
    stems = {image.stem for image in images}
    draft = Draft(root, classes=read_classes(files)[0])
    items = pair(root, images, [file for file in files if file.suffix.lower() == ".xml"])
    arrange(draft, items, [file for file in files if file.suffix.lower() == ".txt" and is_list(file, stems)])
    labelled = [(item, item.label_file) for item in draft.items if item.label_file]
    annotations = cache.per_file("voc1", [file for _, file in labelled], read_annotation, Annotation)
    for (item, file), annotation in zip(labelled, annotations, strict=True):
        item.size, item.objects = annotation.size, annotation.objects
        if annotation.filename and stem_of(annotation.filename) != stem_of(item.key):
            draft.note("other file name", file, f"names {annotation.filename!r}; it is paired by its own stem")
    draft.measure()
    return draft.finish()


def read_annotation(path: Path) -> Annotation:
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    content = read_bytes(path, limits.LABEL_BYTES)
    no_entities = f"{path}: declares XML entities, and the limit is none. Remove its DOCTYPE."
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if b"<!ENTITY" in content:
            raise InputError(no_entities) from error
        raise InputError(f"{path}:{error.lineno}: {error.msg}. Correct the XML, or declare its encoding.") from error
    declared = root.getroottree().docinfo.internalDTD
    if declared is not None and declared.entities():  # type: ignore[union-attr]
        raise InputError(no_entities)
    if _tag(root) != "annotation":
        raise InputError(f"{path}: starts with <{_tag(root)}>, where VOC has <annotation>. Convert it or move it away.")
    fields = _children(root)
    size = _children(fields["size"]) if "size" in fields else {}
    inner = [*root, *fields["objects"]] if "objects" in fields else root
    objects = [_object(element, path) for element in inner if _tag(element) == "object"]
    return Annotation(_text(fields.get("filename")), (_side(size.get("width")), _side(size.get("height"))), objects)


def _object(element: "Element", path: Path) -> Object:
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
    left, top, right, bottom = _box(fields, place)
    return name, f"line {element.sourceline}", left, top, right - left, bottom - top, None, False, difficult


def _box(fields: dict[str, "Element"], place: str) -> Sequence[float]:
    """Left, top, right, bottom: the plain box, or else what encloses a rotated box or a polygon."""
    if "bndbox" in fields and "xmin" in (plain := _children(fields["bndbox"])):
        return _numbers(plain, ("xmin", "ymin", "xmax", "ymax"), place)
    for kind in ("rotated_bndbox", "robndbox", "polygon", "segm", "points", "bndbox"):
        if kind in fields and (values := _outline(fields[kind], place)):
            if len(values) % 2 or len(values) < 4:
                raise InputError(f"{place}: <{kind}> has {len(values)} coordinates. Give x and y for each corner.")
            xs, ys = values[::2], values[1::2]
            return [math.nan] * 4 if math.isnan(sum(values)) else (min(xs), min(ys), max(xs), max(ys))
    raise InputError(f"{place}: the object has no box. Add a <bndbox> with xmin, ymin, xmax and ymax.")


def _outline(shape: "Element", place: str) -> list[float]:
    """x, y, x, y, ... of a shape's corners."""
    fields = _children(shape)
    if "x1" in fields:
        return _numbers(fields, [axis + tag[1:] for tag in fields if tag[0] == "x" for axis in "xy"], place)
    if "angle" in fields:  # roLabelImg, in radians
        x, y, width, height, angle = _numbers(fields, ("cx", "cy", "w", "h", "angle"), place)
        cos, sin = (abs(math.cos(angle)), abs(math.sin(angle))) if math.isfinite(angle) else (math.nan, math.nan)
        across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
        return [x - across, y - down, x + across, y + down]
    values = []
    for point in shape:
        if _tag(point) == "point":
            values += [_number(text, "point", place) for text in _text(point).split(",")]
        elif _tag(point) == "pt":
            values += _numbers(_children(point), "xy", place)
    return values


def _numbers(fields: dict[str, "Element"], tags: Iterable[str], place: str) -> list[float]:
    return [_number(_text(fields.get(tag)), tag, place) for tag in tags]


def _number(text: str, tag: str, place: str) -> float:
    try:
        return float(text)
    except ValueError:
        found = repr(text[:50]) if text else "missing"
        raise InputError(f"{place}: the object's <{tag}> is {found}. Write a number, such as 12.5.") from None


def _side(element: "Element | None") -> int:
    """0 where it is not a usable number, since the image's own size replaces it."""
    try:
        return min(max(int(float(_text(element))), 0), limits.PIXELS)
    except (ValueError, OverflowError):
        return 0


def _tag(element: "Element") -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _children(element: "Element") -> dict[str, "Element"]:
    return {_tag(child): child for child in element}


def _text(element: "Element | None") -> str:
    return "" if element is None else (element.text or "").strip()
