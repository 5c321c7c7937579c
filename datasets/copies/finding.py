"""The copies among some samples, searched for once and then read from the cache."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shipbench.datasets import cache
from shipbench.datasets.copies.links import Copies
from shipbench.datasets.copies.names import clip_of, overlapping_tiles, source_of
from shipbench.datasets.dataset import Dataset, Floats, Ints, Sample
from shipbench.datasets.errors import InputError


def content_digests(samples: Sequence[Sample]) -> dict[str, str]:
    """Image name -> the SHA-256 of its file, for the images on disk."""
    paths = {sample.name: sample.path for sample in samples if sample.path}
    return dict(zip(paths, cache.per_file("sha256", list(paths.values()), _digest, str), strict=True))


def find_copies(dataset: Dataset) -> Copies:
    """What the pixels, the file names and the user's groups tell. The images' order and place have no part in it."""
    samples = dataset.samples
    copies = _by_pixels(samples)
    nodes = np.array([copies.nodes[sample.name] for sample in samples], np.int64)
    tiles, placements = overlapping_tiles(samples)
    pairs, placements = np.concatenate([copies.pairs, nodes[tiles]]), np.concatenate([copies.placements, placements])
    rows = np.unique(np.sort(pairs) @ (len(nodes), 1), return_index=True)[1]
    rows = rows[pairs[rows, 0] != pairs[rows, 1]]
    named = _alike(map(clip_of, samples)), _alike(dataset.groups.get(sample.name) for sample in samples)
    sources = nodes[_alike(map(source_of, samples))]
    return replace(
        copies, pairs=pairs[rows], placements=placements[rows], sources=sources, named=nodes[np.concatenate(named)]
    )


def sharing_ground(samples: Sequence[Sample], others: Sequence[Sample]) -> list[Sample]:
    """Those of the samples that share ground with one of the others, which may be of another dataset.

    Only the pixels count, since two datasets may use one name for different things.
    """
    ours = [replace(sample, name=f"ours/{number}") for number, sample in enumerate(samples)]
    theirs = [replace(sample, name=f"theirs/{number}") for number, sample in enumerate(others)]
    shared = _by_pixels([*ours, *theirs]).touching([s.name for s in theirs], [s.name for s in ours])
    return [sample for sample, renamed in zip(samples, ours, strict=True) if renamed.name in shared]


def scene_numbers(dataset: Dataset) -> dict[str, int]:
    """Image name -> the number of its scene, in the one grouping of the whole dataset."""
    return number_scenes(find_copies(dataset), dataset.samples)


def number_scenes(copies: Copies, samples: Sequence[Sample]) -> dict[str, int]:
    groups = copies.groups(sorted(sample.name for sample in samples))
    numbers = {name: number for number, group in enumerate(groups) for name in group}
    return {sample.name: numbers[sample.name] for sample in samples}


def _by_pixels(samples: Sequence[Sample]) -> Copies:
    paths = {sample.name: sample.path for sample in samples if sample.path}
    digests = content_digests(samples)
    contents = dict(sorted({digest: paths[name] for name, digest in digests.items()}.items()))
    numbers = {digest: number for number, digest in enumerate(contents)}
    nodes = {name: numbers[digest] for name, digest in digests.items()}
    nodes |= {name: len(contents) + n for n, name in enumerate(s.name for s in samples if not s.path)}
    pairs, placements, damaged = _searched(contents)
    unreadable = {name: str(paths[name]) for name in digests if nodes[name] in damaged}
    return Copies(digests, unreadable, nodes, pairs, placements, pairs[:0], pairs[:0])


def _searched(contents: Mapping[str, Path]) -> tuple[Ints, Floats, set[int]]:
    file = cache.entry("copies8", "".join(contents))
    found = cache.load(file, tuple[bytes, set[int]]) if contents else (b"", set())
    if found is None or len(found[0]) % 64:
        from shipbench.datasets.copies.search import search

        pairs, placements, damaged = search(list(contents.values()))
        table = np.column_stack([pairs, placements.reshape(-1, 6)])
        found = table.astype("<f8").tobytes(), set(np.flatnonzero(damaged).tolist())
        cache.store(file, found)
    table = np.frombuffer(found[0], "<f8").reshape(-1, 8)
    return table[:, :2].astype(np.int64), table[:, 2:].reshape(-1, 2, 3), found[1]


def _alike(keys: Iterable[str | None]) -> Ints:
    """[P, 2]: each place with the first that has its key."""
    firsts: dict[str, int] = {}
    pairs = [(firsts.setdefault(key, place), place) for place, key in enumerate(keys) if key is not None]
    return np.array([pair for pair in pairs if pair[0] != pair[1]], np.int64).reshape(-1, 2)


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error
