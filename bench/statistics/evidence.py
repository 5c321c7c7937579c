"""A study's match tables, ready to answer any comparison of its rows, an ablation's effects included."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from shipbench.evaluation.matching import Matches
from shipbench.evaluation.metrics import Metric, VocMethod
from shipbench.evaluation.operating import OperatingPoint
from shipbench.evaluation.scores import Measure, weighted_scores
from shipbench.statistics.bootstrap import RESAMPLES, Bootstrap, Resampled
from shipbench.statistics.intervals import ALPHA, ENOUGH_SEEDS, Estimate, combine, holm

# The other two are by-products of the first, so they are kept when it is computed.
TOGETHER: dict[Measure, tuple[Measure, ...]] = {"AP": ("AP", "AP50", "AP75")}


class Evidence:
    """Rows, each with a match table for each of its seeds, all on one test set.

    A run is resampled when a metric of it is first needed, and only once. Every method returns None where a row or
    a subset is absent, or the metric is undefined. A subset is a named set of images, or else a class.

    Each set in `variants` names rows that may pool their training noise while they have few seeds.
    """

    def __init__(
        self,
        runs: Mapping[str, Sequence[Matches]],
        groups: Mapping[str, int] | None = None,
        subsets: Mapping[str, Collection[str]] | None = None,
        *,
        variants: Sequence[Collection[str]] = (),
        voc: VocMethod | None = None,
        resamples: int = RESAMPLES,
        seed: int = 0,
    ) -> None:
        self.runs = runs
        self.groups = groups or {}
        self.subsets = subsets or {}
        self.variants = variants
        self.voc: VocMethod = voc or "all-point"
        self.resamples = resamples
        self.seed = seed
        self._bootstraps: dict[str | None, Bootstrap] = {}
        self._resampled: dict[tuple[str, Measure, str | None], list[Resampled]] = {}

    def has(self, subset: str | None) -> bool:
        classes = next((tables[0].classes for tables in self.runs.values() if tables), ())
        return subset is None or subset in self.subsets or subset in classes

    def part(self, table: Matches, subset: str | None) -> Matches:
        if subset is None:
            return table
        return table.subset(self.subsets[subset]) if subset in self.subsets else table.of_class(subset)

    def mean(self, row: str, metric: Measure, subset: str | None = None) -> float:
        """A finished row's score, without the work of an interval. NaN where it is undefined."""
        tables = (self.part(table, subset) for table in self.runs[row])
        scores = (weighted_scores(one, np.ones((len(one.names), 1), np.int32), [metric], self.voc) for one in tables)
        return float(np.mean([found[metric] for found in scores]))

    def estimate(self, row: str, metric: Measure, subset: str | None = None) -> Estimate | None:
        """One row's score. Compare rows by `difference`: it is paired, and far sharper than two of these."""
        return self.contrast({row: 1.0}, metric, subset)

    def difference(self, row: str, baseline: str, metric: Measure, subset: str | None = None) -> Estimate | None:
        """`row` minus another row, `baseline`."""
        if row == baseline:
            raise ValueError(f"{row!r} cannot be its own baseline.")
        return self.contrast({row: 1.0, baseline: -1.0}, metric, subset)

    def contrast(self, weights: Mapping[str, float], metric: Measure, subset: str | None = None) -> Estimate | None:
        """Any weighted sum of rows."""
        if not all(self.runs.get(row) for row in weights) or not self.has(subset):
            return None
        pool: Collection[str] = ()
        if len(weights) > 1 and 1 < min(len(self.runs[row]) for row in weights) < ENOUGH_SEEDS:
            pool = next((rows for rows in self.variants if all(row in rows for row in weights)), ())
        terms = [(weight, self._seeds(row, metric, subset)) for row, weight in weights.items()]
        return combine(terms, [self._seeds(row, metric, subset) for row in pool])

    def matched(
        self, baseline: str, metric: Literal["precision", "recall"], subset: str | None = None
    ) -> OperatingPoint | None:
        """Precision at the recall that `baseline` has at score 0.5, or recall at its precision."""
        other = self.estimate(baseline, "recall" if metric == "precision" else "precision", subset)
        return OperatingPoint(metric, other.value) if other else None

    def leaders(self, rows: Sequence[str], metric: Metric, subset: str | None = None) -> tuple[str, ...]:
        """The best of `rows`, then those that tie with it: not worse at the 5% level, after Holm's correction.

        Nothing is known of a single seed's luck, so such a row ties with none.
        """
        means = {row: found.value for row in rows if (found := self.estimate(row, metric, subset))}
        if not means:
            return ()
        best, *others = sorted(means, key=means.__getitem__, reverse=True)
        gaps = {row: gap for row in others if (gap := self.difference(best, row, metric, subset)) and not gap.one_seed}
        adjusted = holm([gap.p for gap in gaps.values()])
        return (best, *(row for row, p in zip(gaps, adjusted, strict=True) if p >= ALPHA))

    def _seeds(self, row: str, metric: Measure, subset: str | None) -> list[Resampled]:
        if (row, metric, subset) not in self._resampled:
            tables = [self.part(table, subset) for table in self.runs[row]]
            if subset not in self._bootstraps:
                self._bootstraps[subset] = Bootstrap(tables[0].names, self.groups, self.resamples, self.seed)
            metrics = TOGETHER.get(metric, (metric,))
            seeds = [self._bootstraps[subset].resample(table, metrics, self.voc) for table in tables]
            for name in metrics:
                self._resampled[row, name, subset] = [seed[name] for seed in seeds]
        return self._resampled[row, metric, subset]


Design = Mapping[str, Mapping[str, bool]]  # row -> module -> whether it is on


@dataclass(frozen=True)
class Effect:
    """A main effect if it names one factor, and an interaction otherwise."""

    factors: tuple[str, ...]
    estimate: Estimate
    p: float  # after Holm's correction over all the effects in this metric

    @property
    def established(self) -> bool:
        """Whether to report it as real. One seed never suffices: its luck would pass for an effect."""
        return self.p < ALPHA and not self.estimate.one_seed


def contrasts(design: Design) -> dict[tuple[str, ...], dict[str, float]]:
    """Each effect as weights on the rows, which serve for costs too. Empty unless every combination occurs once.

    A main effect is the mean change from switching its module on. An interaction of two is how much more the first
    gains when the second is on, and so on upwards.
    """
    factors = tuple(dict.fromkeys(factor for levels in design.values() for factor in levels))
    cells = {tuple(levels.get(factor, False) for factor in factors) for levels in design.values()}
    if not len(design) == len(cells) == 2 ** len(factors):
        return {}
    return {
        chosen: {
            row: math.prod(1 if levels.get(factor) else -1 for factor in chosen) / 2 ** (len(factors) - order)
            for row, levels in design.items()
        }
        for order in range(1, len(factors) + 1)
        for chosen in combinations(factors, order)
    }


def effects(evidence: Evidence, design: Design, metric: Metric, subset: str | None = None) -> tuple[Effect, ...]:
    """Main effects first. Empty if the design is incomplete, or if any of its rows lacks the metric."""
    found = {
        factors: estimate
        for factors, weights in contrasts(design).items()
        if (estimate := evidence.contrast(weights, metric, subset))
    }
    adjusted = holm([estimate.p for estimate in found.values()])
    return tuple(Effect(*item, p) for item, p in zip(found.items(), adjusted, strict=True))
