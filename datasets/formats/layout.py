"""Pairing images with label files, and putting them into splits."""

import filecmp
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from shipbench.datasets import cache, limits
from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError, and_more
from shipbench.datasets.files import composed, is_image, read_lines, stem_of
from shipbench.datasets.formats.draft import Draft, Item
from shipbench.datasets.formats.finder import Finder, find_images, renamed
from shipbench.datasets.formats.naming import PART_WORDS, SUBSET_WORDS, folder_of, folder_parts, parts_in, words
from shipbench.datasets.formats.shapes import Annotation

CONTAINERS = re.compile(r"(?i)(jpeg)?images?|imgs?|labels?|labeltxt|annotations?|anns?|annfiles|xmls?|jsons?")
LIST_NAME = re.compile(
    r"(trainval|train|validation|valid|val|test)(?:_?\d{4}|[_-]?(?:list|set|split|ids|names|files|images)|_(.+))?\.txt",
    re.IGNORECASE,
)
CLASS_LISTS = ("classes.txt", "classes.names", "obj.names", "labels.txt", "_darknet.labels")
NOT_CLASSES = ("__ignore__", "_background_")  # LabelMe's lists begin with these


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


def read_paired(
    root: Path, files: Sequence[Path], labels: Sequence[Path], kind: str, read: Callable[[Path], Annotation]
) -> Dataset:
    """A dataset with a label file in pixels for each image. `kind` names what `read` gives in the cache."""
    images = [file for file in files if is_image(file)]
    draft = Draft(root, classes=[name for name in read_classes(files)[0] if name not in NOT_CLASSES])
    arrange(draft, pair(root, images, labels), split_lists(files, images))
    labelled = [(item, item.label_file) for item in draft.items if item.label_file]
    annotations = cache.per_file(kind, [file for _, file in labelled], read, Annotation)
    for (item, file), annotation in zip(labelled, annotations, strict=True):
        item.take(annotation)
        if annotation.filename and (stem := stem_of(annotation.filename)) != stem_of(item.key) and stem != file.stem:
            draft.note("other file name", file, f"names {annotation.filename!r}; it is paired by its own stem")
    draft.measure()
    return draft.finish()


def split_lists(files: Sequence[Path], images: Sequence[Path]) -> list[Path]:
    named = [file for file in files if LIST_NAME.fullmatch(file.name)]
    stems = {image.stem for image in images} if named else set()
    return [file for file in named if is_list(file, stems)]


def listed_key(root: Path, export: Path, written: str) -> str:
    """The key of an image that an export lists. It holds the export's place, which may name a split."""
    place = key_of(export.with_suffix("") if parts_in(export.stem) else export.parent, root) if root != export else ""
    return "/".join(part for part in re.split(r"[/\\]", f"{place}/{written}") if part not in ("", "."))


def arrange_listed(draft: Draft, items: Sequence[Item], files: Sequence[Path]) -> None:
    """Find, arrange and measure the images that exports list. Others beside them were never labelled."""
    images = [file for file in files if is_image(file)]
    note_unlisted(draft, find_images(items, images))
    arrange(draft, items, split_lists(files, images))
    draft.measure()


def note_unlisted(draft: Draft, images: Sequence[Path]) -> None:
    if images and draft.root.is_dir():
        draft.note("unlisted images", images[0], f"no label file lists it{and_more(images)}, so it is not used")


def pair(root: Path, images: Sequence[Path], labels: Sequence[Path]) -> list[Item]:
    """An item for each image, with its label file, then one for each label file that has no image.

    A label belongs to the image at the same place, folders such as `images` and `labels` apart, or else to the only
    image with its stem, or with the stem that it had before an upload.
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
    bare = [item for item in items if item.label_file is None] if alone else []
    pairs = renamed([composed(label.stem) for label in alone], [stem_of(item.key) for item in bare])
    for label_number, item_number in pairs.items():
        bare[item_number].label_file = alone[label_number]
    alone = [label for number, label in enumerate(alone) if number not in pairs]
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
    finder = Finder([item.key for item in items] if named else [])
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
        parts, repeats = _by_folder(draft, [item for item in items if item.path] or items)
        items = [item for item in items if item not in repeats]
    draft.parts = parts
    account(draft, items)


def _by_folder(draft: Draft, items: Sequence[Item]) -> tuple[dict[str, list[Item]], set[Item]]:
    """The splits that folders name, and the items that only repeat another in a subset's folder."""
    placed = [(folder_of(item.key), item) for item in items]
    labelled = {folder for folder, item in placed if item.label_file}
    named = folder_parts({folder for folder, _ in placed}, labelled)
    found, outside = set(filter(None, named.values())), {folder for folder in labelled if named[folder] is None}
    if not found or (outside and found == {"train"}):
        return {"all": list(items)}, set()
    if outside and "train" not in found:
        draft.note("no train folder", None, f"train is the labelled images outside {' and '.join(sorted(found))}")
        named |= dict.fromkeys(outside, "train")
    subsets = {folder: next((word for word in words(folder) if word in SUBSET_WORDS), None) for folder in named}
    whole: dict[tuple[str | None, str], Item] = {}
    if any(subsets.values()):  # as MMRotate lays SSDD out: `test/inshore` repeats images of `test/all`
        whole = {(named[folder], stem_of(item.key)): item for folder, item in placed if not subsets[folder]}
    parts, repeats = defaultdict(list), set()
    for folder, item in placed:
        if (part := named[folder]) and (subset := subsets[folder]):
            first = whole.get((part, stem_of(item.key)), item)
            draft.subsets.setdefault(subset, []).append(first)
            if first is not item and _same_file(first.path, item.path):
                repeats.add(item)
                continue
            draft.subsets[subset][-1] = item
        if part:
            parts[part].append(item)
    return dict(parts), repeats


def _same_file(one: Path | None, other: Path | None) -> bool:
    return filecmp.cmp(one, other, shallow=False) if one and other else one is other


def account(draft: Draft, items: Sequence[Item]) -> None:
    """Note each image without labels, each label file without an image, and each image in no split."""
    unlabelled = _without_unlabelled_splits(draft)
    placed, has_images, unused = set(draft.items), any(item.path for item in items), []
    for item in items:
        if item.path is None and has_images:
            draft.note("missing image", item.label_file, f"no image has the stem {stem_of(item.key)}", serious=True)
        elif item not in placed and item not in unlabelled:
            draft.note("in no split", item.path or item.label_file, "no split holds it, so it is not used")
            unused += [item.path or item.label_file] * bool(item.label_file)
        elif item in placed and item.label_file is None:
            draft.note("no label file", item.path, "read as a background image")
    if unused:
        detail = f"labelled images in no split's list or folder ({len(unused):,} in the dataset) are left out"
        draft.note("labelled images in no split", unused[0], detail, serious=True)
    _note_absent_labels(draft)


def _without_unlabelled_splits(draft: Draft) -> set[Item]:
    """Take out a split that has no label file at all, such as a contest's test set, and return its items."""
    bare = [part for part, held in draft.parts.items() if held and not any(item.label_file for item in held)]
    taken: set[Item] = set()
    for part in bare if any(item.label_file for held in draft.parts.values() for item in held) else ():
        held = draft.parts.pop(part)
        taken.update(held)
        instead = ", and val is the test set" if part == "test" and draft.parts.get("val") and "val" not in bare else ""
        detail = f"none of the {len(held):,} {part} images has a label file, so that split is left out{instead}"
        draft.note("unlabelled split", held[0].path and held[0].path.parent, detail, serious=True)
    return taken


def _note_absent_labels(draft: Draft) -> None:
    """An image without a label file is a background, unless the test set has so many that files may be lost."""
    absent = {part: [item for item in held if item.label_file is None] for part, held in draft.parts.items()}
    counts = {part: (len(absent[part]), len(held)) for part, held in draft.parts.items() if held}
    said = {part: f"{n:,} of {total:,} {part} images".replace(" all ", " ") for part, (n, total) in counts.items()}
    test = "test" if "test" in counts else "val"
    if test in counts and "train" in counts and _is_far_more(*counts[test], *counts["train"]):
        detail = (
            f"{said[test]} have no label file, against {said['train']}. If the files are lost, every object found "
            f"there would count as a false alarm. Restore them, or add an empty one for each background image. "
            f"The first is {composed(absent[test][0].key)}"
        )
        draft.note("absent label files", absent[test][0].path, detail, fatal=True)
    elif lacking := [part for part in counts if absent[part]]:
        detail = f"{' and '.join(said[part] for part in lacking)} have no label file, and count as backgrounds"
        draft.note("absent label files", absent[lacking[0]][0].path, detail, serious=True)


def _is_far_more(count: int, total: int, other_count: int, other_total: int) -> bool:
    """Whether one share exceeds another by 10 points, and by three standard errors."""
    pooled = (count + other_count) / (total + other_total)
    error = math.sqrt(pooled * (1 - pooled) * (1 / total + 1 / other_total))
    return count >= 3 and count / total - other_count / other_total > max(0.1, 3 * error)
