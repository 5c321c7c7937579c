"""A split as a small file that others can use on their own copy of the dataset."""

import os
from collections import Counter
from pathlib import Path
from typing import Literal

import msgspec

from shipbench.datasets import limits
from shipbench.datasets.atomic import write_whole
from shipbench.datasets.dataset import Dataset, Split
from shipbench.datasets.errors import InputError, and_more
from shipbench.datasets.files import composed, read_json


class SplitFile(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Image names by part. Only `train` and `test` are needed, so one can be written by hand."""

    format: Literal[1] = 1
    dataset: str | None = None
    label_set: str | None = None
    policy: str | None = None
    fingerprint: str | None = None
    train: list[str]
    val: list[str] = []
    test: list[str]
    dropped: list[str] = []
    set_aside: list[str] = []


def export_split(split: Split, path: Path) -> None:
    """A file that holds anything else is never replaced: even an earlier split may be the only record of a result."""
    train, val, test = ([sample.name for sample in part] for part in (split.train, split.val, split.test))
    content = SplitFile(
        dataset=split.dataset.name,
        label_set=split.dataset.label_set,
        policy=split.policy,
        fingerprint=split.fingerprint,
        train=train,
        val=val,
        test=test,
        dropped=list(split.dropped),
        set_aside=list(split.set_aside),
    )
    text = msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n"
    try:
        if not os.path.lexists(path):
            write_whole(path, text)
        elif not (path.is_file() and path.stat().st_size == len(text) and path.read_bytes() == text):
            raise InputError(f"{path} exists, and would be replaced. Remove it, or give --out a new file.")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a file that can be written.") from error


def read_split_file(path: Path, dataset: Dataset) -> SplitFile:
    content = read_json(path, SplitFile, "an exported split, with lists of names in train and test", limits.LIST_BYTES)
    parts = [content.train, content.val, content.test]
    for part in parts:
        part[:] = dict.fromkeys(map(composed, part))
    counts = Counter(name for part in parts for name in part)
    known = {sample.name for sample in dataset.samples}
    if unknown := [name for name in counts if name not in known]:
        made_for = f"It was made for {content.dataset}" if content.dataset not in (None, dataset.name) else "Correct it"
        raise InputError(f"{path}: {dataset.name} has no image {unknown[0]!r}{and_more(unknown)}. {made_for}.")
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"{path}: {twice[0]!r} is in two parts{and_more(twice)}. Keep each image in one.")
    return content
