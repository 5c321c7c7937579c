"""Pairing images with label files, and finding their splits, where each image has a label file of its own."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from shipbench.datasets import limits
from shipbench.datasets.errors import InputError, and_more
from shipbench.datasets.files import composed, read_lines
from shipbench.datasets.formats.draft import Draft, Item
from shipbench.datasets.formats.finder import Finder

PART_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
CONTAINERS = re.compile(r"(jpeg)?images?|imgs?|labels?|annotations?|anns?|xmls?", re.IGNORECASE)
LIST_NAME = re.compile(
    r"(trainval|train|validation|valid|val|test)(?:_?\d{4}|[_-]?(?:list|set|split|ids|names|files|images)|_(.+))?\.txt",
    re.IGNORECASE,
)
CLASS_LISTS = ("classes.txt", "classes.names", "obj.names", "labels.txt", "_darknet.labels")


def words(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower())


def parts_in(name: str) -> set[str]:
    return {PART_WORDS[word] for word in words(name) if word in PART_WORDS}


def part_of(key: str) -> str | None:
    """The split that a path's folders name, as in `train/images/x.jpg` and `images/val2017/x.jpg`."""
    named = [parts for folder in key.split("/")[:-1] if len(parts := parts_in(folder)) == 1]
    return named[-1].pop() if named else None


def key_of(path: Path, root: Path) -> str:
    """A file's path from the root, so that it is the same wherever the dataset lies."""
    written, start = path.as_posix(), f"{root.as_posix()}/"
    if written.startswith(start) or path.drive != root.drive:
        return written.removeprefix(start)
    return Path(os.path.relpath(path, root)).as_posix()


def is_list(path: Path, image_stems: set[str]) -> bool:
    return bool(LIST_NAME.fullmatch(path.name)) and path.stem not in image_stems


def read_classes(files: Sequence[Path]) -> tuple[list[str], Path | None]:
    """The names in a dataset's class list, one a line, and that list's path."""
    for name in CLASS_LISTS:
        found = [file for file in files if file.name.lower() == name]
        lists = [[line for _, line in read_lines(file, limits.LABEL_BYTES)] for file in found]
        for file, classes in zip(found, lists, strict=True):
            if classes != lists[0]:
                raise InputError(f"{file}: names other classes than {found[0]}. Make the two lists equal.")
        if found:
            return lists[0], found[0]
    return [], None


def pair(root: Path, images: Sequence[Path], labels: Sequence[Path]) -> list[Item]:
    """An item for each image, with its label file, then one for each label file that has no image.

    A label belongs to the image at the same place, folders such as `images` and `labels` apart, or else to the only
    image with its stem.
    """
    folders: dict[str, str] = {}

    def place(path: Path) -> tuple[str, str]:
        folder, _, name = key_of(path, root).rpartition("/")
        if folder not in folders:
            folders[folder] = "/".join(part for part in folder.split("/") if not CONTAINERS.fullmatch(part))
        return folders[folder], composed(name.rpartition(".")[0])

    at_place: dict[tuple[str, str], Path] = {}
    with_stem = defaultdict(list)
    for label in labels:
        where = place(label)
        if at_place.setdefault(where, label) is not label:
            raise InputError(f"{label}: labels the same image as {at_place[where]}. Keep one of them.")
        with_stem[where[1]].append(label)
    places = [place(image) for image in images]
    stems = Counter(stem for _, stem in places)
    items = []
    for image, where in zip(images, places, strict=True):
        found = at_place.get(where)
        if found is None and stems[where[1]] == 1 and (candidates := with_stem.get(where[1])):
            if len(candidates) > 1:
                raise InputError(f"{image}: both {candidates[0]} and {candidates[1]} could label it. Keep one of them.")
            found = candidates[0]
        items.append(Item(key_of(image, root), image, found))
    taken = {item.label_file for item in items}
    alone = [label for label in labels if label not in taken]
    return items + [Item(key_of(label, root).rpartition(".")[0], None, label) for label in alone]


def read_list(path: Path, items: Sequence[Item], finder: Finder) -> list[Item]:
    """The items that a split list names, one a line. `finder` holds the items' keys."""
    listed, unknown = [], []
    for number, line in read_lines(path, limits.LIST_BYTES):
        found = finder.find(line) or finder.find(re.sub(r'^"|"$|\.(xml|txt)$', "", line))
        if len(found) > 1:
            first, second = items[found[0]].key, items[found[1]].key
            raise InputError(f"{path}:{number}: {line!r} could be {first} or {second}. Give its folder and extension.")
        if found:
            listed.append(items[found[0]])
        else:
            unknown.append(f"{path}:{number}: no image or label file is named {line[:200]!r}")
    if unknown:
        raise InputError(f"{unknown[0]}{and_more(unknown)}. Give one name a line; add the files or remove the lines.")
    return listed


def arrange(draft: Draft, items: Sequence[Item], lists: Sequence[Path]) -> None:
    """Put items into splits and subsets: by list files, else by their folders, else all together."""
    named: dict[tuple[str, str | None], Path] = {}
    for path in sorted(lists, key=lambda path: (path.parent.name != "Main", len(path.parts))):
        if match := LIST_NAME.fullmatch(path.name):
            named.setdefault((PART_WORDS.get(match[1].lower(), "trainval"), match[2]), path)
    finder = Finder([item.key for item in items])
    parts = {part: read_list(path, items, finder) for (part, subset), path in named.items() if subset is None}
    for part in parts:
        if not parts[part]:
            draft.note("empty list", named[part, None], f"names no image, so there is no {part} split", serious=True)
    if both := parts.pop("trainval", None):
        held_out = set(parts.get("val", ()))
        parts["train"] = parts.get("train") or [item for item in both if item not in held_out]
    if any(parts.values()):
        for (_, subset), path in named.items():
            if subset and subset not in (*PART_WORDS, "trainval"):  # `train_val.txt` is of PASCAL's class "train"
                draft.subsets.setdefault(subset, []).extend(read_list(path, items, finder))
    else:
        usable = [item for item in items if item.path] or items
        parts = {}
        for item in usable:
            parts.setdefault(part_of(item.key) or "all", []).append(item)
        if len(parts) > 1:
            parts.pop("all", None)
    draft.parts = parts
    account(draft, items)


def account(draft: Draft, items: Sequence[Item]) -> None:
    """Note each image without labels, each label file without an image, and each image in no split."""
    placed, has_images = set(draft.items), any(item.path for item in items)
    for item in items:
        if item.path is None and has_images:
            draft.note("missing image", item.label_file, "no image has this stem", serious=True)
        elif item not in placed:
            draft.note("in no split", item.path or item.label_file, "no split holds it, so it is not used")
        elif item.label_file is None:
            draft.note("no label file", item.path, "read as a background image")
