"""From what a user types for a run to its record."""

from pathlib import Path

from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder
from shipbench.records.run import PREDICTIONS, RECORD
from shipbench.studies.document import nearest


def find_runs(run: str | Path) -> list[Path]:
    """`run` is a record's folder; or an output folder, for all its finished runs; or `OUTPUT/ROW`, for that row's."""
    path = Path(run).expanduser()
    if (path / RECORD).is_file():
        return [path]
    row = None if OutputFolder(path).manifest_file.is_file() else path.name
    folder = OutputFolder(path if row is None else path.parent)
    if not folder.manifest_file.is_file():
        raise InputError(f"{run}: not a run. Give a folder under an output's runs/, or OUTPUT/ROW.")
    done = [entry for entry in folder.manifest().entries if folder.has_run(entry.key)]
    found = [folder.run(entry.key) for entry in done if row in (None, entry.row)]
    if not found:
        hint = nearest(str(row), dict.fromkeys(entry.row for entry in done)) if done else "Run the study first."
        raise InputError(f"{run}: no finished run. {hint}")
    return list(dict.fromkeys(found))


def find_run(run: str | Path) -> Path:
    """One record. A row stands for its first seed."""
    found = find_runs(run)
    if len(found) > 1 and OutputFolder(Path(run).expanduser()).manifest_file.is_file():
        raise InputError(
            f"{run} holds {len(found)} runs. Name a row, as {Path(run) / 'ROW'}, or one such as {found[0]}."
        )
    return found[0]


def find_predictions(path: Path) -> Path:
    """A run's predictions file, if `path` names a run; else `path`."""
    is_row = not path.exists() and path.suffix != ".json" and OutputFolder(path.parent).manifest_file.is_file()
    is_run = is_row or (path / RECORD).is_file() or OutputFolder(path).manifest_file.is_file()
    return find_run(path) / PREDICTIONS if is_run else path
