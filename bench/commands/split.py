"""`shipbench.split`."""

from pathlib import Path

from shipbench.datasets.dataset import Split
from shipbench.datasets.named_groups import with_groups
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import export_split, make_split
from shipbench.records.folder import refuse_inside


def split(
    data: str | Path,
    split: str | Path = "default",
    *,
    seed: int = 0,
    out: str | Path | None = None,
    groups: str | Path | None = None,
) -> Split:
    """Split a dataset as a study would, and export the split to the file `out`, which `--split` then takes."""
    dataset = with_groups(open_dataset(data), groups)
    made = make_split(dataset, str(split), seed)
    if out is not None:
        refuse_inside(Path(out).expanduser(), dataset, "--out")
        export_split(made, Path(out).expanduser())
    return made
