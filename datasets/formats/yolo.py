"""YOLO: a text file for each image, with boxes as fractions of its size."""

import math
from collections.abc import Sequence
from pathlib import Path

import msgspec

from shipbench.datasets import limits
from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import is_image, peek, read_json, read_lines, split_row
from shipbench.datasets.formats.draft import Draft, Item
from shipbench.datasets.formats.layout import CLASS_LISTS, arrange, is_list, pair, read_classes, split_lists
from shipbench.datasets.formats.shapes import Box, Object, enclosing, is_upright, points

MOST_CLASSES = 100_000
REACH = 0.5  # how far past the edge a fraction may lie before the row is taken to be in pixels
ROUNDING = 1e-4  # an overshoot that printing with few digits explains
FRACTIONS = "`class x y width height`"


class Named(msgspec.Struct):
    id: int
    name: str


class Notes(msgspec.Struct):
    """The notes.json of Label Studio's YOLO export."""

    categories: list[Named]


def label_files(files: Sequence[Path], image_stems: set[str]) -> list[Path]:
    """The text files that are neither class lists, split lists nor notes."""
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    return [
        file
        for file in texts
        if file.stem in image_stems
        or not (file.name.lower() in CLASS_LISTS or is_list(file, image_stems) or _is_note(file))
    ]


def _is_note(file: Path) -> bool:
    return file.name.lower().startswith(("readme", "license", "licence", "notes", "requirements"))


def read_yolo(root: Path, files: Sequence[Path], classes: tuple[list[str], Path | None] | None = None) -> Dataset:
    """A folder whose splits no data.yaml gives. `classes` are the names and the file that holds them."""
    images = [file for file in files if is_image(file)]
    stems = {image.stem for image in images}
    draft = Draft(root)
    items = pair(root, images, label_files(files, stems))
    arrange(draft, items, split_lists(files, images))
    return read_labels(draft, *(classes or _classes(files)))


def _classes(files: Sequence[Path]) -> tuple[list[str], Path | None]:
    """Where a Label Studio project numbers its labels itself, only notes.json has those numbers."""
    names, names_file = read_classes(files)
    if names_file and b'"Label Studio"' in peek(notes := names_file.with_name("notes.json")):
        listed = read_json(notes, Notes, "the file as Label Studio wrote it", limits.LABEL_BYTES).categories
        numbered = {kind.id: kind.name for kind in listed if 0 <= kind.id < MOST_CLASSES}
        if list(numbered.values()) == names:
            return [numbered.get(number, str(number)) for number in range(max(numbered, default=-1) + 1)], notes
    return names, names_file


def read_labels(draft: Draft, names: Sequence[str], names_file: Path | None) -> Dataset:
    """Read the label files of a draft's images. Without names, each class is named by its number."""
    items = draft.items
    if not any(item.label_file and item.path for item in items):
        raise InputError(
            f"{draft.root}: no image has a label file. YOLO labels lie beside their images, or in a `labels` folder "
            "beside `images`, and have their image's stem."
        )
    if lost := next((item for item in items if item.path is None), None):
        raise InputError(f"{lost.label_file}: its image is missing, and YOLO boxes need its size. Add the image.")
    draft.measure()
    longer = [item for item in items if item.label_file and _read(draft, item, item.label_file, names, names_file)]
    if longer:
        detail = (
            f"a sixth number ({len(longer):,} label files have one) is taken for a model's confidence or a track id, "
            "and ignored: every row counts as an upright object"
        )
        draft.note("sixth column", longer[0].label_file, detail, serious=True)
    highest = -1 if names else max((int(row[0]) for item in items for row in item.objects), default=0)
    draft.classes = list(names) or [str(number) for number in range(highest + 1)]
    return draft.finish()


def _read(draft: Draft, item: Item, path: Path, names: Sequence[str], names_file: Path | None) -> bool:
    """Give an item its objects. Returns whether a row has a sixth number."""
    width, height = item.size or (0, 0)
    objects: list[Object] = []
    extras: set[float] = set()
    for line, text in read_lines(path, limits.LABEL_BYTES):
        place = f"{path}:{line}"
        label, *values = read_row(text, place)
        number = class_number(label, len(names) or MOST_CLASSES, place, names_file.name if names_file else None)
        if len(values) == 5:
            extras.add(_sixth(values, extras, place))
            del values[4]
        x, y, across, down = read_box(values, place)
        if len(values) > 4:
            item.enclosed += not is_upright(points(values))
        overshoot = max(-x, -y, x + across - 1, y + down - 1)
        if overshoot > 0 and across > 0 and down > 0:
            if overshoot > ROUNDING:
                draft.note("clipped box", path, f"line {line}: {overshoot:.2%} past the edge, and clipped to it")
            (x, across), (y, down) = _clip(x, across), _clip(y, down)
        box = (round(value, 9) for value in (x * width, y * height, across * width, down * height))
        objects.append((names[number] if names else str(number), f"line {line}", *box, None, False, False))  # type: ignore[arg-type]
    item.objects = objects
    return bool(extras)


def _sixth(values: Sequence[float], earlier: set[float], place: str) -> float:
    """The number after a box, if it can be a confidence or a track id."""
    x, y, width, height, extra = values
    if not (0 <= extra <= 1 or (extra > 1 and extra.is_integer() and extra not in earlier)):
        raise InputError(
            f"{place}: the sixth number, {extra:g}, is no confidence and no track id, so it is probably an angle. "
            "Write a rotated box as its four corners: `class x1 y1 x2 y2 x3 y3 x4 y4`."
        )
    if max(values[:4]) <= 1 and max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.55:
        raise InputError(
            f"{place}: the row has six numbers and its box leaves the image, so a confidence probably comes before "
            f"the box. Write {FRACTIONS}."
        )
    return extra


def _clip(start: float, length: float) -> tuple[float, float]:
    low, high = min(max(start, 0), 1), min(max(start + length, 0), 1)
    return low, high - low


def read_row(text: str, place: str, form: str = FRACTIONS) -> list[float]:
    try:
        return [float(field.replace(",", ".")) for field in split_row(text)] or [float(text)]
    except ValueError:
        raise InputError(f"{place}: {text[:80]!r} is not a row of numbers. Write {form}.") from None


def class_number(label: float, count: int, place: str, source: str | None) -> int:
    if not label.is_integer() or label < 0:
        raise InputError(f"{place}: class {label:g} is not a whole number from 0. Correct the label.")
    if label >= count:
        known = f"{source} names only {count} (0 to {count - 1})" if source else f"the limit is {count:,} classes"
        raise InputError(f"{place}: class {label:g}, but {known}. Add the name or correct the label.")
    return int(label)


def read_box(values: Sequence[float], place: str) -> Box:
    """Left, top, width, height as fractions, from a centre and a size or from a polygon."""
    if len(values) != 4 and (len(values) < 6 or len(values) % 2):
        raise InputError(
            f"{place}: {len(values)} numbers follow the class. Write `class x y width height`, or a polygon's corners."
        )
    if not all(map(math.isfinite, values)):
        return math.nan, math.nan, math.nan, math.nan
    if max(values) > 1 + REACH or min(values) < -1 - REACH:
        raise InputError(
            f"{place}: {max(values, key=abs):g} looks like pixels, but YOLO rows hold fractions of the image. "
            "Divide by its width and height."
        )
    if len(values) == 4:
        x, y, width, height = values
        return x - width / 2, y - height / 2, width, height
    return enclosing(points(values))
