"""The files in which tools write detections: COCO results, whole COCO files and folders of text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np

from shipbench.datasets import limits
from shipbench.datasets.dataset import Floats, Sample
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import composed, read_json, read_lines, split_row, stem_of, walk
from shipbench.datasets.formats.coco import Category, Id, Image, plain_id
from shipbench.datasets.formats.layout import key_of
from shipbench.datasets.formats.shapes import enclosing, points, rectangle
from shipbench.datasets.formats.yolo import label_files, read_row
from shipbench.datasets.joining import Key

EXPECTED = "COCO results: a list of objects with image_id, category_id, bbox and score"
ROW = "`class x y width height score`"


class Result(msgspec.Struct, gc=False, omit_defaults=True):
    """One entry of a COCO results file."""

    image_id: Id | None = None
    category_id: Id | None = None
    bbox: tuple[float | None, float | None, float | None, float | None] = (None, None, None, None)
    score: float | None = None
    file_name: str | None = None
    category_name: str | None = None
    # Ultralytics writes an oriented box as these two: its corners; its centre, size and radians.
    poly: tuple[float, float, float, float, float, float, float, float] | None = None
    rbox: tuple[float, float, float, float, float] | None = None


class Results(msgspec.Struct):
    """A whole COCO file whose annotations are detections."""

    annotations: list[Result]
    images: list[Image] = []
    categories: list[Category] = []


@dataclass(frozen=True)
class Rows:
    """M detections as their file has them."""

    images: Sequence[Key]
    classes: Sequence[Key]
    numbers: Floats  # [M, 5]: a box, then a score, if the file is as it should be
    images_named: bool = False  # the keys are file names, never ids
    places: Sequence[str] | None = None  # file and line, for rows of text
    enclosed: int = 0  # rotated boxes and polygons, which their enclosing boxes stand for


def read_rows(path: Path, images: Iterable[Sample]) -> Rows:
    """A text file that is named after one of `images` holds detections, even if its name is like a split list's."""
    if path.is_dir():
        return _read_texts(path, {image.path.stem if image.path else stem_of(image.name) for image in images})
    if path.suffix.lower() in (".pkl", ".pickle"):
        raise InputError(
            f"{path}: a Python pickle, as MMDetection's `--out` writes, and loading one can run code. Give the "
            ".bbox.json that its test writes with `--cfg-options test_evaluator.outfile_prefix=results`."
        )
    return _read_json(path)


def _read_json(path: Path) -> Rows:
    content = read_json(path, list[Result] | Results, EXPECTED)  # type: ignore[arg-type]
    results: list[Result] = content if isinstance(content, list) else content.annotations
    images: list[Key] = [row.image_id for row in results]
    by_name = {name: (name,) for name in set(map(attrgetter("category_name"), results)) - {None}}
    classes: list[Key] = [by_name.get(row.category_name, row.category_id) for row in results]
    named = bool(results) and all(map(attrgetter("file_name"), results))
    if named:
        images = [row.file_name for row in results]
    if isinstance(content, Results):
        if not named and content.images and all(image.file_name for image in content.images):
            files = {plain_id(image.id): image.shipbench_name or image.file_name for image in content.images}
            images, named = _translated(images, files), True
        names = {plain_id(kind.id): (str(kind.name),) for kind in content.categories if kind.name is not None}
        classes = _translated(classes, names)
    boxes = np.fromiter(chain.from_iterable(map(attrgetter("bbox"), results)), np.float64, 4 * len(results))
    scores = np.fromiter(map(attrgetter("score"), results), np.float64, len(results))
    numbers, enclosed = np.column_stack([boxes.reshape(-1, 4), scores]), 0
    for number in np.flatnonzero(np.isnan(numbers[:, 0])).tolist():
        if outline := _outline(results[number]):
            numbers[number, :4], enclosed = enclosing(outline), enclosed + 1
    return Rows(images, classes, numbers, named, enclosed=enclosed)


def _outline(result: Result) -> list[tuple[float, float]]:
    if result.poly or not result.rbox:
        return points(result.poly or ())
    x, y, width, height, radians = result.rbox
    return rectangle((x - width / 2, y - height / 2, width, height), radians)


def _translated(keys: Sequence[Key], names: Mapping[Id, Key]) -> list[Key]:
    """The keys, with each id that the file itself names replaced by that name."""
    table = {key: names.get(plain_id(key), key) if isinstance(key, Id) else key for key in set(keys)}
    return list(map(table.__getitem__, keys))


def _read_texts(folder: Path, stems: set[str]) -> Rows:
    """A file for each image, as Ultralytics writes them with `save_txt` and `save_conf`."""
    found = walk(folder)
    files = label_files(found, stems)
    if not files and any(file.suffix.lower() != ".txt" for file in found):
        raise InputError(f"{folder}: holds no YOLO .txt files. Give a folder of them, or a COCO results file.")
    images: list[Key] = []
    classes: list[Key] = []
    numbers, places, enclosed = [], [], 0
    for file in files:
        name = composed(key_of(file, folder).rpartition(".")[0])
        for line, text in read_lines(file, limits.LABEL_BYTES):
            places.append(f"{file}:{line}")
            label, values = _row(text, places[-1])
            if len(values) > 5:
                left, top, width, height = enclosing(points(values[:-1]))
                values, enclosed = [left + width / 2, top + height / 2, width, height, values[-1]], enclosed + 1
            images.append(name)
            classes.append(label)
            numbers.append(values)
    return Rows(images, classes, np.array(numbers, np.float64).reshape(-1, 5), True, places, enclosed)


def _row(text: str, place: str) -> tuple[Key, list[float]]:
    """The class, by number or by name, and an odd count of numbers: a box or a polygon, and a score."""
    key: Key
    if text[0].isalpha() and len(fields := split_row(text)) > 5:
        key, values = (" ".join(fields[:-5]),), read_row(" ".join(fields[-5:]), place, ROW)
    else:
        label, *values = read_row(text, place, ROW)
        if not label.is_integer():
            raise InputError(f"{place}: the first column, {label:g}, is no class. Order the columns {ROW}.")
        key = int(label)
    if len(values) == 6 and values[5] >= 1 and values[5].is_integer():  # a tracker's id follows the score
        values.pop()
    if len(values) < 5 or len(values) % 2 == 0:
        raise InputError(f"{place}: no score, since {len(values)} numbers follow the class. Write {ROW}.")
    return key, values
