"""Telling a dataset's format from its files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shipbench.datasets.dataset import Dataset, Problem
from shipbench.datasets.errors import InputError, and_more
from shipbench.datasets.files import composed, is_image, peek, stem_of, walk
from shipbench.datasets.formats.coco import draft_coco, is_coco, read_coco
from shipbench.datasets.formats.cvat import is_cvat, read_cvat
from shipbench.datasets.formats.dota import is_dota, read_dota
from shipbench.datasets.formats.finder import before_upload
from shipbench.datasets.formats.label_studio import is_label_studio, read_label_studio
from shipbench.datasets.formats.labelme import is_labelme, read_labelme
from shipbench.datasets.formats.layout import CONTAINERS, key_of
from shipbench.datasets.formats.naming import PART_WORDS
from shipbench.datasets.formats.voc import read_voc
from shipbench.datasets.formats.yolo import label_files, read_yolo
from shipbench.datasets.formats.yolo_yaml import describes_dataset, read_data_yaml

VOC_LABELS = ("Annotations", "Annotations_new")
INSIDE_VOC = re.compile(r"(Annotations|JPEGImages)(_\w+)?|ImageSets|Main")
TILES = re.compile(r"(Annotations_sub|JPEGImages?_sub(_train|_test)?|ImageSets)/")  # in LS-SSDD
DRAWN_ON = re.compile(r"_GT(_Mask)?/")
IMAGE_FOLDER = re.compile(r"(jpeg)?images?|imgs?|(train|val|valid|test)\d*", re.IGNORECASE)


def read_path(path: Path) -> Dataset:
    """The dataset in a folder, in a file that lists its images, or behind a data.yaml."""
    if path.is_dir():
        return _read_folder(_dataset_folder(path))
    if path.suffix.lower() == ".json":
        if is_label_studio(path):
            return read_label_studio(path, [path], _images_near(path))
        if is_labelme(path) and not is_coco(path, by_name=False):
            raise InputError(f"{path}: LabelMe's labels of one image. Give the folder that holds them all.")
        return draft_coco(path, {"all": path}, {}, _images_near(path)).finish()
    if path.suffix.lower() == ".xml":
        return read_cvat(path, [path], _images_near(path))
    if path.suffix.lower() in (".yaml", ".yml"):
        return read_data_yaml(path)
    remedy = "Unpack it first" if path.suffix.lower() in (".zip", ".rar", ".tar", ".gz", ".7z") else "Give one of those"
    raise InputError(f"{path}: not a folder, a .json, a CVAT .xml or a YOLO data.yaml. {remedy}.")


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
    dataset = _read_files(root, files, kinds)
    # Only one format is read, so an image that was labelled in another would pass for a background.
    bare = {stem_of(problem.file) for problem in dataset.problems if problem.kind == "no label file"}
    bare &= {sample.name for sample in dataset.samples} if bare else bare  # a shared stem may be another image's
    labels = (file for kind in (".xml", ".json", ".txt") for file in kinds.get(kind, ()))
    if bare and (unread := [file for file in labels if composed(file.stem) in bare and _holds_labels(file)]):
        detail = f"is not read{and_more(unread)}, since its format or place differs; its image counts as a background"
        problem = Problem("unused label file", composed(key_of(unread[0], root)), detail, serious=True)
        return replace(dataset, problems=tuple(sorted([*dataset.problems, problem])))
    return dataset


def _holds_labels(file: Path) -> bool:
    return is_labelme(file) if file.suffix.lower() == ".json" else bool(peek(file).strip())


def _read_files(root: Path, files: Sequence[Path], kinds: dict[str, list[Path]]) -> Dataset:
    """Where labels lie in several formats, those that tools convert to come before the tools' own."""
    images, texts, jsons = (kinds.get(kind, []) for kind in ("image", ".txt", ".json"))
    stems = {image.stem for image in images}
    paired = [file for file in texts if file.stem in stems]
    dota = _dota_folders(paired if stems else label_files(texts, stems))
    has_yolo = any(file.parent not in dota for file in paired)
    xml = [file for file in kinds.get(".xml", []) if not file.name.lower().endswith(".aux.xml")]
    described = [file for file in kinds.get(".yaml", []) + kinds.get(".yml", []) if describes_dataset(file)]
    if described and has_yolo:
        return read_data_yaml(_only(root, described))
    if any(file.stem in stems for file in xml):
        return _read_voc(root, files, xml)
    beside = {file for file in jsons if file.stem in stems}
    labelme = beside if any(map(is_labelme, beside)) else set()
    studio = {file for file in jsons if file not in labelme and is_label_studio(file)}
    others = [file for file in jsons if file not in labelme and file not in studio]
    labelme |= {file for file in others if is_labelme(file) and not is_coco(file, by_name=False)}
    if coco := [file for file in others if file not in labelme and is_coco(file, by_name=not (paired or labelme))]:
        return read_coco(root, coco, images).finish()
    if has_yolo:
        return read_yolo(root, [file for file in files if not (dota and file.parent in dota and _is_text(file))])
    if cvat := list(filter(is_cvat, xml)):
        return read_cvat(root, cvat, files)
    if dota:
        return read_dota(root, files, [file for file in label_files(texts, stems) if file.parent in dota])
    if labelme:
        return read_labelme(root, files, sorted(labelme))
    if studio:
        return read_label_studio(root, sorted(studio), files)
    if described:
        return read_data_yaml(_only(root, described))
    if xml:
        return _read_voc(root, files, xml)
    if any(before_upload(file.stem) != file.stem for file in texts):
        return read_yolo(root, files)
    unread = f" ({key_of(jsons[0], root)} is damaged or in another format)" if jsons else ""
    raise InputError(
        f"{root}: found {len(images):,} images and no labels for them{unread}. Give a folder that holds the images "
        "with their labels, as VOC, COCO, YOLO, DOTA, CVAT, LabelMe or Label Studio has them."
    )


def _dota_folders(labels: Sequence[Path]) -> set[Path]:
    """The folders that hold DOTA's labels. One with only empty files goes with the others."""
    folders: dict[str, list[Path]] = {}
    for file in labels:
        folders.setdefault(str(file).removesuffix(file.name), []).append(file)
    kinds = {found[0].parent: is_dota(found) for found in folders.values()}
    only_dota = set(kinds.values()) - {None} == {True}
    return {folder for folder, kind in kinds.items() if kind or only_dota}


def _read_voc(root: Path, files: Sequence[Path], xml: Sequence[Path]) -> Dataset:
    """Where the standard folders exist, others beside them are copies or masks, and are left alone."""
    files = [file for file in files if not file.name.lower().endswith(".aux.xml")]
    folders = {file.parent for file in xml}
    if tiled := {up.parent for folder in folders for up in (folder, folder.parent) if up.name == "Annotations_sub"}:
        home = _only(root, sorted(tiled))  # LS-SSDD's lists name its tiles; the whole scenes would repeat them
        own = [file for file in files if TILES.match(key_of(file, home)) or (file.parent == home and _is_text(file))]
        return read_voc(home, own)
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
    """The images beside a label file, and in the folders where datasets keep them. Nothing else is searched."""
    homes = [path.parent, path.parent.parent] if CONTAINERS.fullmatch(path.parent.name) else [path.parent]
    found = []
    for home in homes:
        for entry in sorted(home.glob("[!.]*")):
            if is_image(entry):
                found.append(entry)
            elif IMAGE_FOLDER.fullmatch(entry.name) and entry.is_dir():
                found += filter(is_image, _visible(entry))
    return found
