"""The search for images that show the same ground: spots propose a placement, and the pixels confirm it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from shipbench.datasets.copies.aligning import aligned, traced
from shipbench.datasets.copies.confirming import confirmed
from shipbench.datasets.copies.features import TURNS, Features, find_features, outline_codes
from shipbench.datasets.copies.graph import CROWD, Graph, ranks
from shipbench.datasets.copies.links import components, matrix
from shipbench.datasets.copies.neighbours import Effort, Words, distance, near_pairs
from shipbench.datasets.copies.placements import Match
from shipbench.datasets.copies.proposals import SHAPES, TEXTURE, Index, Spots
from shipbench.datasets.copies.workers import each
from shipbench.datasets.dataset import Flags, Floats, Ints, Pixels
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import open_image

PIXELS, LONGEST_SIDE = 700_000, 2048  # a larger image is shrunk
KEPT_PIXELS = 400_000_000  # an image stays in memory if it takes no more than its share of these
# The usual weights for grey all but ignore blue, which may be a polarisation of its own.
GREY, BLUE = (0.25, 0.25, 0.5), (0.0, 0.0, 1.0)
MOST_SPOTS, FEWEST_SPOTS, ALL_SPOTS = 1500, 300, 12_000_000  # for each image, and for a dataset: that bounds memory
OUTLINES, OUTLINE_TRIES = Effort(bits=32, tables=32, window=3, partners=4), 3
ROUNDS = (1, 1, 1, 1, 2, 4, 8, 16, 32)  # in each, how many of an image's untried candidates are tried
FAILURES = 4  # after so many, an image's other candidates are given up
FAINT = 8  # a candidate with a lower score is mostly chance, and is tried only for an image of a small scene
SCENE_ROUNDS = (6, 12, 32, 64)  # as ROUNDS, for the shapes that would join a scene to another
SCENE_TRIES, ALL_TRIES = 3, 10_000  # the most of those: for each image, and for a dataset

T = TypeVar("T")
Outcome = tuple[Match | None, bool]  # and whether the two images came near to a match


class _Description(NamedTuple):
    size: tuple[int, ...]
    in_colour: bool
    spots: tuple[Features, Features]
    outlines: Words
    kept: Pixels | None


def search(paths: Sequence[Path]) -> tuple[Ints, Floats, Flags]:
    """[P, 2] pairs of images, the lower first; their [P, 2, 3] placements; and which images do not decode."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # its own threads only hinder ours on such small pictures
    try:
        graph = _Search(paths).run()
        return graph.pairs, graph.placements, graph.sizes[:, 0] == 0
    finally:
        cv2.setNumThreads(threads)


def _decode(path: Path, weights: tuple[float, ...] = GREY) -> tuple[Pixels, bool]:
    """In grey, and whether the image is in colour."""
    with open_image(path) as image:
        pixels = image.reduced(4 * PIXELS)
    in_colour = bool(np.ptp(pixels[::16, ::16], axis=2).any())
    grey = cv2.transform(pixels, np.array([weights])) if in_colour else cv2.extractChannel(pixels, 0)
    if (factor := min((PIXELS / grey.size) ** 0.5, LONGEST_SIDE / max(grey.shape))) < 1:
        size = [max(round(side * factor), 1) for side in grey.shape[::-1]]
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    return np.asarray(grey, np.uint8), in_colour


class _Search:
    """Links are added only between rounds, so the number of cores has no part in the result."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths, self.count = paths, len(paths)
        self.graph, self.in_colour = Graph(np.zeros((self.count, 2), np.int64)), np.zeros(self.count, np.bool_)
        self.kept: dict[int, Pixels] = {}
        self.recent = lru_cache(128)(lambda number, weights: _decode(paths[number], weights)[0])
        self.doubtful: list[tuple[Ints, Floats]] = []

    def run(self) -> Graph:
        texture, shapes, outlines = self._describe()
        if self.count > 1:
            self._try_texture(texture, range(self.count))
            self._try_outlines(outlines)
            # In a long clip, a spot has no partners to spare for other views.
            if len(among := self.graph.thinned()) < self.count:
                self._try_texture(texture, among)
            del texture
            self._try_shapes(shapes, among)
            self._try_doubtful()
        return self.graph

    def _read(self, first: int, second: int, weights: tuple[float, ...] = GREY) -> tuple[Pixels, Pixels]:
        ours, theirs = (
            self.kept[n] if n in self.kept and (weights == GREY or not self.in_colour[n]) else self.recent(n, weights)
            for n in (first, second)
        )
        return ours, theirs

    def _describe(self) -> tuple[Index, Index, Words]:
        """The spots of the texture, those that stand out, and the [N, 8, 2] codes of the whole pictures."""
        most = min(max(ALL_SPOTS // self.count, FEWEST_SPOTS), MOST_SPOTS)

        def describe(number: int) -> _Description | None:
            try:
                grey, in_colour = _decode(self.paths[number])
            except InputError:
                return None
            kept = grey if grey.size * self.count <= KEPT_PIXELS else None
            return _Description(grey.shape[::-1], in_colour, find_features(grey, most), outline_codes(grey), kept)

        texture, shapes = Index(self.graph.sizes, most), Index(self.graph.sizes, most)
        outlines = np.zeros((self.count, len(TURNS), 2), np.uint64)
        for n, found in enumerate(each(describe, self.count)):
            texture.append(n, found.spots[0] if found else None)
            shapes.append(n, found.spots[1] if found else None)
            if found:
                self.graph.sizes[n], self.in_colour[n], outlines[n] = found.size, found.in_colour, found.outlines
            if found and found.kept is not None:
                self.kept[n] = found.kept
        return texture, shapes, outlines

    def _confirm(self, first: int, second: int, placement: Floats) -> Outcome:
        return confirmed(*self._read(first, second), placement), False

    def _try_texture(self, index: Index, among: Sequence[int]) -> None:
        """Each image's best candidates go first. Most of the others then follow from the links, at no cost."""

        def place(first: int, second: int, matches: Spots) -> Outcome:
            if not (placements := index.propose(first, second, matches)):
                return None, False
            images = self._read(first, second)
            found = next(filter(None, (confirmed(*images, placement) for placement in placements)), None)
            return found or traced(*images, placements[0]), False

        candidates = index.candidates(TEXTURE, among)
        images, scores = candidates.images, candidates.scores
        left, failures = np.arange(len(images)), np.zeros(self.count, np.int64)
        for reach in ROUNDS:
            scenes = components(self.graph.pairs, self.count)
            is_lone = np.bincount(scenes)[scenes] <= CROWD
            hopes = (failures < FAILURES)[images[left]] & (is_lone[images[left]] | (scores[left, None] >= FAINT))
            kept = hopes.any(axis=1) & self.graph.wanted(images[left])
            left, hopes = left[kept], hopes[kept]
            is_due = (hopes & (ranks(images[left], scores[left]) < reach)).any(axis=1)
            rows, left = left[is_due], left[~is_due]
            failures += np.bincount(self._try(images[rows], candidates.clues(rows), place)[0], minlength=self.count)

    def _try_shapes(self, index: Index, among: Sequence[int]) -> None:
        """Each image gets one try. Then each scene gets a few to join another, and more if it has met a look-alike."""

        def align(first: int, second: int, matches: Spots) -> Outcome:
            guess = index.guess(first, second, matches)
            found, is_alike = aligned(*self._read(first, second), *guess)
            if is_alike and not found and (self.in_colour[first] or self.in_colour[second]):
                found, _ = aligned(*self._read(first, second, BLUE), *guess)
            return found, is_alike

        candidates = index.candidates(SHAPES, among)
        images, scores = candidates.images, candidates.scores
        left, spare = np.flatnonzero(self.graph.wanted(images)), min(SCENE_TRIES * self.count, ALL_TRIES)
        is_due = ranks(images[left], scores[left]).min(axis=1) == 0
        alike = self._try(images[left[is_due]], candidates.clues(left[is_due]), align)[1]
        alike = np.append(alike, np.flatnonzero(self.in_colour))  # false colour blurs the speckle that would place them
        for number, reach in enumerate(SCENE_ROUNDS):
            left, scenes = left[~is_due], components(self.graph.pairs, self.count)
            left = left[scenes[images[left, 0]] != scenes[images[left, 1]]]
            ends = scenes[images[left]]
            places = np.where(np.isin(ends, scenes[alike]) | (not number), ranks(ends, scores[left]), reach).min(axis=1)
            is_due = (places < reach) & (np.bincount(places).cumsum() <= spare)[places]
            spare -= int(is_due.sum())
            alike = np.append(alike, self._try(images[left[is_due]], candidates.clues(left[is_due]), align)[1])

    def _try_outlines(self, outlines: Words) -> None:
        """Whole pictures, which may be too small for spots, or stretched too far."""
        images = np.flatnonzero(np.bitwise_count(outlines[:, 0]).sum(axis=1) >= 32)
        codes = outlines[images].reshape(-1, 2)
        found = near_pairs(codes, OUTLINES)
        found = found[self.graph.wanted(images[found // len(TURNS)])]
        bits = distance(*codes[found.T]).astype(np.float64)
        pairs, turns = images[found // len(TURNS)], TURNS[found % len(TURNS)].astype(np.float64)
        linear = turns[:, 1] @ turns[:, 0].swapaxes(1, 2)
        rows = np.argsort(bits, kind="stable")
        rows = rows[np.unique(np.column_stack([pairs, linear.reshape(-1, 4)])[rows], axis=0, return_index=True)[1]]
        rows = rows[ranks(pairs[rows], -bits[rows]).min(axis=1) < OUTLINE_TRIES]
        placements = np.concatenate([linear, 0.5 - linear.sum(axis=2, keepdims=True) / 2], axis=2)
        self._try(pairs[rows], list(placements[rows]), self._confirm)

    def _try_doubtful(self) -> None:
        """Overlaps that are too thin for spots, and for a chain of placements to be sure of."""
        if self.doubtful:
            pairs, placements = map(np.concatenate, zip(*self.doubtful, strict=True))
            rows = np.unique(pairs, axis=0, return_index=True)[1]
            rows = rows[self.graph.wanted(pairs[rows])]
            self._try(pairs[rows], list(placements[rows]), self._confirm)

    def _try(self, pairs: Ints, clues: Sequence[T], place: Callable[[int, int, T], Outcome]) -> tuple[Ints, Ints]:
        """Link the [P, 2] pairs that one of their clues places. Returns the images of failures, and of near matches."""
        if not len(pairs):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        held = defaultdict(list)
        for (first, second), clue in zip(pairs.tolist(), clues, strict=True):
            held[first, second].append(clue)
        # Neighbours are taken together, so that few images are decoded twice.
        places = np.argsort(reverse_cuthill_mckee(matrix(pairs, self.count))).tolist()
        waiting = sorted(held, key=lambda pair: sorted((places[pair[0]], places[pair[1]])))

        def job(number: int) -> Outcome:
            outcomes = [place(*waiting[number], clue) for clue in held[waiting[number]]]
            return next((match for match, _ in outcomes if match), None), any(is_near for _, is_near in outcomes)

        matches, is_near = zip(*each(job, len(waiting)), strict=True)
        found = {pair: match for pair, match in zip(waiting, matches, strict=True) if match}
        self.doubtful.append(self.graph.add(dict(sorted(found.items()))))
        tried = np.array(waiting, np.int64)
        return tried[[match is None for match in matches]].ravel(), tried[list(is_near)].ravel()
