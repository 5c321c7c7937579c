"""A paired bootstrap over test images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shipbench.datasets.dataset import Floats, Ints
from shipbench.datasets.errors import InputError
from shipbench.evaluation.metrics import VocMethod
from shipbench.evaluation.precision import Counts
from shipbench.evaluation.scores import AP_RULES, Measure, weighted_scores
from shipbench.evaluation.table import IOU50_RULE, Matches

RESAMPLES = 1000
FEWEST_RESAMPLES, MOST_RESAMPLES = 100, 100_000
CELLS_AT_ONCE = 1 << 23  # rows x resamples of the largest array, which bounds memory


@dataclass(frozen=True, eq=False)
class Resampled:
    """One metric of one run. A value is NaN where the images drawn do not define it."""

    value: float  # on the test set as it is
    draws: Floats  # [resamples]
    support: int  # the groups of images that hold an object which the metric counts


def group_numbers(names: Sequence[str], groups: Mapping[str, int]) -> Ints:
    """Each image's group, numbered from 0 by first appearance. An image that `groups` lacks stands alone."""
    numbers: dict[str | int, int] = {}
    return np.array([numbers.setdefault(groups.get(name, name), len(numbers)) for name in names], np.int64)


class Bootstrap:
    """Resamples of a set of images, drawn once, so that every model meets the same ones.

    Copies of one scene are no independent evidence: each group of them is drawn as one.
    """

    def __init__(
        self, names: Sequence[str], groups: Mapping[str, int], resamples: int = RESAMPLES, seed: int = 0
    ) -> None:
        if not FEWEST_RESAMPLES <= resamples <= MOST_RESAMPLES:
            raise InputError(f"{resamples} resamples: give from {FEWEST_RESAMPLES} to {MOST_RESAMPLES:,}.")
        if seed < 0:
            raise InputError(f"The seed is {seed}. Give 0 or more.")
        self.names = tuple(names)
        self.resamples = resamples
        self._group = group_numbers(names, groups)
        count = int(self._group.max(initial=-1)) + 1
        generator = np.random.default_rng(seed)
        self._counts = np.empty((count, resamples), np.uint8)  # drawing one group 256 times has odds under 1e-500
        for columns in _blocks(resamples, count) if count else ():
            drawn = generator.integers(count, size=(len(columns), count)) + count * np.arange(len(columns))[:, None]
            self._counts[:, columns] = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).T

    def weights(self, columns: Ints) -> Counts:
        """[images, len(columns)], how often each image appears in those resamples."""
        return self._counts.take(columns, axis=1).take(self._group, axis=0).astype(np.int32)

    def resample(
        self, matches: Matches, metrics: Sequence[Measure], voc: VocMethod = "all-point"
    ) -> dict[Measure, Resampled]:
        """Score one run on every resample."""
        if matches.names != self.names:
            raise ValueError("A paired bootstrap needs match tables of the same images.")
        plain = weighted_scores(matches, np.ones((len(self.names), 1), np.int32), metrics, voc)
        rows = max(len(self.names), int(np.bincount(matches.objects.labels).max(initial=0)))
        parts = [weighted_scores(matches, self.weights(part), metrics, voc) for part in _blocks(self.resamples, rows)]
        return {
            metric: Resampled(
                float(plain[metric][0]),
                np.concatenate([part[metric] for part in parts]),
                self._support(matches, metric),
            )
            for metric in metrics
        }

    def _support(self, matches: Matches, metric: Measure) -> int:
        rule = AP_RULES.get(metric, [IOU50_RULE])[0]
        return len(np.unique(self._group[matches.objects.images[matches.objects.ignored & rule == 0]]))


def _blocks(resamples: int, rows: int) -> list[Ints]:
    return np.array_split(np.arange(resamples), min(resamples, 1 + resamples * rows // CELLS_AT_ONCE))
