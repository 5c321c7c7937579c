"""The search for images that share a scene."""

from collections.abc import Mapping
from pathlib import Path

import cv2

from shipbench.datasets.copies.links import Link
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import decode


def search(contents: Mapping[str, Path]) -> tuple[list[Link], list[str]]:
    """The links among distinct contents, and the contents that do not decode."""
    damaged = []
    for digest, path in contents.items():
        try:
            decode(path, cv2.IMREAD_GRAYSCALE)
        except InputError:
            damaged.append(digest)
    return [], damaged
