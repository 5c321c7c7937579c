"""What file names tell of images' origins: the source of an export's copies, the clip of a frame, a tile's place."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shipbench.datasets.dataset import Floats, Ints, Sample

ROBOFLOW = re.compile(r"(.+?)(?:_(?:jpe?g|png|bmp|tiff?|webp)\.rf\.[0-9a-z]{20,32})+", re.IGNORECASE)
FRAME = re.compile(r"(.+[._](?:mp4|m4v|mov|avi|mkv|webm|wmv|flv|mpe?g|mts))[-_ ]+(?:frame[-_ ]?)?\d+", re.IGNORECASE)
FOUR_EDGES = re.compile(r"(.+)_(\d{1,6})_(\d{1,6})_(\d{1,6})_(\d{1,6})")  # HRSID's and SAHI's
CORNER = re.compile(r"(.+__[\d.]+)__(\d{1,6})___(\d{1,6})")  # DOTA's and MMRotate's: the scene, its zoom, x and y


class Tile(NamedTuple):
    scene: str
    left: int
    top: int
    width: int
    height: int


def source_of(sample: Sample) -> str | None:
    """Roboflow names each changed copy SOURCE_jpg.rf.HASH."""
    found = ROBOFLOW.fullmatch(_stem(sample))
    return found[1] if found else None


def clip_of(sample: Sample) -> str | None:
    """A frame is named after its video file, as in harbour_mp4-26."""
    found = FRAME.fullmatch(source_of(sample) or _stem(sample))
    return found[1] if found else None


def tile_of(sample: Sample) -> Tile | None:
    """Four numbers are edges only if they give the image's size, or a square that an export has resized."""
    source, size = source_of(sample), (sample.width, sample.height)
    if found := FOUR_EDGES.fullmatch(source or _stem(sample)):
        a, b, c, d = map(int, found.groups()[1:])
        if (c - a, d - b) == size != (d - c, b - a):
            return Tile(found[1], a, b, *size)
        if (d - c, b - a) == size or (source and d - c == b - a >= 128):
            return Tile(found[1], c, a, d - c, b - a)
    elif not source and (found := CORNER.fullmatch(_stem(sample))):
        return Tile(found[1], int(found[2]), int(found[3]), *size)
    return None


def overlapping_tiles(samples: Sequence[Sample]) -> tuple[Ints, Floats]:
    """[P, 2] pairs of samples whose names say that they overlap, and their placements."""
    scenes = defaultdict[str, dict[Tile, int]](dict)
    for number, sample in enumerate(samples):
        if (tile := tile_of(sample)) and tile.width and tile.height:
            scenes[tile.scene].setdefault(tile, number)
    found = [(np.empty((0, 2), np.int64), np.empty((0, 2, 3)))]
    for tiles in (tiles for tiles in scenes.values() if len(tiles) > 1):
        from scipy.spatial import KDTree

        start, size = np.split(np.array([tile[1:] for tile in tiles], np.float64), 2, axis=1)
        pairs = KDTree(start / size.max(axis=0)).query_pairs(1, p=np.inf, output_type="ndarray")
        ours, theirs = pairs[((start + size)[pairs].min(axis=1) > start[pairs].max(axis=1)).all(axis=1)].T
        linear, shift = size[ours, None] * np.eye(2), start[ours] - start[theirs]
        placements = np.concatenate([linear, shift[..., None]], axis=2) / size[theirs, :, None]
        found.append((np.array(list(tiles.values()))[np.column_stack([ours, theirs])], placements))
    pairs, placements = map(np.concatenate, zip(*found, strict=True))
    return pairs, placements


def _stem(sample: Sample) -> str:
    return sample.path.stem if sample.path else sample.name
