"""The main effects and interactions of an ablation that tries every combination of its modules."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

from shipbench.evaluation.metrics import Metric
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import ALPHA, Estimate, holm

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
