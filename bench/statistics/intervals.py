"""Intervals and p-values that hold both kinds of noise: which images were tested, and which seeds were trained."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from shipbench.datasets.dataset import Floats
from shipbench.statistics.bootstrap import Resampled

ALPHA = 0.05
POWER = 0.8
FEWEST_SCENES = 6  # winning in all of five scenes has p = 1/16 by the sign test, so fewer can show nothing
ONE_SEED = "With one seed, the interval covers the choice of test images only: it leaves out training noise."


@dataclass(frozen=True)
class Noise:
    """One source of error: its standard error, and the degrees of freedom that it was estimated with.

    With no degree of freedom, its size is unknown and it may reach anywhere.
    """

    error: float
    freedom: float

    def reach(self, tail: float) -> float:
        """The distance that this noise exceeds, in one direction, with probability `tail`."""
        return -float(stdtrit(self.freedom, tail)) * self.error if self.freedom > 0 else math.inf


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds and over new images like the test set's: of one row, or of a weighted sum of rows."""

    value: float
    images: Noise
    training: Noise | None = None  # None where no row has two seeds
    seeds: int = 1  # the fewest that any of its rows has
    bounds: tuple[float, float] = (-1.0, 1.0)  # the values that it could take at all

    @property
    def low(self) -> float:
        """The lower end of the 95% interval."""
        return max(self.value - self._reach(ALPHA / 2), self.bounds[0])

    @property
    def high(self) -> float:
        return min(self.value + self._reach(ALPHA / 2), self.bounds[1])

    @property
    def one_seed(self) -> bool:
        """Whether the interval leaves out the training noise of some row."""
        return self.seeds < 2

    @property
    def p(self) -> float:
        """The two-sided p-value against zero."""
        return self.p_against(0.0)

    @property
    def detectable(self) -> float:
        """The smallest true difference that these images and seeds would show at the 5% level four times in five."""
        return min(self._reach(ALPHA / 2) + self._reach(1 - POWER), self.bounds[1])

    def p_against(self, null: float) -> float:
        """The level at which the interval would just reach `null`, so that the two always agree. At least 1e-12."""
        distance = abs(self.value - null)
        if distance < 1e-12 or self.images.freedom <= 0:
            return 1.0
        inside, outside = 1e-12, 1.0
        for _ in range(40):
            level = math.sqrt(inside * outside)
            inside, outside = (level, outside) if self._reach(level / 2) >= distance else (inside, level)
        return outside

    def _reach(self, tail: float) -> float:
        # Each noise keeps its own t quantile (Banerjee's interval). Pooling the degrees of freedom, as Welch does,
        # undercovers: two seeds that agree by chance then pass for a known, small variance.
        return math.hypot(self.images.reach(tail), self.training.reach(tail) if self.training else 0.0)


def combine(terms: Sequence[tuple[float, Sequence[Resampled]]]) -> Estimate | None:
    """Estimate a weighted sum of rows, each given as its weight and its seeds. None if any run lacks the metric."""
    values = [np.array([run.value for run in runs]) for _, runs in terms]
    if not all(len(row) and np.isfinite(row).all() for row in values):
        return None
    weights = np.array([weight for weight, _ in terms])
    draws = weights @ np.array([np.mean([run.draws for run in runs], axis=0) for _, runs in terms])
    images = _image_noise(draws, terms[0][1][0].support, is_difference=len(terms) > 1)

    spreads = [
        (w**2 * row.var(ddof=1) / len(row), len(row) - 1)
        for w, row in zip(weights, values, strict=True)
        if len(row) > 1
    ]
    training = None
    if spreads:
        variances, freedoms = np.array(spreads).T
        pooled = variances.sum() ** 2 / (variances**2 / freedoms).sum() if variances.any() else freedoms.sum()
        training = Noise(math.sqrt(variances.sum()), float(pooled))
    bounds = (float(weights.clip(max=0).sum()), float(weights.clip(min=0).sum()))
    return Estimate(float(weights @ [row.mean() for row in values]), images, training, min(map(len, values)), bounds)


def _image_noise(draws: Floats, scenes: int, *, is_difference: bool) -> Noise:
    draws = draws[np.isfinite(draws)]
    if is_difference and len(draws) and not draws.any():  # the rows agree on every resample
        return Noise(0.0, math.inf)
    if scenes < FEWEST_SCENES or len(draws) < 2:
        return Noise(0.0, 0)
    return Noise(float(draws.std(ddof=1)) * math.sqrt(scenes / (scenes - 1)), scenes - 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given: under 0.05, the chance of any false finding is at most 5%."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return [float(p) for p in adjusted]
