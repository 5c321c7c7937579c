"""COCO: a JSON file for each split."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from shipbench.datasets.errors import InputError, and_more
from shipbench.datasets.files import read_json, stem_of
from shipbench.datasets.formats.draft import Draft, Item, side
from shipbench.datasets.formats.finder import find_images
from shipbench.datasets.formats.layout import key_of, note_unlisted
from shipbench.datasets.formats.naming import PART_WORDS, SUBSET_WORDS, folder_of, folder_parts, parts_in, words
from shipbench.datasets.formats.shapes import Box, Object, enclosing, rectangle

Id = int | str
FILLER = {"instances", "annotations", "annotation", "coco", "labels", "json"}
OTHER_TASKS = {"captions", "keypoints", "panoptic", "stuff"}


class Image(msgspec.Struct, gc=False, omit_defaults=True):
    id: Id
    file_name: str = ""
    width: float | None = None
    height: float | None = None
    shipbench_name: str | None = None  # written where the file's stem is not the image's name


class Category(msgspec.Struct, gc=False, omit_defaults=True):
    id: Id
    name: Id | None = None
    supercategory: Id | None = None


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float | None, float | None, float | None, float | None]
    area: float | None = None
    iscrowd: int | bool | None = 0
    difficult: int | bool | None = 0
    attributes: Any = None  # CVAT's


class File(msgspec.Struct, gc=False):
    images: list[Image]
    categories: list[Category]
    annotations: list[Annotation]


class Listing(msgspec.Struct, gc=False):
    images: list[Image] = []


def plain_id(written: Id) -> Id:
    """7 and "7" are one id."""
    is_number = isinstance(written, str) and re.fullmatch("0|[1-9][0-9]{0,17}", written)
    return int(written) if is_number else written


def is_coco(path: Path, by_name: bool) -> bool:
    """Whether a JSON file has COCO's keys near its start or its end.

    With `by_name`, a name such as test.json is enough, so that a damaged file gives its error and is not passed over.
    """
    if by_name and words(path.stem) and not other_words(path):
        return True
    try:
        with path.open("rb") as file:
            start = file.read(1 << 20)
            file.seek(max(path.stat().st_size - (1 << 20), len(start)))
            ends = start + file.read()
    except OSError:
        return False
    if path.name == "notes.json":  # the class list of Label Studio's YOLO export
        return b'"annotations"' in ends
    return b'"categories"' in ends or (b'"images"' in ends and b'"file_name"' in ends)


def other_words(path: Path) -> list[str]:
    """The words of a file's name that neither name a split nor just say "labels"."""
    return [word for word in words(path.stem) if word not in PART_WORDS and word not in FILLER]


def read_coco(root: Path, files: Sequence[Path], images: Sequence[Path]) -> Draft:
    """A folder's COCO files. One that is neither a split nor a subset is named if it alone lists some image."""
    parts, subsets = sort_files(root, files)
    draft = draft_coco(root, parts, subsets, images)
    chosen = {*parts.values(), *subsets.values()}
    others = [file for file in files if file not in chosen and not OTHER_TASKS.intersection(words(file.stem))]
    others = [file for file in others if not {"train", "test"} <= parts_in(file.stem)]
    used = {stem_of(item.key) for item in draft.items} if others else set()
    for file in others:
        try:
            unused = {stem_of(image.file_name) for image in read_json(file, Listing, "").images} - used
        except InputError:
            continue
        if unused:
            detail = f"its name gives it no split, so the images that it alone lists ({len(unused):,}) are left out"
            draft.note("unused label file", file, detail, serious=True)
    return draft


def sort_files(root: Path, files: Sequence[Path]) -> tuple[dict[str, Path], dict[str, Path]]:
    """Which file is which split, and which are subsets, such as `test_inshore.json`."""
    plain: dict[str, list[Path]] = defaultdict(list)
    other: dict[str, list[Path]] = defaultdict(list)
    subsets = {}
    folders = {file: folder_of(key_of(file, root)) for file in files}
    by_folder = folder_parts(set(folders.values()), set(folders.values()))
    for file in files:
        named = parts_in(file.stem)
        rest = [word for word in other_words(file) if word != "trainval"]
        if named == {"train", "val"} or "trainval" in words(file.stem):
            named = {"trainval"}
        if len(named) > 1:  # a union of splits
            continue
        part = named.pop() if named else by_folder[folders[file]] or "all"
        (other if rest else plain)[part].append(file)
        if len(rest) == 1 and rest[0] in SUBSET_WORDS:
            subsets[rest[0]] = file
    parts = {**other, **plain} or {"all": list(files)}
    if (both := parts.pop("trainval", None)) and not {"train", "val"} & set(parts):
        parts["train"] = both
    if set(parts) == {"train", "all"} and "train" not in plain:  # such as cargo.json beside training_ship.json
        parts = {"all": parts["all"] + parts["train"]}
    if len(parts) > 1:
        parts.pop("all", None)
    for part, found in parts.items():
        if len(found) > 1:
            raise InputError(
                f"{root}: both {key_of(found[0], root)} and {key_of(found[1], root)} could hold the labels of "
                f"{part!r}. Give one file, or name them train.json, val.json and test.json."
            )
    chosen = {part: found[0] for part, found in parts.items()}
    return chosen, {name: file for name, file in subsets.items() if file not in chosen.values()}


def draft_coco(root: Path, parts: Mapping[str, Path], subsets: Mapping[str, Path], images: Sequence[Path]) -> Draft:
    draft = Draft(root)
    contents = {part: _read(path) for part, path in parts.items()}
    used = {name for content in contents.values() for name in _used_names(content)}
    for part in sorted(parts, key=lambda part: part != "train"):
        categories = _categories(contents[part], used, parts[part])
        draft.classes += categories.values()
        draft.parts[part] = _items(contents[part], categories, parts[part], part if len(parts) > 1 else "")
    note_unlisted(draft, find_images(draft.items, images))
    if "test" in parts and not contents["test"].annotations and any(one.annotations for one in contents.values()):
        instead = ", and val is the test set" * ("val" in parts)
        detail = (
            f"none of the {len(draft.parts.pop('test')):,} test images has a box, so that split is left out{instead}"
        )
        draft.note("unlabelled split", parts["test"], detail, serious=True)
    items = draft.items
    for name, path in subsets.items():
        stems = {stem_of(image.file_name) for image in _read(path).images}
        draft.subsets[name] = [item for item in items if stem_of(item.key) in stems]
    if any(item.path for item in items):
        for item in items:
            if item.path is None:
                draft.note("missing image", item.label_file, f"{item.key} is not on disk")
    draft.measure()
    return draft


def _read(path: Path) -> File:
    return read_json(path, File, "COCO labels, with images, annotations and categories")


def _name(category: Category) -> str:
    return str(category.id if category.name in (None, "") else category.name)


def _used_names(content: File) -> set[str]:
    ids = set(map(plain_id, {annotation.category_id for annotation in content.annotations}))
    return {_name(category) for category in content.categories if plain_id(category.id) in ids}


def _categories(content: File, used: set[str], path: Path) -> dict[Id, str]:
    """Id -> name in id order, without the unused parent that Roboflow adds."""
    parents = {category.supercategory for category in content.categories if category.supercategory != category.name}
    names: dict[Id, str] = {}
    for category in content.categories:
        name = _name(category)
        if (name in used or name not in parents) and names.setdefault(plain_id(category.id), name) != name:
            raise InputError(f"{path}: two categories have the id {category.id!r}. Give each its own.")
    return dict(sorted(names.items(), key=lambda entry: (isinstance(entry[0], str), entry[0])))


def _items(content: File, categories: Mapping[Id, str], path: Path, folder: str) -> list[Item]:
    items: dict[Id, Item] = {}
    objects: dict[Id, list[Object]] = {}
    for image in content.images:
        number = plain_id(image.id)
        if number in items:
            raise InputError(f"{path}: two images have the id {image.id!r}. Give each its own.")
        key = f"{folder}/{image.file_name or image.id}".replace("\\", "/").lstrip("/")
        size = side(image.width), side(image.height)
        objects[number] = []
        items[number] = Item(key, None, path, size, objects[number], image.shipbench_name, number, categories)
    strays = []
    for position, row in enumerate(content.annotations):
        own = objects.get(row.image_id if row.image_id in objects else plain_id(row.image_id))
        name = categories.get(row.category_id if row.category_id in categories else plain_id(row.category_id))
        if own is None or name is None:
            strays.append((position, *(("image", row.image_id) if own is None else ("category", row.category_id))))
            continue
        box = [float("nan") if value is None else value for value in row.bbox] if None in row.bbox else row.bbox
        area = row.area
        if row.attributes and (turned := _turned(box, row)):  # type: ignore[arg-type]
            box, area = turned, None
            items[plain_id(row.image_id)].enclosed += 1
        own.append((name, f"annotations[{position}]", *box, area, bool(row.iscrowd), bool(row.difficult)))  # type: ignore[arg-type]
    if strays:
        position, kind, unknown = strays[0]
        raise InputError(
            f"{path}: annotations[{position}] has the {kind} id {unknown!r}, which the file does not list"
            f"{and_more(strays)}. List the {kind} or remove the annotation."
        )
    return list(items.values())


def _turned(box: Box, row: Annotation) -> Box | None:
    """CVAT writes a rotated box unturned, with its degrees among the attributes.

    A mask may carry that attribute too, but its box is upright already. Its area tells it from a box.
    """
    written = row.attributes.get("rotation") if isinstance(row.attributes, dict) else None
    try:
        radians = math.radians(float(written or 0))
    except (TypeError, ValueError, OverflowError):  # an attribute of the user's own
        return None
    is_box = not row.area or math.isclose(row.area, box[2] * box[3], rel_tol=0.02)
    return enclosing(rectangle(box, radians)) if radians and is_box else None
