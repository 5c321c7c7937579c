"""Build a study's whole report from its records."""

from pathlib import Path

from shipbench.analysis.cache import WrittenFiles, stamp_of, writable
from shipbench.records.folder import OutputFolder

PAGE = "report.html"


def report(folder: str | Path, *, force: bool = True) -> Path:
    """Write every table, the figures and `report.html` into a study's output folder, and return the page's path.

    It needs neither torch, the weights nor the dataset. With `force=False`, an up-to-date report is left alone.
    """
    output = OutputFolder(Path(folder).expanduser())
    with writable(output.root):
        if not force:
            stamp = stamp_of(output, output.manifest())
            if WrittenFiles(output.root, "tables").is_current(stamp) and WrittenFiles(output.root, "page").is_current(
                stamp
            ):
                return output.root / PAGE

        from shipbench.analysis.page import page_files  # matplotlib takes most of a second to import
        from shipbench.analysis.tables import write_tables

        tables = write_tables(output.root)
        figures, page = page_files(tables)
        WrittenFiles(output.root, "page").publish({**figures, PAGE: page}, tables.stamp)
        tables.analysis.results.store.prune()
    return output.root / PAGE
