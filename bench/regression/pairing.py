"""How much slower one side is than another, from many short turns of each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median

CONFIDENCE = 0.99
LEAST_PAIRS = 8  # the fewest that give an interval at that confidence
MOST_PAIRS = 400
LEAST_SECONDS, MOST_SECONDS = 0.4, 10.0

Side = Callable[[int], float]  # does piece i of the work, and returns its seconds


@dataclass(frozen=True)
class Ratio:
    """New time over old time."""

    value: float
    low: float
    high: float
    pairs: int
    seconds: float  # of one piece on the new side


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """The sign test's interval, which assumes nothing of the noise."""
    count, ordered = len(values), sorted(values)
    tails = accumulate(math.comb(count, below) / 2**count for below in range(count))
    outside = sum(tail <= (1 - CONFIDENCE) / 2 for tail in tails)
    return (ordered[outside - 1], ordered[-outside]) if outside else (0, math.inf)


def alternate(old: Side, new: Side, limit: float) -> Ratio:
    """Time old and new in strict turns, until the median ratio is clearly on one side of `limit`.

    The two halves of a pair lie milliseconds apart, so a neighbour or a change of clock speed hits both alike.
    Neither side ever goes twice in a row, which would find the caches warm and split the ratios into two humps.
    """
    pairs: list[tuple[float, float]] = []
    while True:
        pairs.append((old(len(pairs)), new(len(pairs))))
        ratios, spent = [after / before for before, after in pairs], sum(map(sum, pairs))
        low, high = median_interval(ratios)
        settled = spent >= LEAST_SECONDS and not low <= limit <= high
        if len(pairs) >= LEAST_PAIRS and (settled or spent >= MOST_SECONDS or len(pairs) >= MOST_PAIRS):
            return Ratio(median(ratios), low, high, len(pairs), median(after for _, after in pairs))
