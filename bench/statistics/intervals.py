"""Intervals and p-values that hold both kinds of noise, each once: the images tested, and the seeds trained."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtrit

from shipbench.datasets.dataset import Floats
from shipbench.statistics.bootstrap import Resampled

ALPHA = 0.05
POWER = 0.8
ENOUGH_SEEDS = 5  # from here on, a row's own seeds say how noisy its training is
FEWEST_SCENES = 6  # winning in all of five scenes has p = 1/16 by the sign test, so fewer can show nothing
ONE_SEED = "With one seed, the interval covers the choice of test images only: it leaves out training noise."
PROVISIONAL = (
    f"Provisional: with fewer than {ENOUGH_SEEDS} seeds, variants of one network pool their training noise. "
    "The interval is too narrow if one of them is much noisier than the rest."
)


class Interval(ABC):
    """A figure with an interval at every level."""

    value: float

    @abstractmethod
    def limits(self, alpha: float) -> tuple[float, float]:
        """The ends of the interval that misses the truth with probability `alpha`."""

    @property
    def low(self) -> float:
        """The lower end of the 95% interval."""
        return self.limits(ALPHA)[0]

    @property
    def high(self) -> float:
        return self.limits(ALPHA)[1]

    @property
    def p(self) -> float:
        """The two-sided p-value against zero."""
        return self.p_against(0.0)

    def p_against(self, null: float) -> float:
        """The level at which the interval would just reach `null`, so that the two always agree. At least 1e-12."""
        if abs(self.value - null) < 1e-12:
            return 1.0
        inside, outside = 1e-12, 1.0
        for _ in range(40):
            level = math.sqrt(inside * outside)
            low, high = self.limits(level)
            inside, outside = (level, outside) if low <= null <= high else (inside, level)
        return outside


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
class Spread:
    """How much one seed's score differs from another's."""

    variance: float
    on_images: float  # the part that is a seed's luck on single images, which the bootstrap holds too
    freedom: int  # 0 for a single seed

    @classmethod
    def of(cls, runs: Sequence[Resampled]) -> Self:
        if len(runs) < 2:
            return cls(0.0, 0.0, 0)
        draws, scenes = np.array([run.draws for run in runs]), runs[0].support
        draws = draws[:, np.isfinite(draws).all(axis=0)]
        on_images = 0.0
        if scenes > 1 and draws.shape[1] > 1:
            on_images = (draws - draws.mean(axis=0)).var(axis=1, ddof=1).sum() / (len(runs) - 1) * scenes / (scenes - 1)
        return cls(float(np.var([run.value for run in runs], ddof=1)), float(on_images), len(runs) - 1)

    @classmethod
    def pooled(cls, spreads: Sequence[Self]) -> Self:
        """The common spread of rows that are taken to be equally noisy."""
        parts, freedoms = [(one.variance, one.on_images) for one in spreads], [one.freedom for one in spreads]
        variance, on_images = np.average(parts, axis=0, weights=freedoms)
        return cls(float(variance), float(on_images), sum(freedoms))


@dataclass(frozen=True)
class Term:
    """One row of a weighted sum."""

    weight: float
    spread: Spread

    @property
    def seeds(self) -> int:
        return self.spread.freedom + 1

    @property
    def share(self) -> float:
        """What the variance of one of its seeds counts for in the sum's."""
        return self.weight**2 / self.seeds


@dataclass(frozen=True)
class Estimate(Interval):
    """A mean over seeds and over new images like the test set's: of one row, or of a weighted sum of rows."""

    value: float
    images: Noise
    terms: tuple[Term, ...] = ()
    pool: Spread | None = None  # that of the rows' variants, where it makes up for too few seeds
    bounds: tuple[float, float] = (-1.0, 1.0)  # the values that it could take at all

    def limits(self, alpha: float) -> tuple[float, float]:
        reach = self._reach(alpha / 2)
        return max(self.value - reach, self.bounds[0]), min(self.value + reach, self.bounds[1])

    @property
    def half_width(self) -> float:
        """Of the 95% interval, before it is cut to its bounds."""
        return self._reach(ALPHA / 2)

    @property
    def seeds(self) -> int:
        """The fewest that any of its rows has."""
        return min((term.seeds for term in self.terms), default=1)

    @property
    def one_seed(self) -> bool:
        """Whether the interval leaves out the training noise of some row."""
        return self.seeds < 2

    @property
    def provisional(self) -> bool:
        return self.pool is not None

    @property
    def detectable(self) -> float:
        """The smallest true difference that these images and seeds would show at the 5% level four times in five."""
        return min(self.half_width + self._reach(1 - POWER), self.bounds[1])

    def with_seeds(self, count: int) -> Self:
        """The interval to expect once every row has `count` seeds, if the variances stay as they were measured."""
        terms = tuple(
            Term(term.weight, replace(self.pool or term.spread, freedom=max(count, term.seeds) - 1))
            for term in self.terms
        )
        lasting = max(0.0, self.images.error**2 - _luck_on_images(self.terms))  # what no number of seeds averages out
        images = replace(self.images, error=math.sqrt(lasting + _luck_on_images(terms)))
        return replace(self, images=images, terms=terms, pool=None)

    def _reach(self, tail: float) -> float:
        # Each noise keeps its own t quantile (Banerjee's interval). Pooling the degrees of freedom, as Welch does,
        # undercovers: two seeds that agree by chance then pass for a known, small variance.
        if self.images.freedom <= 0:
            return math.inf
        beyond = (seeds.reach(tail) ** 2 - counted.reach(tail) ** 2 for seeds, counted in self._training)
        return math.sqrt(self.images.reach(tail) ** 2 + max([0.0, *beyond]))

    @cached_property
    def _training(self) -> list[tuple[Noise, Noise]]:
        """The seeds' noise, and its part that `images` holds already: by the rows' own spreads, and by the pool's."""
        parts = [(term.share * term.spread.variance, term.spread.freedom) for term in self.terms if term.seeds > 1]
        variance = sum(part for part, _ in parts)
        found = [(variance, _luck_on_images(self.terms))]
        if self.pool:
            share = sum(term.share for term in self.terms)
            found.append((share * self.pool.variance, share * self.pool.on_images))
            freedom = float(self.pool.freedom)
        elif variance:
            freedom = 1 / sum((part / variance) ** 2 / own for part, own in parts)  # Welch's
        else:
            return []
        freedom = min(freedom, self.images.freedom)  # else a stricter level could give a narrower interval
        return [(Noise(whole**0.5, freedom), replace(self.images, error=part**0.5)) for whole, part in found]


def _luck_on_images(terms: Sequence[Term]) -> float:
    return sum(term.share * term.spread.on_images for term in terms)


class Lead(Interval):
    """A row's lead over the best of its rivals, given its gap to each.

    It is above zero only if every gap is. Each rival is a chance to fall behind by luck, so they share that risk.
    """

    def __init__(self, gaps: Sequence[Interval]) -> None:
        self.gaps = gaps
        self.value = min(gap.value for gap in gaps)

    def limits(self, alpha: float) -> tuple[float, float]:
        shared = alpha / len(self.gaps)
        return min(gap.limits(alpha)[0] for gap in self.gaps), min(gap.limits(shared)[1] for gap in self.gaps)


def combine(
    terms: Sequence[tuple[float, Sequence[Resampled]]], variants: Sequence[Sequence[Resampled]] = ()
) -> Estimate | None:
    """Estimate a weighted sum of rows, each given as its weight and its seeds. None if any run lacks the metric.

    `variants` are the seeds of rows that are taken to be equally noisy, these among them.
    """
    if not all(_defined(runs) for _, runs in terms):
        return None
    weights = np.array([weight for weight, _ in terms])
    draws = weights @ np.array([np.mean([run.draws for run in runs], axis=0) for _, runs in terms])
    images = _image_noise(draws, terms[0][1][0].support, is_difference=len(terms) > 1)
    value = float(weights @ [np.mean([run.value for run in runs]) for _, runs in terms])
    pool = Spread.pooled([Spread.of(runs) for runs in variants if _defined(runs)]) if variants else None
    bounds = (float(weights.clip(max=0).sum()), float(weights.clip(min=0).sum()))
    return Estimate(value, images, tuple(Term(weight, Spread.of(runs)) for weight, runs in terms), pool, bounds)


def _defined(runs: Sequence[Resampled]) -> bool:
    return bool(runs) and all(math.isfinite(run.value) for run in runs)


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
