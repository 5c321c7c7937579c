"""What timings may be compared, and the intervals of their frame rates, ratios and costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shipbench.datasets.dataset import Floats
from shipbench.records.schema import Timing
from shipbench.statistics.intervals import Interval, Noise

# Where a network lands in memory moves its time by a few percent in every round alike, so no spread shows it.
PLACEMENT = 0.05
METHOD = (
    f"A speed's interval is a 95% t interval over the rounds of one interleaved pass, widened by {PLACEMENT:.0%} of "
    "each row's time, by which copies of one network can differ."
)


@dataclass(frozen=True)
class Timed(Interval):
    """A figure from the rounds of one pass."""

    value: float
    noise: Noise
    allowance: float  # for placement
    relative: bool  # the noise and the allowance are of the logarithm

    def limits(self, alpha: float) -> tuple[float, float]:
        reach = self.noise.reach(alpha / 2) + self.allowance
        if self.relative:
            factor = math.exp(min(reach, 100))  # few rounds at a strict level would overflow
            return self.value / factor, self.value * factor
        return self.value - reach, self.value + reach


def why_not_side_by_side(timings: Sequence[Timing]) -> str | None:
    """Why these timings cannot be ranked, divided or subtracted."""
    if len({timing.hardware for timing in timings}) > 1:
        return "The rows were timed on different hardware."
    if any(timing.timing_pass is None or len(timing.rounds) < 2 for timing in timings):
        return "The timings are from an earlier shipbench, which recorded neither their pass nor their engine."
    if len({timing.timing_pass for timing in timings}) > 1:
        return "The rows were not timed in one pass."
    if any(timing.disturbed for timing in timings):
        return "The machine was too busy while the rows were timed."
    if len({timing.precision for timing in timings}) > 1:
        return "The rows were timed at different precisions."
    if len({timing.per_megapixel for timing in timings}) > 1:
        return "Some rows were timed by the image, and others by the megapixel."
    if not one_engine(timings) and not all(timing.eager_rounds for timing in timings):
        return "The rows ran on different engines."
    return None


def one_engine(timings: Sequence[Timing]) -> bool:
    return len({timing.engine for timing in timings}) <= 1


def frame_rate(timing: Timing) -> Timed | None:
    """None unless the timing is from an undisturbed pass."""
    if why_not_side_by_side([timing]):
        return None
    return Timed(timing.fps, _noise(np.log(timing.rounds)), math.log1p(PLACEMENT), relative=True)


def as_eager(timing: Timing) -> Timing | None:
    """The same row in plain PyTorch, if its pass timed that too."""
    if not timing.eager_rounds:
        return None
    fps = 1000 / float(np.median(timing.eager_rounds))
    return timing.model_copy(update={"engine": "eager", "rounds": timing.eager_rounds, "fps": fps})


def ratio(row: Timing, baseline: Timing) -> Timed:
    """How many times as fast `row` is. The two were timed side by side."""
    own, other = np.log(_rounds([row, baseline]))
    return Timed(math.exp((other - own).mean()), _noise(other - own), 2 * math.log1p(PLACEMENT), relative=True)


def cost(weights: Sequence[float], timings: Sequence[Timing]) -> Timed:
    """A weighted sum of latencies, in milliseconds. The rows were timed side by side."""
    rounds = _rounds(timings)
    sums = np.array(weights) @ rounds
    allowance = PLACEMENT * float(np.abs(weights) @ rounds.mean(axis=1))
    return Timed(float(sums.mean()), _noise(sums), allowance, relative=False)


def _rounds(timings: Sequence[Timing]) -> Floats:
    """[rows, rounds] of milliseconds on one engine: the rows' own if they share it, and else plain PyTorch."""
    return np.array([timing.rounds if one_engine(timings) else timing.eager_rounds for timing in timings])


def _noise(rounds: Floats) -> Noise:
    return Noise(float(rounds.std(ddof=1)) / math.sqrt(len(rounds)), len(rounds) - 1)
