"""Published runs in an output folder: they stand in for rows that were not trained, and check those that were.

They are copied, so that the folder's report stays the same under a later shipbench.
"""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from shipbench.analysis import reference
from shipbench.datasets.atomic import write_whole
from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder, file_digest, read, write
from shipbench.records.schema import ERRORS, MATCHES, PUBLISHED, RECORD, Entry, Manifest, RunRecord, Stored

INDEX = "published.json"
FILES = (RECORD, MATCHES, ERRORS)


class PublishedRow(Stored):
    """The published seeds of the very run that a row asks for."""

    stands_for: str  # the key of the row's first seed, which changes with its model, recipe and data
    entries: tuple[Entry, ...]
    digests: tuple[str, ...]  # of their files


class Index(Stored):
    """`published.json`."""

    format: Literal[1] = 1
    rows: dict[str, PublishedRow]


def borrow(folder: OutputFolder, planned: Mapping[str, RunRecord]) -> None:
    """Copy in what is published of the catalogue's rows. `planned` has each run's record by key, trained or not."""
    manifest, rows = folder.manifest(), {}
    catalogued = {row.name for row in manifest.study.rows if row.model and not row.checkpoint}
    for row, key in _first_keys(manifest).items():
        if row in catalogued and key in planned and (found := _published(manifest, planned[key])):
            source, theirs = found
            entries = tuple(one.model_copy(update={"row": row, "key": PUBLISHED + one.key}) for one in theirs)
            for one, copy in zip(theirs, entries, strict=True):
                for name in FILES:
                    write_whole(folder.run(copy.key) / name, (source.run(one.key) / name).read_bytes())
                if timing := source.timing(one.key):
                    write(timing, folder.timing_file(copy.key))
            rows[row] = PublishedRow(stands_for=key, entries=entries, digests=_digests(folder, entries))
    kept = {entry.key for row in rows.values() for entry in row.entries}
    for run in folder.root.glob(f"runs/{PUBLISHED}*"):
        if run.name not in kept:
            shutil.rmtree(run)
            folder.timing_file(run.name).unlink(missing_ok=True)
    if rows:
        write(Index(rows=rows), folder.root / INDEX)
    elif _index(folder):
        (folder.root / INDEX).unlink()


def published_rows(folder: OutputFolder, manifest: Manifest) -> dict[str, tuple[Entry, ...]]:
    """What `borrow` copied, as far as it is whole and the rows are still what they were."""
    keys, found = _first_keys(manifest), {}
    for row, copied in _index(folder).items():
        with suppress(OSError):
            if keys.get(row) == copied.stands_for and _digests(folder, copied.entries) == copied.digests:
                found[row] = copied.entries
    return found


def filled(manifest: Manifest, published: Mapping[str, tuple[Entry, ...]]) -> Manifest:
    """The manifest with published seeds for each row that has no run of its own, finished or failed."""
    entries: list[Entry] = []
    for row in _first_keys(manifest):
        own = [entry for entry in manifest.entries if entry.row == row]
        entries += published.get(row, own) if all(entry.status == "pending" for entry in own) else own
    return manifest.model_copy(update={"entries": tuple(entries)})


def carry_over(source: OutputFolder, manifest: Manifest, packed: OutputFolder) -> None:
    """Into a pack, which has the same tables."""
    rows = published_rows(source, manifest)
    for key in {entry.key for entries in rows.values() for entry in entries}:
        shutil.copytree(source.run(key), packed.run(key))
        if timing := source.timing(key):
            write(timing, packed.timing_file(key))
    if rows:
        write(Index(rows={row: _index(source)[row] for row in rows}), packed.root / INDEX)


def _published(manifest: Manifest, planned: RunRecord) -> tuple[OutputFolder, list[Entry]] | None:
    """The same run on the same images and labels, with most seeds. Its own study's comes first."""
    found = []
    for folder, theirs in reference.folders().items():
        if _protocol(theirs) != _protocol(manifest) or manifest.data.simulated:
            continue
        for row in _first_keys(theirs):
            entries = [entry for entry in theirs.entries if entry.row == row]
            # With `train_images`, each seed has a split of its own.
            is_whole = all(entry.status == "done" for entry in entries)
            if is_whole and any(_run(folder.record(entry.key)) == _run(planned) for entry in entries):
                found.append(((theirs.study.name == manifest.study.name, len(entries)), (folder, entries)))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _protocol(manifest: Manifest) -> object:
    return manifest.profile, manifest.data.fingerprint, manifest.data.label_set, manifest.detections


def _run(record: RunRecord) -> object:
    """All that defines a run but its seed and its machine, which also picks the precision."""
    model = record.model and record.model.model_dump(mode="json", include={"factory", "options", "classes"})
    recipe = record.recipe and record.recipe.model_dump(exclude={"precision"})
    return model, recipe, record.start, record.start_source, record.split, record.label_set


def _first_keys(manifest: Manifest) -> dict[str, str]:
    keys: dict[str, str] = {}
    for entry in manifest.entries:
        keys.setdefault(entry.row, entry.key)
    return keys


def _digests(folder: OutputFolder, entries: tuple[Entry, ...]) -> tuple[str, ...]:
    return tuple(file_digest(folder.run(entry.key) / name) for entry in entries for name in FILES)


def _index(folder: OutputFolder) -> dict[str, PublishedRow]:
    with suppress(InputError):
        return read(Index, folder.root / INDEX).rows
    return {}
