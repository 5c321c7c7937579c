"""Detections as other tools write them, and as shipbench writes them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np

from shipbench.datasets import limits
from shipbench.datasets.atomic import write_whole
from shipbench.datasets.coco import category_ids, image_ids
from shipbench.datasets.dataset import Detections, Flags, Floats, Ints, Sample
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.files import composed, decode_json, read_lines, read_text, walk
from shipbench.datasets.formats.coco import Category, Id, Image, plain_id
from shipbench.datasets.formats.layout import key_of
from shipbench.datasets.formats.yolo import label_files, read_box, read_row
from shipbench.datasets.joining import Key, join_classes, join_images

EXPECTED = "COCO results: a list of objects with image_id, category_id, bbox and score"


class Result(msgspec.Struct, gc=False, omit_defaults=True):
    """One entry of a COCO results file."""

    image_id: Id | None = None
    category_id: Id | None = None
    bbox: tuple[float | None, float | None, float | None, float | None] = (None, None, None, None)
    score: float | None = None
    file_name: str | None = None
    category_name: str | None = None


class Results(msgspec.Struct):
    """A whole COCO file whose annotations are detections."""

    annotations: list[Result]
    images: list[Image] = []
    categories: list[Category] = []


@dataclass(frozen=True)
class Rows:
    """M detections whose images and classes are still as their file names them."""

    images: Sequence[Key]
    classes: Sequence[Key]
    boxes: Floats  # [M, 4]
    scores: Floats  # [M]
    images_named: bool = False  # the keys are file names, never ids
    places: Sequence[str] | None = None  # file and line, for rows of YOLO text, whose boxes are fractions


def read_predictions(
    path: Path, samples: Sequence[Sample], classes: Sequence[str], ignore: Sequence[Sample] = ()
) -> Detections:
    """Read COCO results, a whole COCO file with scores, or a folder of YOLO text files with scores.

    Detections on images in `ignore`, such as the rest of the dataset when a subset is scored, are left out.
    Any other image that is not among the samples is an error.
    """
    rows = _read_yolo(path) if path.is_dir() else _read_json(path)

    def refuse(faulty: Flags, fault: str, remedy: str, keys: Sequence[Key] | None = None) -> None:
        if faulty.any():
            first = int(faulty.argmax())
            place = rows.places[first] if rows.places else f"{path}: detection {first + 1}"
            fault = fault.format(repr(keys[first])) if keys else fault
            raise InputError(f"{place}: {fault} ({int(faulty.sum()):,} of {len(faulty):,} detections). {remedy}.")

    def warn(message: str) -> None:
        warnings.warn(f"{path}: {message}.", InputWarning, stacklevel=3)

    refuse(~np.isfinite(rows.scores), "no score, or a score that is NaN or infinite", "Give each a finite score")
    is_finite = np.asarray((np.abs(rows.boxes) < limits.COORDINATE).all(axis=1))
    refuse(~is_finite, "no bbox, or one that is NaN or infinite", "Give each a bbox of four numbers")
    images = _spread(rows.images, join_images(set(rows.images), samples, ignore, rows.images_named))
    unknown = "the image {} is not one of the images being scored"
    refuse(images < 0, unknown, "Check the dataset and the split, or name images by their file's stem", rows.images)
    labels = _spread(rows.classes, join_classes(set(rows.classes), samples, classes, bool(rows.places), path))
    unknown = "the class {} is not one of the dataset's"
    refuse(labels < 0, unknown, f"Its {len(classes)} classes begin {', '.join(classes[:5])}", rows.classes)
    kept = images < len(samples)
    if not len(kept):
        warn("holds no detections, so AP is 0")
    elif not kept.any():
        refuse(~kept, "the image {} is in another part of the dataset", "Choose that split", rows.images)
    elif not kept.all():
        warn(f"{(~kept).sum():,} of {len(kept):,} detections are on other images of the dataset, and are left out")
    if inverted := int((rows.boxes[:, 2:] < 0).any(axis=1).sum()):
        warn(f"{inverted:,} of {len(kept):,} boxes have a negative width or height, and can match nothing")
    images, boxes = images[kept], rows.boxes[kept]
    if rows.places:
        boxes = np.round(boxes * np.array([(sample.width, sample.height) * 2 for sample in samples])[images], 9)
        if any(samples[image].width == 0 for image in set(images.tolist())):
            raise InputError(f"{path}: YOLO boxes need the images' sizes, which the labels lack. Add the images.")
    return Detections(images, boxes, rows.scores[kept], labels[kept])


def _spread(keys: Sequence[Key], indices: dict[Key, int]) -> Ints:
    return np.fromiter(map(indices.__getitem__, keys), np.int64, len(keys))


def _read_json(path: Path) -> Rows:
    content = decode_json(read_text(path, limits.JSON_BYTES), path, list[Result] | Results, EXPECTED)  # type: ignore[arg-type]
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
    return Rows(images, classes, boxes.reshape(-1, 4), scores, named)


def _translated(keys: Sequence[Key], names: Mapping[Id, Key]) -> list[Key]:
    """The keys, with each id that the file itself names replaced by that name."""
    table = {key: names.get(plain_id(key), key) if isinstance(key, Id) else key for key in set(keys)}
    return list(map(table.__getitem__, keys))


def _read_yolo(folder: Path) -> Rows:
    """Rows of `class x y width height score`, as Ultralytics writes them with `save_txt` and `save_conf`."""
    found = walk(folder)
    files = label_files(found, set())
    if not files and any(file.suffix.lower() != ".txt" for file in found):
        raise InputError(f"{folder}: holds no YOLO .txt files. Give a folder of them, or a COCO results file.")
    images: list[Key] = []
    classes: list[Key] = []
    boxes, scores, places = [], [], []
    for file in files:
        name = composed(key_of(file, folder).rpartition(".")[0])
        for line, text in read_lines(file, limits.LABEL_BYTES):
            places.append(f"{file}:{line}")
            label, *values = read_row(text, places[-1])
            scores.append(values.pop() if len(values) % 2 else np.nan)
            boxes.append(read_box(values, places[-1]))
            images.append(name)
            classes.append(int(label) if label.is_integer() else str(label))
    return Rows(images, classes, np.array(boxes, np.float64).reshape(-1, 4), np.array(scores), True, places)


def write_predictions(detections: Detections, samples: Sequence[Sample], classes: Sequence[str], path: Path) -> None:
    """Write COCO results, with the ids of `write_truth`. Where ids alone could be misread, names go with them."""
    images, categories = image_ids(samples), category_ids(samples, classes)
    names = list(classes) if len(classes) > 1 else [None]
    is_plain = all(sample.image_id in (None, number) for sample, number in zip(samples, images, strict=True))
    files = [None if is_plain else sample.name for sample in samples]
    columns = (detections.images, detections.labels, detections.boxes, detections.scores)
    results = [
        Result(images[image], categories[label], box, score, files[image], names[label])
        for image, label, box, score in zip(*(column.tolist() for column in columns), strict=True)
    ]
    write_whole(path, msgspec.json.encode(results))
