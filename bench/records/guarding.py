"""Nothing is ever written into a dataset."""

from pathlib import Path

from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError


def refuse_inside(out: Path, dataset: Dataset, option: str) -> None:
    """A dataset's place is its root and the folders of its images, which a COCO file or a data.yaml may lie outside."""
    folders = {sample.path.parent for sample in dataset.samples if sample.path} | {dataset.root}
    target = out.resolve()
    for folder in folders:
        if folder is not None and target.is_relative_to(folder.resolve()):
            raise InputError(f"{out} is inside the dataset {folder}, which is never written to. Give another {option}.")
