"""The search for images that share a scene. Its arithmetic is exact, so every processor finds the same pairs."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from shipbench.datasets.copies.landmarks import Landmarks, find_landmarks, overlapping
from shipbench.datasets.copies.links import WHOLE, Copies, Link
from shipbench.datasets.copies.thumbnails import Thumbnail, make_thumbnail, resized, unchanged
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import decode

LARGEST = 32_000_000  # pixels; a larger image is halved first, to bound the memory
THREADS = 4
SAME_VIEW, MOST_COPIES = 0.98, 16  # an overlap, and how many images may share it before they count as a fixed camera's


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
    links = [Link(digests[first], digests[second], *found[first, second]) for first, second in sorted(found)]
    return _without_backdrops(links, dict(zip(digests, thumbnails, strict=True))), damaged


def _without_backdrops(links: list[Link], thumbnails: Mapping[str, Thumbnail]) -> list[Link]:
    """Many images of one view come from a fixed camera, and are copies only where nothing in the view has changed.

    Otherwise a harbour camera's whole training set would be dropped as copies of its test set.
    """
    views = Copies({digest: digest for digest in thumbnails}, [link for link in links if link.overlap >= SAME_VIEW], {})
    fixed = {digest for group in views.groups(list(thumbnails)) if len(group) > MOST_COPIES for digest in group}
    return [
        link
        for link in links
        if fixed.isdisjoint(link[:2]) or unchanged(thumbnails[link.first], thumbnails[link.second])
    ]


def _describe(path: Path) -> tuple[Landmarks, Thumbnail] | None:
    try:
        grey = decode(path, cv2.IMREAD_GRAYSCALE)
    except InputError:
        return None
    while grey.size > LARGEST:
        grey = np.asarray(cv2.pyrDown(grey))
    return find_landmarks(grey), make_thumbnail(grey)
