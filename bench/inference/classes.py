"""A model's classes in a dataset's order."""

from collections.abc import Sequence

import numpy as np

from shipbench.baselines.errors import ModelError
from shipbench.datasets.dataset import Ints


def class_map(model: Sequence[str], dataset: Sequence[str], source: object) -> Ints:
    """The dataset's index of each of the model's classes. `source` names the model's weights."""
    ours, theirs = ([name.strip().casefold() for name in names] for names in (dataset, model))
    if len(ours) == len(theirs) == 1 or ours == theirs:
        return np.arange(len(ours))
    if sorted(ours) != sorted(theirs):
        raise ModelError(
            f"{source} detects {', '.join(model)}, but the dataset has {', '.join(dataset)}. "
            "Score it on data with its own classes, or fine-tune it: `start:` in place of `checkpoint:`."
        )
    return np.array([ours.index(name) for name in theirs])
