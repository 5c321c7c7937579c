"""`shipbench.audit`."""

from pathlib import Path

from shipbench.datasets import audit as auditor
from shipbench.datasets.opening import open_dataset
from shipbench.records.folder import refuse_inside


def audit(data: str | Path, *, pictures: str | Path | None = None) -> auditor.Audit:
    """Counts, label problems and copies in a dataset as given. `pictures` is a folder for a picture of each leak."""
    dataset = open_dataset(data)
    found = auditor.audit(dataset)
    if pictures is not None:
        refuse_inside(Path(pictures), dataset, "--pictures")
        auditor.draw_leaks(found, dataset, Path(pictures))
    return found
