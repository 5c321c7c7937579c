"""`shipbench.published`."""

import shutil
from pathlib import Path

from shipbench.analysis.cache import writable
from shipbench.analysis.reference import folders
from shipbench.commands.report import report
from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder

MARK = ".published"  # tells an earlier copy from a user's own pack of the same study


def published(out: str | Path = "results/published") -> list[Path]:
    """Rebuild the project's own tables, figures and reports from its records, and return the reports' paths.

    It needs no training, no dataset and no torch.
    """
    copies = {folder: OutputFolder(Path(out).expanduser() / folder.root.name) for folder in folders()}
    for copy in copies.values():
        if any(copy.root.glob("*")) and not (copy.root / MARK).exists():
            raise InputError(f"{copy.root} holds other files, which would be replaced. Give another --out.")
    for folder, copy in copies.items():
        with writable(copy.root):
            copy.root.mkdir(parents=True, exist_ok=True)
            (copy.root / MARK).touch()
            # One file at a time, since a copy of the tree would take on an installation's read-only modes.
            for file in folder.root.rglob("*.*"):
                target = copy.root / file.relative_to(folder.root)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
    return [report(copy.root) for copy in copies.values()]
