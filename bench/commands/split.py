"""`shipbench.split`."""

from pathlib import Path

from shipbench.datasets.dataset import Split
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import export_split, make_split
from shipbench.records.folder import refuse_inside


def split(data: str | Path, policy: str = "default", *, seed: int = 0, out: str | Path | None = None) -> Split:
    """Split a dataset as a study would, and export the split to the file `out`, which `--split` then takes."""
    dataset = open_dataset(data)
    made = make_split(dataset, policy, seed)
    if out is not None:
        refuse_inside(Path(out), dataset, "--out")
        export_split(made, Path(out))
    return made
