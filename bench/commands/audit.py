"""`shipbench.audit`."""

from pathlib import Path

from shipbench.datasets import audit as auditor
from shipbench.datasets.named_groups import with_groups
from shipbench.datasets.opening import open_dataset
from shipbench.records.folder import refuse_inside


def audit(data: str | Path, *, pictures: str | Path | None = None, groups: str | Path | None = None) -> auditor.Audit:
    """Counts, label problems and leaks in a dataset as given. `pictures` is a folder to draw the leaks into."""
    dataset = with_groups(open_dataset(data), groups)
    found = auditor.audit(dataset)
    if pictures is not None:
        refuse_inside(Path(pictures), dataset, "--pictures")
        auditor.draw_leaks(found, dataset, Path(pictures))
    return found
