"""Images that share a scene, as a graph."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

WHOLE = 0.9  # images that share this much of their area show one scene


class Link(NamedTuple):
    """Two image contents that share a scene."""

    first: str  # the digest of a file's bytes
    second: str
    kind: str  # "identical", "copy" (re-encoded or resized), "shifted" or "overlapping"
    overlap: float  # the share of the smaller image that the other shows too


@dataclass(frozen=True)
class Copies:
    """What the search found. Files with the same bytes are one node, so many blank tiles cost no more than one."""

    digests: Mapping[str, str]  # image name -> content, for the images on disk
    links: Sequence[Link]
    unreadable: Mapping[str, str]  # image name -> its file, which does not decode

    @cached_property
    def _neighbours(self) -> dict[str, list[str]]:
        return _adjacency(self.links)

    @cached_property
    def _same_scene(self) -> dict[str, list[str]]:
        return _adjacency(link for link in self.links if link.overlap >= WHOLE)

    def _node(self, name: str) -> str:
        return self.digests.get(name) or f"no file: {name}"

    def members(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Content -> the names that have it."""
        members = defaultdict(list)
        for name in names:
            members[self._node(name)].append(name)
        return dict(members)

    def groups(self, names: Sequence[str]) -> list[list[str]]:
        """The names, in groups that no link joins. Each group spreads outwards from its first name."""
        members, seen = self.members(names), set[str]()
        return [
            [name for node in _spread([start], self._neighbours, seen, members) for name in members[node]]
            for start in members
            if start not in seen
        ]

    def touching(self, names: Iterable[str], pool: Iterable[str], steps: int = 1) -> set[str]:
        """Those of the pool that copy or overlap one of the names, or a copy of one, within so many overlaps."""
        reached = set(map(self._node, names))
        for _ in range(steps):
            reached = set(_spread(reached, self._same_scene, set()))
            reached |= {other for node in reached for other in self._neighbours.get(node, ())}
        reached = set(_spread(reached, self._same_scene, set()))
        return {name for name in pool if self._node(name) in reached}


def _adjacency(links: Iterable[Link]) -> dict[str, list[str]]:
    neighbours = defaultdict(list)
    for link in links:
        neighbours[link.first].append(link.second)
        neighbours[link.second].append(link.first)
    return {node: sorted(others) for node, others in neighbours.items()}


def _spread(
    starts: Iterable[str],
    neighbours: Mapping[str, list[str]],
    seen: set[str],
    within: Mapping[str, object] | None = None,
) -> Iterator[str]:
    """Breadth first."""
    queue = list(starts)
    seen.update(queue)
    for node in queue:
        yield node
        for other in neighbours.get(node, ()):
            if other not in seen and (within is None or other in within):
                seen.add(other)
                queue.append(other)
