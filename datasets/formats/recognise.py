"""Telling a dataset's format from its files."""

import re
from collections.abc import Sequence
from pathlib import Path

from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import is_image, walk
from shipbench.datasets.formats.coco import draft_coco, is_coco, sort_files
from shipbench.datasets.formats.layout import CONTAINERS, PART_WORDS, key_of
from shipbench.datasets.formats.voc import read_voc
from shipbench.datasets.formats.yolo import read_yolo
from shipbench.datasets.formats.yolo_yaml import describes_dataset, read_data_yaml

VOC_LABELS = ("Annotations", "Annotations_new")
INSIDE_VOC = re.compile(r"(Annotations|JPEGImages)(_\w+)?|ImageSets|Main")
DRAWN_ON = re.compile(r"_GT(_Mask)?/")
IMAGE_FOLDER = re.compile(r"(jpeg)?images?|imgs?|(train|val|valid|test)\d*", re.IGNORECASE)


def read_path(path: Path) -> Dataset:
    """The dataset in a folder, a COCO file or a data.yaml."""
    if path.is_dir():
        return _read_folder(_dataset_folder(path))
    if path.suffix.lower() == ".json":
        return draft_coco(path, {"all": path}, {}, _images_near(path)).finish()
    if path.suffix.lower() in (".yaml", ".yml"):
        return read_data_yaml(path)
    remedy = "Unpack it first" if path.suffix.lower() in (".zip", ".rar", ".tar", ".gz", ".7z") else "Give one of those"
    raise InputError(f"{path}: not a folder, a COCO .json or a YOLO data.yaml. {remedy}.")


def _dataset_folder(folder: Path) -> Path:
    """The folder itself, or the VOC dataset that it is a fixed part of, or the box labels in SSDD's archive."""
    above = folder
    while INSIDE_VOC.fullmatch(above.name):
        above = above.parent
        if (above / "JPEGImages").is_dir() and any((above / name).is_dir() for name in VOC_LABELS):
            return above
    if folder.name == "BBox_SSDD" and (folder / "voc_style").is_dir():
        return folder / "voc_style"
    patterns = ("*/" * depth + "BBox_SSDD/voc_style" for depth in range(4))
    inner = (found for pattern in patterns for found in sorted(folder.glob(pattern)) if "__MACOSX" not in found.parts)
    return folder if (folder / "JPEGImages").is_dir() else next(inner, folder)


def _visible(root: Path) -> list[Path]:
    """The files under a folder, without the images in SSDD's `*_GT` folders, which have the labels drawn in."""
    start = len(str(root))
    return [file for file in walk(root) if not (DRAWN_ON.search(file.as_posix(), start) and is_image(file))]


def _read_folder(root: Path) -> Dataset:
    files = _visible(root)
    kinds: dict[str, list[Path]] = {}
    for file in files:
        kinds.setdefault("image" if is_image(file) else file.suffix.lower(), []).append(file)
    images, texts = kinds.get("image", []), kinds.get(".txt", [])
    stems = {image.stem for image in images}
    has_yolo = any(file.stem in stems for file in texts)
    xml = [file for file in kinds.get(".xml", []) if not file.name.lower().endswith(".aux.xml")]
    has_voc = any(file.stem in stems for file in xml)
    described = [file for file in kinds.get(".yaml", []) + kinds.get(".yml", []) if describes_dataset(file)]
    if described and (has_yolo or not (has_voc or ".json" in kinds)):
        return read_data_yaml(_only(root, described))
    if not has_voc and (coco := [file for file in kinds.get(".json", []) if is_coco(file, by_name=not has_yolo)]):
        return draft_coco(root, *sort_files(root, coco), images).finish()
    if has_voc or (xml and not has_yolo):
        return _read_voc(root, [file for file in files if not file.name.lower().endswith(".aux.xml")], xml)
    if has_yolo:
        return read_yolo(root, files)
    raise InputError(
        f"{root}: found {len(images):,} images and no labels for them. Give a folder that holds the images with "
        "their VOC .xml, COCO .json or YOLO .txt labels."
    )


def _read_voc(root: Path, files: Sequence[Path], xml: Sequence[Path]) -> Dataset:
    """Where the standard folders exist, others beside them are copies or masks, and are left alone."""
    folders = {file.parent for file in xml}
    standard = sorted({up for folder in folders for up in (folder, folder.parent) if up.name in VOC_LABELS})
    homes = list(dict.fromkeys(labels.parent for labels in standard if (labels.parent / "JPEGImages").is_dir()))
    if not homes or any(home.name.lower() in PART_WORDS for home in homes):
        return read_voc(root, files)
    home = _only(root, homes)
    labels = next(folder for folder in standard if folder.parent == home)
    wanted = tuple(f"{folder.as_posix()}/" for folder in (labels, home / "JPEGImages", home / "ImageSets"))
    return read_voc(
        home, [file for file in files if file.as_posix().startswith(wanted) or (file.parent == home and _is_text(file))]
    )


def _is_text(file: Path) -> bool:
    return file.suffix.lower() in (".txt", ".names")


def _only(root: Path, found: Sequence[Path]) -> Path:
    """The one candidate nearest the root."""
    depth = min(len(path.parts) for path in found)
    nearest = [path for path in found if len(path.parts) == depth]
    if len(nearest) > 1:
        listed = ", ".join(key_of(path, root) for path in nearest[:5])
        raise InputError(f"{root}: holds more than one dataset ({listed}). Give the path of one.")
    return nearest[0]


def _images_near(path: Path) -> list[Path]:
    """The images beside a COCO file, and in the folders where datasets keep them. Nothing else is searched."""
    homes = [path.parent, path.parent.parent] if CONTAINERS.fullmatch(path.parent.name) else [path.parent]
    found = []
    for home in homes:
        for entry in sorted(home.glob("[!.]*")):
            if is_image(entry):
                found.append(entry)
            elif IMAGE_FOLDER.fullmatch(entry.name) and entry.is_dir():
                found += filter(is_image, _visible(entry))
    return found
