"""DOTA: a text file for each image, with a row of four corners in pixels, a class and a difficulty for each object."""

import re
from collections.abc import Sequence
from pathlib import Path

from shipbench.datasets import limits
from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import peek, read_lines, split_row
from shipbench.datasets.formats.layout import read_paired
from shipbench.datasets.formats.shapes import Annotation, Shape, annotation, points

HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
ROW = re.compile(r"(?:[-+.\d][-+.,\deE]{0,40}[;\s]+|[-+.\d][-+.\deE]{0,40},){8}[^-+.,;#\d\s]")


def is_dota(labels: Sequence[Path]) -> bool | None:
    """Whether the text files of one folder are DOTA's, by the first that is not empty. None if all are."""
    for path in labels:
        for line in map(str.strip, peek(path).decode("utf-8-sig", "replace").splitlines()):
            if line and not line.startswith("#"):
                in_place = path.parent.name.lower().startswith("labeltxt") and len(line.split()) == 10
                return in_place or bool(HEADER.match(line) or ROW.match(line))
    return None


def read_dota(root: Path, files: Sequence[Path], labels: Sequence[Path]) -> Dataset:
    return read_paired(root, files, labels, "dota1", read_annotation)


def read_annotation(path: Path) -> Annotation:
    lines = read_lines(path, limits.LABEL_BYTES)
    return annotation(_shape(text, path, line) for line, text in lines if text.strip(",;") and not HEADER.match(text))


def _shape(text: str, path: Path, line: int) -> Shape:
    fields = split_row(text)
    name = fields[8:]
    # 1 is difficult, and DOTA's own tiling writes 2 for an object that a tile's edge cuts.
    difficult = len(name) > 1 and name[-1] in ("0", "1", "2") and name.pop() != "0"
    try:
        corners = [float(field.replace(",", ".")) for field in fields[:8]]
    except ValueError:
        name = []
    if not name or (len(name) > 1 and re.fullmatch(r"[-+.,\d]+", name[-1])):
        raise InputError(
            f"{path}:{line}: {text[:80]!r} is not a row of DOTA labels. "
            "Write `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`, where difficult is 0 or 1."
        )
    return Shape(" ".join(name), f"line {line}", points(corners), difficult)
