"""The datasets that are known by name, and how each is told from its content."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shipbench.datasets.cache import cache_root
from shipbench.datasets.dataset import Dataset

SIMULATED_MARK = "SIMULATED"  # a file that the simulator leaves beside what it writes

# Of `labels_digest`. Edited labels, and the rotated and COCO forms, match neither.
SSDD_LABEL_SETS = {
    "407d89c7a4461d26e7ed254f1b1a7aa22760829b36867544846126a76a02a13f": "official",
    "9ee72693f89d052ab7e4968c7c7f656478e4333e2f0455f41dd423f792828e3d": "old",
}
SSDD_FIRST_SIZE = (416, 323)
SSDD_NAMES = [f"{number:06d}" for number in range(1, 1161)]


@dataclass(frozen=True)
class Known:
    """Where a dataset may lie under the data folder, and where it comes from."""

    folders: tuple[str, ...]  # besides its own name; compared without case
    source: str
    classes: tuple[str, ...] | None = None  # for labels that name none


KNOWN = {
    "ssdd": Known(("Official-SSDD-OPEN", "Official-SSDD"), "github.com/TianwenZhang0825/Official-SSDD"),
    "ssdd-old-labels": Known((), "the VOC labels in github.com/Lemon-L7/efficient-pytorch-ship"),
    "sar-ship-dataset": Known(("ship_dataset_v0",), "github.com/CAESAR-Radi/SAR-Ship-Dataset", ("ship",)),
    "hrsid": Known(("HRSID_JPG",), "github.com/chaozhong2010/HRSID"),
    "sardet-100k": Known(("SARDet_100K",), "github.com/zcablii/SARDet_100K"),
    "land-fire": Known((), "the VOC fire set in github.com/gengyanlei/fire-smoke-detect-yolov4"),
}


def locate(name: str) -> Path | None:
    """A known dataset's folder: under $SHIPBENCH_DATA, or else in the cache."""
    wanted = folder_names(name, KNOWN[name])
    data = [Path(chosen).expanduser().absolute()] if (chosen := os.environ.get("SHIPBENCH_DATA")) else []
    for home in (*data, cache_root() / "datasets"):
        present = {folder.name.lower(): folder for folder in sorted(home.glob("*")) if folder.is_dir()}
        if found := next((present[folder] for folder in wanted if folder in present), None):
            return found
    return None


def labels_digest(dataset: Dataset) -> str:
    """Hashes the boxes of each image, whatever their file format and their order in it."""
    samples = dataset.samples
    owners = np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples])
    columns = [
        np.concatenate([getattr(sample, name) for sample in samples]) for name in ("boxes", "labels", "difficult")
    ]
    table = np.column_stack([owners, *columns]).round(6) + 0.0
    return hashlib.sha256(table[np.lexsort(table.T[::-1])].astype("<f8").tobytes()).hexdigest()


def identify(dataset: Dataset) -> Dataset:
    """The dataset under its known name and label set, where its content shows them."""
    if _is_simulated(dataset):
        return replace(dataset, label_set="simulated", simulated=True)
    samples = dataset.samples
    is_ships = dataset.classes in (("ship",), ("0",)) and (samples[0].width, samples[0].height) == SSDD_FIRST_SIZE
    if is_ships and [sample.name for sample in samples] == SSDD_NAMES:
        return _as_ssdd(dataset)
    for name, known in KNOWN.items():
        if name not in ("ssdd", "ssdd-old-labels") and dataset.name.lower() in folder_names(name, known):
            return as_known(dataset, name)
    return dataset


def folder_names(name: str, known: Known) -> list[str]:
    return [name, *(folder.lower() for folder in known.folders)]


def as_known(dataset: Dataset, name: str) -> Dataset:
    named = KNOWN[name].classes
    return replace(dataset, name=name, classes=named if named and dataset.classes == ("0",) else dataset.classes)


def _as_ssdd(dataset: Dataset) -> Dataset:
    """SSDD's test images are those whose numbers end in 1 or 9, so a copy without its lists still has its split."""
    splits = dataset.splits
    if "all" in splits:
        test = tuple(sample for sample in splits["all"] if sample.name[-1] in "19")
        splits = {"train": tuple(sample for sample in splits["all"] if sample.name[-1] not in "19"), "test": test}
    label_set = SSDD_LABEL_SETS.get(labels_digest(dataset), "other")
    return replace(dataset, name="ssdd", classes=("ship",), label_set=label_set, splits=splits)


def _is_simulated(dataset: Dataset) -> bool:
    """The mark lies at the root, or beside or just above the images: a label file elsewhere may point at those."""
    images = [part[0].path.parent for part in dataset.splits.values() if part[0].path]
    folders = {up for folder in (dataset.root, *images) if folder for up in (folder, folder.parent)}
    return any((folder / SIMULATED_MARK).is_file() for folder in folders)
