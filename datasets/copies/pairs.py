"""The pairs of a dataset's images that share ground, as the audit lists them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, combinations_with_replacement, product

import numpy as np

from shipbench.datasets.copies.links import Copies
from shipbench.datasets.copies.names import source_of
from shipbench.datasets.copies.placements import IDENTITY, WHOLE, shares
from shipbench.datasets.dataset import Dataset, Floats

PAIRS_PER_LINK = 10_000  # so that thousands of identical tiles do not list millions of pairs
ALL, SAME_ZOOM = 0.98, 0.03


@dataclass(frozen=True, order=True)
class Pair:
    """Two images that share ground. Across splits, the first is from the one that is held out."""

    first: str
    second: str
    first_split: str
    second_split: str
    # "identical", "copy", "zoomed", "shifted" or "overlapping"; or, with no placement, "source", "clip" or "group"
    kind: str
    overlap: float = 0.0  # the larger of the two images' shares of the common ground
    zoom: float = 1.0  # how much larger the second shows it
    mirrored: bool = False  # from left to right, before the turn
    turn: int = 0  # degrees clockwise
    placement: Floats | None = field(default=None, compare=False, repr=False)

    def as_json(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "placement"}

    def relation(self) -> str:
        """In a few words."""
        if self.placement is None:
            return f"of one {self.kind}"
        words = [f"zoomed {self.zoom:.2f} times" if self.kind == "zoomed" else self.kind]
        words += ["mirrored"] * self.mirrored + [f"turned by {self.turn} degrees"] * bool(self.turn)
        return ", ".join(words + [f"{self.overlap:.0%} in common"] * (self.kind not in ("identical", "copy")))


def list_pairs(dataset: Dataset, copies: Copies) -> list[Pair]:
    """Those with a placement; and one for each other held-out image that may not be parted from another split."""
    parts = {part: dataset.splits[part] for part in ("test", "val", "train", "all") if part in dataset.splits}
    names = {part: [sample.name for sample in samples] for part, samples in parts.items()}
    pairs, samples = list(_placed(dataset, copies, names)), {sample.name: sample for sample in dataset.samples}
    listed = {(pair.first, pair.first_split, pair.second_split) for pair in pairs}
    for ours, theirs in combinations(parts, 2):
        for name, other in copies.touching(names[theirs], names[ours]).items():
            if (name, ours, theirs) not in listed:
                is_source = (source_of(samples[name]) or 0) == source_of(samples[other])
                is_group = dataset.groups.get(name, 0) == dataset.groups.get(other)
                kind = "source" if is_source else "group" if is_group else "clip"
                pairs.append(Pair(name, other, ours, theirs, kind))
    return sorted(pairs, key=lambda pair: (pair.first, pair.second))


def _placed(dataset: Dataset, copies: Copies, names: dict[str, list[str]]) -> Iterator[Pair]:
    members = {part: copies.members(held) for part, held in names.items()}
    nodes, sizes = [copies.nodes[sample.name] for sample in dataset.samples], np.ones((len(copies.nodes), 2))
    sizes[nodes] = [(sample.width or 1, sample.height or 1) for sample in dataset.samples]
    ends, placements = copies.both_ways
    facts = zip(ends.tolist(), _describe(placements, sizes[ends]), strict=True)
    counts = np.bincount([copies.nodes[name] for held in names.values() for name in held])
    same = ("identical", 1.0, 1.0, False, 0, IDENTITY)
    identical = (([node, node], same) for node in np.flatnonzero(counts > 1).tolist())
    orders = list(combinations_with_replacement(names, 2))
    for (one, other), described in chain(identical, facts):
        for first, second in orders:
            if (ours := members[first].get(one)) and (theirs := members[second].get(other)):
                yield from (
                    Pair(a, b, first, second, *described) for a, b in _few(ours, theirs) if first != second or a < b
                )


def _describe(placements: Floats, sizes: Floats) -> Iterator[tuple[str, float, float, bool, int, Floats]]:
    """The last fields of a pair, from [P, 2, 3] placements and the [P, 2, 2] sizes of both images."""
    linear = placements[..., :2] * sizes[:, 1, :, None] / sizes[:, :1]
    least, most = np.sort(shares(placements), axis=0)
    determinant = np.linalg.det(linear)
    zoom, turn = np.sqrt(np.abs(determinant)), np.rint(np.arctan2(-linear[:, 0, 1], linear[:, 1, 1]) * 2 / np.pi)
    cases = [least >= ALL, np.abs(zoom - 1) > SAME_ZOOM, most >= WHOLE]
    kinds = np.select(cases, ["copy", "zoomed", "shifted"], "overlapping")
    columns = kinds, most.round(3), zoom.round(2), determinant < 0, turn.astype(int) % 4 * 90
    return zip(*(column.tolist() for column in columns), placements, strict=True)


def _few(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Every pair or, where those are too many, enough of them to name every image."""
    if len(ours) * len(theirs) <= PAIRS_PER_LINK:
        return product(ours, theirs)
    return chain(product(ours, theirs[:1]), product(ours[:1], theirs[1:]))
