"""What an interval says of a claimed gain, and how narrow it must be to say anything."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Literal

from shipbench.statistics.intervals import ENOUGH_SEEDS, Estimate, Interval

Ruling = Literal["supported", "smaller than claimed", "equivalent", "contradicted", "open"]

MOST_SEEDS = 1000  # what would take more is as good as out of reach


@dataclass(frozen=True)
class Hypothesis:
    """A claimed gain, in the units of the interval that tests it."""

    size: float | None = None
    margin: float = 0.0  # a smaller gap counts as none
    zero: float = 0.0  # no gain: 1 for a ratio

    @property
    def bar(self) -> float:
        """What a gain must be shown to exceed. A wide interval holds any claim, so holding it is not enough."""
        return self.zero if self.size is None else (self.zero + self.size) / 2

    @property
    def negligible(self) -> float:
        """The margin, but a gap as large as the claim never counts as none."""
        return self.margin if self.size is None else min(self.margin, self.size - self.zero)

    @property
    def narrow(self) -> float:
        """The half-width under which no interval holds both zero and the claim, or else zero and the margin."""
        return (self.margin if self.size is None else self.size - self.zero) / 2

    def rule(self, low: float, high: float) -> Ruling:
        if high < self.zero:
            return "contradicted"
        if self.zero - self.negligible < low <= self.zero and high < self.zero + self.negligible:
            return "equivalent"
        if self.size is not None and high < self.size:
            return "smaller than claimed"
        return "supported" if low > self.bar else "open"

    def p(self, interval: Interval) -> float:
        """The p-value of the ruling: the largest of those against the values that it rules out."""
        excluded = {
            "supported": [self.bar],
            "smaller than claimed": [self.size or 0.0],
            "equivalent": [self.zero - self.negligible, self.zero + self.negligible],
            "contradicted": [self.zero],
            "open": [],
        }
        return max(map(interval.p_against, excluded[self.rule(interval.low, interval.high)]), default=1.0)


def seeds_needed(estimate: Estimate, half_width: float) -> int | None:
    """The seeds a row that should bring an interval under `half_width`. None if its test images alone keep it wider."""
    counts = range(max(ENOUGH_SEEDS, estimate.seeds + 1), MOST_SEEDS + 1)
    place = bisect_left(counts, True, key=lambda count: estimate.with_seeds(count).half_width < half_width)
    return counts[place] if place < len(counts) else None
