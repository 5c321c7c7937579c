"""Finding a file from its name or path as someone wrote it on another machine."""

import filecmp
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from shipbench.datasets.errors import InputError
from shipbench.datasets.files import composed, stem_of
from shipbench.datasets.formats.draft import Item
from shipbench.datasets.formats.naming import part_of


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


def before_upload(stem: str) -> str:
    """A stem without the eight hex digits that Label Studio puts before it, and the escapes of its address."""
    return composed(unquote(re.sub("^[0-9a-f]{8}(-|__)", "", stem)))


def _loose(stem: str) -> str:
    """What a stem has in common with its upload, in whose name blanks became underscores and marks were dropped."""
    return re.sub(r"[^-\w.]", "", stem.replace(" ", "_"))


def renamed(written: Sequence[str], present: Sequence[str]) -> dict[int, int]:
    """Pairs stems that Label Studio changed with the stems on disk, by position, where one alone fits each."""
    wanted = [_loose(original) if (original := before_upload(stem)) != stem else None for stem in written]
    offered = [_loose(stem) for stem in present] if any(wanted) else []
    asked, held = Counter(wanted), Counter(offered)
    positions = {stem: number for number, stem in enumerate(offered) if held[stem] == asked[stem] == 1}
    return {number: positions[stem] for number, stem in enumerate(wanted) if stem in positions}


def find_images(items: Sequence[Item], images: Sequence[Path]) -> list[Path]:
    """Give each item the image that its key names. Returns the images that none names."""
    if not images:
        return []
    finder = Finder([image.as_posix() for image in images])
    for item in items:
        item.path = _nearest(item, [images[number] for number in finder.find(item.key)])
    taken = {id(item.path) for item in items}
    lost, free = [item for item in items if item.path is None], [image for image in images if id(image) not in taken]
    pairs = renamed([stem_of(item.key) for item in lost], [composed(image.stem) for image in free] if lost else [])
    for item, image in ((lost[one], free[other]) for one, other in pairs.items()):
        item.path, item.name = image, item.name or composed(image.stem)
    found = set(pairs.values())
    return [image for number, image in enumerate(free) if number not in found]


def _nearest(item: Item, candidates: Sequence[Path]) -> Path | None:
    """Of the files that fit an image's name equally well, the one in its split's folder, or else beside its labels."""
    key, label_file = item.key, item.label_file
    if len(candidates) > 1 and label_file:
        part = part_of(key) or part_of(f"{label_file.stem}/")
        candidates = [path for path in candidates if part_of(path.as_posix()) == part] or candidates
        candidates = [path for path in candidates if path.is_relative_to(label_file.parent)] or candidates
    for other in candidates[1:]:
        if not filecmp.cmp(candidates[0], other, shallow=False):
            raise InputError(f"{label_file}: {key} could be {candidates[0]} or {other}. Put its folder in its name.")
    return candidates[0] if candidates else None
