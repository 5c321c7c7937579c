"""The search for images that share a scene. It works in whole numbers, so every processor finds the same pairs."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from shipbench.datasets.copies.landmarks import Landmarks, find_landmarks, overlapping
from shipbench.datasets.copies.links import WHOLE, Link
from shipbench.datasets.copies.thumbnails import Thumbnail, make_thumbnail, resized
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import decode

LARGEST = 32_000_000  # pixels; a larger image is halved first, to bound the memory
THREADS = 4


def search(contents: Mapping[str, Path]) -> tuple[list[Link], list[str]]:
    """The links among distinct contents, and the contents that do not decode."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, THREADS))
    try:
        described = dict(zip(contents, pool.map(_describe, contents.values()), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    readable = {digest: found for digest, found in described.items() if found}
    damaged = [digest for digest in contents if digest not in readable]
    if len(readable) < 2:
        return [], damaged
    digests = list(readable)
    landmarks, thumbnails = zip(*readable.values(), strict=True)
    found = dict.fromkeys(resized(thumbnails), ("copy", 1.0))
    for first, second, overlap in sorted(overlapping(landmarks), key=lambda entry: entry[2]):
        is_copy = overlap == 1 and np.array_equal(landmarks[first].size, landmarks[second].size)
        found[first, second] = (
            "copy" if is_copy else "shifted" if overlap >= WHOLE else "overlapping",
            round(overlap, 3),
        )
    return [Link(digests[first], digests[second], *found[first, second]) for first, second in sorted(found)], damaged


def _describe(path: Path) -> tuple[Landmarks, Thumbnail] | None:
    try:
        grey = decode(path, cv2.IMREAD_GRAYSCALE)
    except InputError:
        return None
    while grey.size > LARGEST:
        grey = np.asarray(cv2.pyrDown(grey))
    return find_landmarks(grey), make_thumbnail(grey)
