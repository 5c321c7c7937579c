"""The folder that `predict` writes to. It replaces only files that an earlier `predict` left, unchanged since."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from shipbench.datasets.atomic import write_whole
from shipbench.datasets.errors import InputError, and_more

BOXES = "boxes.json"
MAP = "boxes.geojson"
WRITTEN = ".shipbench-written"  # the SHA-256 of every file that was written here, one a line


def picture_names(stems: Sequence[str]) -> list[str]:
    """A name of its own for each image's picture: two folders may each hold a 001.jpg."""
    seen: Counter[str] = Counter()
    names = []
    for stem in stems:
        seen.update([key := stem.casefold()])
        names.append(f"{stem}.boxes{seen[key] if seen[key] > 1 else ''}.jpg")
    return names


class PredictFolder:
    def __init__(self, root: Path, names: Sequence[str], sources: Sequence[Path], images: Sequence[Path]) -> None:
        """Make the folder, once it is known that the files `names` can be written there without harm."""
        self.root = root
        _refuse_among_images(root, sources, images)
        try:
            self._ours = set((root / WRITTEN).read_bytes().split()) if (root / WRITTEN).is_file() else set()
            if others := [root / name for name in names if not self._is_free(root / name)]:
                raise InputError(
                    f"{others[0]}{and_more(others)} is not shipbench's, or has been edited, and would be replaced. "
                    "Give another --out."
                )
            root.mkdir(parents=True, exist_ok=True)
            (root / WRITTEN).touch()
        except OSError as error:
            raise InputError(f"{root}: {error.strerror}. Give --out a folder that can be written.") from error

    def write(self, name: str, content: bytes) -> None:
        with (self.root / WRITTEN).open("a") as written:  # first, so that a kill leaves no file unlisted
            written.write(f"{hashlib.sha256(content).hexdigest()}\n")
        write_whole(self.root / name, content)

    def remove(self, name: str) -> None:
        """An earlier call's file, which would pass for this one's."""
        if self._is_free(self.root / name):
            (self.root / name).unlink(missing_ok=True)

    def _is_free(self, path: Path) -> bool:
        if path.is_symlink() or path.is_dir():
            return False
        if not path.exists():
            return True
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest().encode() in self._ours


def _refuse_among_images(out: Path, sources: Sequence[Path], images: Sequence[Path]) -> None:
    """There the pictures would become part of a dataset, and inputs of the next call."""
    target = out.resolve()
    homes = {image.parent.resolve() for image in images}
    # A loose file in the current folder does not make all below that folder a dataset.
    closed = {source.resolve() for source in sources} | (homes - {Path.cwd()})
    if target in homes or any(target.is_relative_to(folder) for folder in closed):
        raise InputError(f"{out} is among the images, whose folders are never written to. Give another --out.")
