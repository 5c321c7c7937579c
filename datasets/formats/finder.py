"""Finding a file from its name or path as someone wrote it on another machine."""

from collections import defaultdict
from collections.abc import Sequence

from shipbench.datasets.files import composed, stem_of


class Finder:
    """Looks paths up by their ending. The extension only breaks ties, since images get converted."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self.endings: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for number, path in enumerate(paths):
            self.endings[stem_of(path),].append(number)
        for number in [number for shared in self.endings.values() if len(shared) > 1 for number in shared]:
            parts = _parts(paths[number])
            for start in range(len(parts) - 1):
                self.endings[parts[start:]].append(number)

    def find(self, written: str) -> list[int]:
        """The numbers of the paths that share the longest ending with a written one; none if no stem is the same."""
        parts = _parts(written)
        found = next((self.endings[parts[at:]] for at in range(len(parts)) if parts[at:] in self.endings), [])
        if len(found) < 2:
            return found
        suffix = "." + written.rpartition(".")[2]
        return [number for number in found if self.paths[number].endswith(suffix)] or found


def _parts(path: str) -> tuple[str, ...]:
    return (*composed(path).replace("\\", "/").split("/")[:-1], stem_of(path))
