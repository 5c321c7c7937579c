"""What the report has written into an output folder, and from what, so that nothing stale is left or trusted."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from shipbench.datasets.errors import InputError
from shipbench.records.atomic import replacing
from shipbench.records.folder import OutputFolder, read, write
from shipbench.records.manifest import Manifest
from shipbench.records.run import ERRORS, HEATMAPS, MATCHES, PREDICTIONS, RECORD, Stored
from shipbench.reporting.derived import FOLDER, digest, digest_if_there, source_digest

Part = Literal["tables", "page"]
OwnFile = Annotated[str, Field(pattern=r"^((tables|figures)/)?[\w-]+\.\w+$")]

_PACKAGES = ("datasets", "evaluation", "statistics", "records", "studies", "reporting", "reports", "publishing")


class Written(Stored):
    """One part of the report."""

    stamp: str
    files: dict[OwnFile, str | None]  # -> the digest of its content


def stamp_of(folder: OutputFolder, manifest: Manifest) -> str:
    """A digest of all that a report is made from."""
    inputs = [folder.truth_file]
    for entry in manifest.entries:
        if entry.status == "done":
            run = folder.run(entry.key)
            inputs += [run / name for name in (RECORD, PREDICTIONS, HEATMAPS, MATCHES, ERRORS)]
            inputs.append(folder.timing_file(entry.key))
    images = sum(Path(path).exists() for path in manifest.data.paths.values())
    return digest(manifest.model_dump_json(), images, *map(digest_if_there, inputs), *map(source_digest, _PACKAGES))


@contextmanager
def writable(root: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename or root}: {error.strerror}. Make {root} writable, or report on a copy of it."
        ) from error


class Ledger:
    """The files of one part of the report."""

    def __init__(self, root: Path, part: Part) -> None:
        self.root = root
        self.path = root / FOLDER / f"{part}.json"
        self.written = Written(stamp="", files={})
        with suppress(InputError):
            self.written = read(Written, self.path)

    def is_current(self, stamp: str) -> bool:
        return self.written.stamp == stamp and all(map(self._intact, self.written.files))

    def publish(self, contents: Mapping[str, bytes], stamp: str) -> None:
        """Write these files, and remove the earlier ones that are not among them. One that was edited since is kept."""
        for name in self.written.files.keys() - contents.keys():
            if self._intact(name):
                (self.root / name).unlink(missing_ok=True)
        for name, content in contents.items():
            path = self.root / name
            if not (path.is_file() and path.read_bytes() == content):
                with replacing(path) as partial:
                    partial.write_bytes(content)
        self.written = Written(stamp=stamp, files={name: digest_if_there(self.root / name) for name in contents})
        write(self.written, self.path)

    def _intact(self, name: str) -> bool:
        return digest_if_there(self.root / name) == self.written.files[name]
