"""A YOLO `data.yaml`: the class names, and where each split's images are. Its `download` key is never read."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shipbench.datasets import limits
from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError, and_more
from shipbench.datasets.files import is_image, read_lines, read_text, walk
from shipbench.datasets.formats.draft import Draft, Item
from shipbench.datasets.formats.layout import account, key_of, read_classes
from shipbench.datasets.formats.naming import PART_WORDS, parts_in
from shipbench.datasets.formats.yolo import label_files, read_labels, read_yolo


def describes_dataset(path: Path) -> bool:
    """Whether a YAML file in a folder is a dataset's, and not a trainer's settings."""
    if path.stem.lower() in ("data", "dataset"):
        return True
    try:
        keys = _load(path)
    except InputError:
        return False
    return "names" in keys and any(word in keys for word in PART_WORDS)


def read_data_yaml(path: Path) -> Dataset:
    keys, root = _load(path), path.parent
    entries = {PART_WORDS[word]: value for word, value in keys.items() if word in PART_WORDS and value}
    names, names_file = (_names(keys, path), path) if keys.get("names") else read_classes(sorted(root.iterdir()))
    if keys.get("kpt_shape"):
        raise InputError(
            f"{path}: kpt_shape: rows with keypoints would be misread as polygons. Export the boxes alone."
        )
    if not entries:
        return read_yolo(root, walk(root), (names, names_file))
    draft, items = Draft(root), dict[Path, Item]()
    for part, entry in entries.items():
        places = [entry] if isinstance(entry, str) else entry
        if not isinstance(places, list) or not all(isinstance(place, str) for place in places):
            raise InputError(f"{path}: {part}: not a path. Give a folder of images, a list file, or a list of those.")
        for written in places:
            found = _resolve(written, root, str(keys.get("path") or ""))
            if found is None and part == "test" and len(entries) == 3 and not keys.get("path") and "roboflow" in keys:
                draft.note("missing split", path, f"test: {written} is not there, so val is the test set", serious=True)
                continue  # Roboflow writes this key for a project that has no test images too
            if found is None:
                raise InputError(f"{path}: {part}: found no {written!r} beside this file. Correct or remove the key.")
            if not (images := _images(found, root)):
                draft.note("empty split", path, f"{part}: {written} holds no image, and is left out", serious=True)
            for image in images:
                if image not in items:
                    items[image] = Item(key_of(image, root), image, _label_of(image))
                draft.parts.setdefault(part, []).append(items[image])
    account(draft, [*items.values(), *_orphans(list(items.values()))])
    return read_labels(draft, names, names_file)


def _load(path: Path) -> dict[str, Any]:
    """Every scalar stays text, so a class named `no` or `007` keeps its name and no tag builds an object."""
    import yaml

    try:
        keys = yaml.load(read_text(path, limits.LABEL_BYTES), yaml.BaseLoader)
    except RecursionError as error:
        raise InputError(f"{path}: nested past the limit of a few hundred levels. Give a YOLO data.yaml.") from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        if isinstance(error, InputError):
            raise
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else path
        raise InputError(f"{place}: {getattr(error, 'problem', None) or error}. Correct the YAML.") from error
    if not isinstance(keys, dict):
        raise InputError(f"{path}: not a YOLO data.yaml. Give the keys train, val and names.")
    return {key.lower(): None if value in ("null", "~", "None") else value for key, value in keys.items()}


def _names(keys: dict[str, Any], path: Path) -> list[str]:
    names = keys["names"]
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise InputError(f"{path}: names: the numbers must run from 0 to {len(names) - 1}. Correct them.")
        names = [names[str(number)] for number in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"{path}: names: not a list of class names. Write `names: [ship, boat]`.")
    return names


def _resolve(written: str, folder: Path, base: str = "") -> Path | None:
    """A path as written, under `base` or the folder; or else its longest ending that exists in the folder.

    Roboflow's `../train/images` means the folder's own `train`, even where its parent has one too.
    """
    path, under = Path(written.replace("\\", "/")), Path(base.replace("\\", "/"))
    parts = [part for part in path.parts if part not in ("..", path.anchor)]
    # An ending keeps the folder that names the split: `images` alone may hold every split.
    last = max((at for at, part in enumerate(parts) if parts_in(part)), default=len(parts) - 1)
    endings = [folder.joinpath(*parts[start:]) for start in range(last + 1)]
    exact = [folder / under / path, folder / path]
    order = [*endings[:1], *exact, *endings[1:]] if ".." in path.parts and not base else [*exact, *endings]
    return next((Path(os.path.normpath(place)) for place in order if os.path.exists(place)), None)  # noqa: PTH110


def _images(place: Path, root: Path) -> list[Path]:
    if place.is_dir():
        return [file for file in walk(place) if is_image(file)]
    lines = read_lines(place, limits.LIST_BYTES)
    found = [_resolve(line, place.parent) or _resolve(line, root) for _, line in lines]
    if lost := [line for line, image in zip(lines, found, strict=True) if image is None]:
        raise InputError(f"{place}:{lost[0][0]}: found no {lost[0][1][:200]!r}{and_more(lost)}. Correct the paths.")
    return [image for image in found if image]


def _label_of(image: Path) -> Path | None:
    """In `labels` in place of the last `images` folder, as Ultralytics has it; or beside the image."""
    beside = image.with_suffix(".txt")
    parts = list(beside.parts)
    folders = [number for number, part in enumerate(parts[:-1]) if part.lower() in ("images", "jpegimages")]
    candidates = [Path(*parts[:at], word, *parts[at + 1 :]) for at in folders[-1:] for word in ("labels", "Labels")]
    return next((path for path in (*candidates, beside) if path.is_file()), None)


def _orphans(items: Sequence[Item]) -> list[Item]:
    """Label files that lie among the used ones, but whose image is nowhere."""
    used = {item.label_file for item in items}
    folders = {(item.label_file.parent, item.path.parent) for item in items if item.label_file and item.path}
    stems = {file.stem for _, images in folders for file in images.iterdir() if is_image(file)}
    files = sorted({file for labels, _ in folders for file in labels.iterdir() if not file.name.startswith(".")})
    return [
        Item(file.stem, None, file) for file in label_files(files, stems) if file not in used and file.stem not in stems
    ]
