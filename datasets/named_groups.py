"""The groups that a user names (a scene, a clip, a day), in a CSV file or by a pattern on the images' names."""

import csv
import os
import re
import warnings
from dataclasses import replace
from itertools import compress, zip_longest
from pathlib import Path

from shipbench.datasets import limits
from shipbench.datasets.dataset import Dataset, Sample
from shipbench.datasets.errors import InputError, InputWarning, and_more
from shipbench.datasets.files import composed, read_text, stem_of

EXAMPLE = "Give a CSV file with the columns image and group, or a pattern such as '^(.+)_frame'."


def is_table(groups: str | Path) -> bool:
    """Whether the user means a file, and not a pattern."""
    return isinstance(groups, Path) or groups.lower().endswith((".csv", ".tsv")) or os.path.isfile(groups)  # noqa: PTH113


def with_groups(dataset: Dataset, groups: str | Path | None) -> Dataset:
    """The dataset with the user's groups, which add to those that the search finds."""
    if groups is None:
        return dataset
    named = _listed(Path(groups).expanduser(), dataset) if is_table(groups) else _matched(str(groups), dataset)
    if not named:
        raise InputError(f"groups '{groups}': puts no image in a group, such as {dataset.samples[0].name}. {EXAMPLE}")
    if rest := [sample.name for sample in dataset.samples if sample.name not in named]:
        message = f"groups '{groups}': {rest[0]}{and_more(rest)} is in no group, so only its copies stay with it."
        warnings.warn(message, InputWarning, stacklevel=2)
    return replace(dataset, groups=named)


def _matched(pattern: str, dataset: Dataset) -> dict[str, str]:
    """What the pattern's parentheses capture, or else all that it matches. A pattern with a slash is of the path."""
    try:
        search = re.compile(composed(pattern)).search
    except re.error as error:
        raise InputError(f"groups '{pattern}': not a file, nor a regular expression ({error}). {EXAMPLE}") from error
    found = {s.name: search(_path(s, dataset) if "/" in pattern else s.name) for s in dataset.samples}
    keys = {name: " ".join(filter(None, match.groups())) or match[0] for name, match in found.items() if match}
    return {name: key for name, key in keys.items() if key}


def _path(sample: Sample, dataset: Dataset) -> str:
    if sample.path is None:
        return sample.name
    return composed(sample.path.as_posix().removeprefix(f"{dataset.root.as_posix()}/" if dataset.root else ""))


def _listed(path: Path, dataset: Dataset) -> dict[str, str]:
    """Rows of an image and its group. Lines above the first such row are titles and headings."""
    names = {key: sample.name for sample in dataset.samples for key in (_path(sample, dataset), sample.name)}
    # A spreadsheet saves 000012 as 12.
    numbers = {name.lstrip("0"): name for name in names.values() if name.isdigit()}
    if len(numbers) == sum(sample.name.isdigit() for sample in dataset.samples):
        names = numbers | names

    def image(cell: str) -> str | None:
        return names.get(composed(cell.replace("\\", "/"))) or names.get(stem_of(cell))

    lines = read_text(path, limits.LIST_BYTES).splitlines()
    rows = _rows(lines, max(",;\t", key=lambda mark: sum(mark in line for line in lines)), path)
    first = next((n for n, (_, cells) in enumerate(rows) if len(cells) > 1 and any(map(image, cells))), None)
    if first is None:
        raise InputError(f"{path}: no row has an image of {dataset.name}, such as {dataset.samples[0].name}. {EXAMPLE}")
    ours, theirs = _columns([cell.lower() for cell in rows[first - 1][1]] if first else [], len(rows[first][1]), path)
    named: dict[str, str] = {}
    for number, cells in rows[first:]:
        written, group = (cells[column] if column < len(cells) else "" for column in (ours, theirs))
        if (name := image(written)) is None:
            raise InputError(f"{path}:{number}: {dataset.name} has no image {written!r}. Correct or remove the row.")
        group = " ".join(composed(group).split())
        if group and named.setdefault(name, group) != group:
            raise InputError(f"{path}:{number}: {name} is in the groups {named[name]} and {group}. Keep it in one.")
    return named


def _rows(lines: list[str], delimiter: str, path: Path) -> list[tuple[int, list[str]]]:
    """The cells of each row that is not empty, with its line's number."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}. {EXAMPLE}") from error
    used = [any(column) for column in zip_longest(*(cells for _, cells in rows))]
    return [(number, list(compress(cells, used))) for number, cells in rows if any(cells)]


def _columns(heading: list[str], width: int, path: Path) -> tuple[int, int]:
    """Those of the image and of its group."""
    if "image" in heading and "group" in heading:
        return heading.index("image"), heading.index("group")
    if width > 2:
        raise InputError(f"{path}: has {width} columns. Head the two that count `image` and `group`.")
    return (1, 0) if heading[1:] == ["image"] or heading[:1] == ["group"] else (0, 1)
