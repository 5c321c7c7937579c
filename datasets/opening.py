"""From a name or a path to a Dataset."""

import os
from dataclasses import replace
from pathlib import Path

from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError, MissingDataset
from shipbench.datasets.formats.recognise import read_path
from shipbench.datasets.known import KNOWN, as_known, identify, locate

NAMES = (*KNOWN, "simulated")


def open_dataset(data: str | Path, *, fetch: bool = False) -> Dataset:
    """Open a known dataset by name, or a folder, COCO file or data.yaml by path. Its files are only read.

    A string that is a known name is that dataset; write `./ssdd` for a folder of the same name. With `fetch`, a known
    dataset that is missing is downloaded if it can be.
    """
    if isinstance(data, str) and data in NAMES:
        return _open_known(data, fetch)
    path = Path(os.path.abspath(os.path.expanduser(data)))  # noqa: PTH100, PTH111
    if os.path.exists(path) and str(data):  # noqa: PTH110
        return _open_path(path)
    if str(data).lower() in NAMES:
        return _open_known(str(data).lower(), fetch)
    import difflib

    near = difflib.get_close_matches(str(data).lower(), NAMES, n=1)
    hint = f"Did you mean {near[0]}?" if near else f"Give a path, or one of {', '.join(NAMES)}."
    raise InputError(f"{data}: no such file or folder, and no known dataset. {hint}")


def _open_path(path: Path) -> Dataset:
    try:
        dataset = identify(read_path(path))
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}. Check the path and its permissions.") from error
    if dataset.name == "ssdd" and dataset.label_set == "old" and not dataset.samples[0].path:
        beside = path.with_name("ssdd")
        if images := (beside if beside != path and beside.is_dir() else locate("ssdd")):
            return _with_images(dataset, identify(read_path(images)))
    return dataset


def _open_known(name: str, fetch: bool) -> Dataset:
    if name == "simulated":
        from shipbench.datasets.simulator.builtin import builtin_folder

        return replace(_open_path(builtin_folder()), name=name)
    folder = locate(name)
    if folder is None:
        from shipbench.datasets import download

        if not fetch:
            raise MissingDataset(f"{name} is not under $SHIPBENCH_DATA or in the cache. {download.remedy(name)}")
        folder = download.fetch(name)
    dataset = _open_path(folder)
    if name == "ssdd-old-labels":
        return dataset if dataset.samples[0].path else _with_images(dataset, _open_known("ssdd", fetch))
    return as_known(dataset, name)


def _with_images(labels: Dataset, images: Dataset) -> Dataset:
    """One dataset's labels on another's images, splits and subsets."""
    own = {sample.name: sample for sample in labels.samples}
    if lacking := [sample.name for sample in images.samples if sample.name not in own]:
        raise InputError(f"{labels.root}: has no labels for {lacking[0]} of {images.root}. Complete the label set.")
    splits = {
        part: tuple(replace(own[image.name], path=image.path, width=image.width, height=image.height) for image in held)
        for part, held in images.splits.items()
    }
    return replace(labels, splits=splits, subsets=images.subsets)
