"""Images that share ground, as a graph: the one grouping that the split, validation and the bootstrap all use."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shipbench.datasets.copies.placements import WHOLE, invert, shares
from shipbench.datasets.dataset import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Copies:
    """Files with the same bytes are one node, so many blank tiles cost no more than one."""

    digests: Mapping[str, str]  # image name -> the SHA-256 of its file, for the images on disk
    unreadable: Mapping[str, str]  # image name -> its file, which does not decode
    nodes: Mapping[str, int]  # image name -> node
    pairs: Ints  # [P, 2] nodes that share ground
    placements: Floats  # [P, 2, 3]
    sources: Ints  # [S, 2] nodes that are named as copies of one source
    named: Ints  # [G, 2] nodes that are named as frames of one clip, or as members of one of the user's groups

    @cached_property
    def views(self) -> Ints:
        """For each node, a number that it shares with its copies, and with every frame of a still or slow camera."""
        return components(self._same_view, len(self.nodes))

    @cached_property
    def named_groups(self) -> Ints:
        return components(self.named, len(self.nodes))

    @cached_property
    def scenes(self) -> Ints:
        """For each node, a number that it shares with all that any chain of links or names reaches."""
        return components(self._all, len(self.nodes))

    @cached_property
    def both_ways(self) -> tuple[Ints, Floats]:
        """The pairs and their placements, and then each the other way round."""
        pairs, placements = self.pairs, self.placements
        return np.concatenate([pairs, pairs[:, ::-1]]), np.concatenate([placements, invert(placements)])

    @cached_property
    def _same_view(self) -> Ints:
        return np.concatenate([self.pairs[np.minimum(*shares(self.placements)) >= WHOLE], self.sources])

    @cached_property
    def _all(self) -> Ints:
        return np.concatenate([self.pairs, self.sources, self.named])

    def members(self, names: Iterable[str], numbers: Ints | None = None) -> dict[int, list[str]]:
        """Node, or its number in `numbers` -> the names that have it."""
        members, keys = defaultdict(list), range(len(self.nodes)) if numbers is None else numbers.tolist()
        for name in names:
            members[keys[self.nodes[name]]].append(name)
        return dict(members)

    def groups(self, names: Iterable[str]) -> list[list[str]]:
        """The names by scene. Two may be joined by way of an image that is not among them."""
        return list(self.members(names, self.scenes).values())

    def outwards(self, group: Sequence[str]) -> list[str]:
        """A scene's names, from its first one outwards."""
        from scipy.sparse.csgraph import breadth_first_order

        members = self.members(group)
        order = breadth_first_order(matrix(self._all, len(self.nodes)), self.nodes[group[0]], False, False)
        return [name for node in order.tolist() for name in members.get(node, ())]

    def inseparable(self, names: Iterable[str], pool: Iterable[str]) -> set[str]:
        """Those of the pool that are of one view, clip or named group with one of the names."""
        units = components(np.concatenate([self._same_view, self.named]), len(self.nodes))
        held = self.members(names, units)
        return {name for unit, members in self.members(pool, units).items() if unit in held for name in members}

    def touching(self, names: Collection[str], pool: Iterable[str]) -> dict[str, str]:
        """Those of the pool that may not be parted from one of the names -> that name. The relation is mutual.

        They are of one view or named group with it, or their views overlap.
        """
        in_order = sorted(names)
        views, groups = (
            {key: held[0] for key, held in self.members(in_order, numbers).items()}
            for numbers in (self.views, self.named_groups)
        )
        links = self.views[self.both_ways[0]]
        links = links[np.isin(links[:, 0], list(views))]
        views = {theirs: views[ours] for ours, theirs in links.tolist()} | views
        found: dict[str, str] = {}
        for node, members in self.members(pool).items():
            if (name := views.get(self.views[node], groups.get(self.named_groups[node]))) is not None:
                found |= dict.fromkeys(members, name)
        return found


def matrix(pairs: Ints, count: int) -> "csr_array":
    from scipy.sparse import coo_array

    return coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count)).tocsr()


def components(pairs: Ints, count: int) -> Ints:
    """For each of `count` nodes, the number of the part of the graph that it lies in."""
    if not len(pairs):
        return np.arange(count)
    from scipy.sparse.csgraph import connected_components  # it takes longer to load than a small audit takes

    return np.asarray(connected_components(matrix(pairs, count))[1], np.int64)
