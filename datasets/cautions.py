"""What in a dataset's files changes a score: as a warning or a refusal, and as sentences for a report."""

import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from shipbench.datasets.dataset import Dataset, Ints, Sample, Split
from shipbench.datasets.errors import InputError, InputWarning, and_more

MOST_WARNED = 10


def warn_of_problems(dataset: Dataset) -> None:
    """Refuse a dataset on which a score would be wrong, and warn of whatever else changes one."""
    if fatal := next((problem for problem in dataset.problems if problem.fatal), None):
        raise InputError(f"{dataset.root}: {fatal.detail}.")
    if lines := [f"{problem.file}: {problem.detail}" for problem in dataset.problems if problem.serious]:
        if len(lines) > MOST_WARNED:
            lines[MOST_WARNED:] = [f"... and {len(lines) - MOST_WARNED:,} more, which `shipbench audit` lists."]
        warnings.warn("\n".join(lines), InputWarning, stacklevel=3)


def problem_cautions(dataset: Dataset) -> tuple[str, ...]:
    """A sentence for each kind of serious problem."""
    kinds = defaultdict(list)
    for problem in dataset.problems:
        if problem.serious:
            kinds[problem.kind].append(problem)
    return tuple(
        f"{kind[0].upper()}{kind[1:]}, in {found[0].file}{and_more(found)}: {found[0].detail}."
        for kind, found in kinds.items()
    )


def class_cautions(split: Split) -> tuple[str, ...]:
    """A sentence on the classes that are tested but never trained on, if there are any."""
    classes = split.dataset.classes
    trained, tested = _objects(split.train, len(classes)), _objects(split.test, len(classes))
    unseen = np.flatnonzero((tested > 0) & (trained == 0)).tolist() if split.train else []
    if not unseen:
        return ()
    named = ", ".join(repr(classes[label]) for label in unseen[:5]) + and_more(unseen[4:])
    return (
        f"No training image holds an object of {named}, but the test set has {tested[unseen].sum():,}. A model trained "
        f"here cannot find them, so its mean AP is at most {1 - len(unseen) / np.count_nonzero(tested):.1%}.",
    )


def _objects(samples: Sequence[Sample], classes: int) -> Ints:
    """How many objects that count each class has."""
    labels = [sample.labels[~(sample.crowd | sample.difficult)] for sample in samples]
    return np.bincount(np.concatenate([np.zeros(0, np.int64), *labels]), minlength=classes)
