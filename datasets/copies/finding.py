"""The copies among some samples, searched for once and then read from the cache."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shipbench.datasets import cache, limits
from shipbench.datasets.copies.links import Copies, Link
from shipbench.datasets.dataset import Dataset, Sample
from shipbench.datasets.files import read_bytes


def content_digests(samples: Sequence[Sample]) -> dict[str, str]:
    """Image name -> the SHA-256 of its file, for the images on disk."""
    paths = {sample.name: sample.path for sample in samples if sample.path}
    return dict(zip(paths, cache.per_file("sha256", list(paths.values()), _digest, str), strict=True))


def find_copies(samples: Sequence[Sample]) -> Copies:
    """The result depends on the images' bytes alone, never on their names, order or place."""
    paths = {sample.name: sample.path for sample in samples if sample.path}
    digests = content_digests(samples)
    contents = dict(sorted({digest: paths[name] for name, digest in digests.items()}.items()))
    file = cache.entry("copies6", "".join(contents))
    found = cache.load(file, tuple[list[Link], list[str]]) if contents else ([], [])
    if found is None:
        from shipbench.datasets.copies.search import search

        found = search(contents)
        cache.store(file, found)
    links, damaged = found[0], set(found[1])
    unreadable = {name: str(paths[name]) for name, digest in digests.items() if digest in damaged}
    return Copies(digests, links, unreadable)


def sharing_ground(samples: Sequence[Sample], others: Sequence[Sample]) -> list[Sample]:
    """Those of the samples that share ground with one of the others, which may be of another dataset."""
    ours = [replace(sample, name=f"ours/{number}") for number, sample in enumerate(samples)]
    theirs = [replace(sample, name=f"theirs/{number}") for number, sample in enumerate(others)]
    shared = find_copies([*ours, *theirs]).touching((s.name for s in theirs), (s.name for s in ours))
    return [sample for sample, renamed in zip(samples, ours, strict=True) if renamed.name in shared]


def scene_numbers(dataset: Dataset) -> dict[str, int]:
    """Image name -> the number of its scene, in the one grouping of the whole dataset."""
    return copy_groups(dataset.samples)


def copy_groups(samples: Sequence[Sample]) -> dict[str, int]:
    """Image name -> the number of its group of copies. An image that is not on disk is a group of its own."""
    return number_groups(find_copies(samples), samples)


def number_groups(copies: Copies, samples: Sequence[Sample]) -> dict[str, int]:
    groups = copies.groups(sorted(sample.name for sample in samples))
    numbers = {name: number for number, group in enumerate(groups) for name in group}
    return {sample.name: numbers[sample.name] for sample in samples}


def _digest(path: Path) -> str:
    return hashlib.sha256(read_bytes(path, limits.IMAGE_BYTES)).hexdigest()
