"""Average precision of a match table whose images carry weights.

An image of weight n counts as n copies of itself. So one column of ones gives the plain score, and R columns of
bootstrap counts give R resamples, with no matching redone. Arrays here are [..., R].
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.dataset import Floats, Ints
from shipbench.evaluation.table import Masks, Matches

Counts = NDArray[np.int32]
Sampling = Literal["coco", "all-point", "11-point"]
Values = TypeVar("Values", Counts, Floats)

RECALL_LEVELS = {"coco": np.linspace(0, 1, 101), "11-point": np.arange(11) / 10}


def average_precision(matches: Matches, weights: Counts, rules: Sequence[int], sampling: Sampling) -> Floats:
    """[images, R] -> [classes, rules, R]; NaN where a class has no object. The rules share one size range."""
    detections, objects = matches.detections, matches.objects
    result = np.full((len(matches.classes), len(rules), weights.shape[1]), np.nan)
    counted = np.flatnonzero(objects.ignored & rules[0] == 0)
    counted = counted[np.argsort(objects.labels[counted], kind="stable")]
    labels = np.arange(len(matches.classes) + 1)
    spans = pairwise(np.searchsorted(detections.labels, labels))
    for label, (first, last) in enumerate(pairwise(np.searchsorted(objects.labels[counted], labels))):
        span = slice(*next(spans))
        if first == last:
            continue
        total = weighed(weights, objects.images[counted[first:last]])
        area = _area_rule(np.maximum(total, 1), sampling)
        curves = _curves(detections.images[span], detections.hit[span], detections.ignored[span], weights, rules)
        result[label] = np.where(total > 0, [area(hits, envelope) for hits, envelope in curves], np.nan)
    return result


def weighed(weights: Counts, images: Ints) -> Counts:
    """[R], how many things there are in each resample, given the image of each thing."""
    return running(weights, images, np.array([len(images)])).ravel()


def _curves(
    images: Ints, hit: Masks, ignored: Masks, weights: Counts, rules: Sequence[int]
) -> Iterator[tuple[Counts, Floats]]:
    """For each rule, at each of its hits: the hits so far, and the best precision from there on.

    Only hits can raise precision, so the false alarms between them are merely summed. Nearly all of those count
    under every rule, and are summed once.
    """
    mask = sum(rules)
    stops = np.flatnonzero(hit & mask)
    excused = ignored[: stops.max(initial=0) + 1] & mask
    always, sometimes = np.flatnonzero(excused == 0), np.flatnonzero((excused != 0) & (excused != mask))
    shared = running(weights, images[always], np.searchsorted(always, stops, side="right"))
    hit, excused = hit[stops], excused[sometimes]
    for rule in rules:
        mine = np.flatnonzero(hit & rule)
        hits = _scan(np.add, weights.take(images[stops[mine]], axis=0))
        seen = shared.take(mine, axis=0)
        if len(extra := sometimes[excused & rule == 0]):
            more = _scan(np.add, weights.take(images[extra], axis=0))
            before = np.searchsorted(extra, stops[mine], side="right")
            start = np.searchsorted(before, 1)
            seen[start:] += more.take(before[start:] - 1, axis=0)
        precision = hits / np.maximum(seen, 1, out=seen)
        yield hits, _scan(np.maximum, precision[::-1])[::-1]


def _area_rule(total: Counts, sampling: Sampling) -> Callable[[Counts, Floats], Floats]:
    """The area under a curve, given [R] objects: each hit adds its precision over the recall that it gains."""
    if sampling == "all-point":
        return lambda hits, envelope: _stepwise(hits, envelope) / total
    levels = RECALL_LEVELS[sampling]
    totals, which = np.unique(total, return_inverse=True)
    # Levels reached by each count of hits. The float comparison is pycocotools' own: 7 of 20 falls short of its 0.35.
    reached = np.searchsorted(levels, np.arange(totals[-1] + 1) / totals[:, None], side="right").astype(np.uint8)
    offsets = which * reached.shape[1]
    return lambda hits, envelope: _stepwise(reached.take(hits + offsets), envelope) / len(levels)


def _stepwise(progress: NDArray[np.integer], heights: Floats) -> Floats:
    steps = progress.copy()
    steps[1:] -= progress[:-1]
    area: Floats = np.einsum("tr,tr->r", steps.astype(np.float64), heights)
    return area


def running(weights: Counts, images: Ints, ends: Ints) -> Counts:
    """[len(ends), R], the summed weights of `images[:end]` for each of the rising `ends`."""
    if weights.shape[1] == 1:
        return np.cumulative_sum(weights[images], axis=0, dtype=np.int32, include_initial=True)[ends]
    from scipy.sparse import csr_array  # slow to import, and a plain score does without it

    images = images[: ends.max(initial=0)]
    between = csr_array((np.ones(len(images), np.int32), images, np.r_[0, ends]), shape=(len(ends), len(weights)))
    sums: Counts = between @ weights
    return _scan(np.add, sums)


def _scan(operation: np.ufunc, values: Values) -> Values:
    """Accumulate down the rows, in place. On long rows a loop is several times faster: it uses vector instructions."""
    if values.shape[1] < 128:
        operation.accumulate(values, axis=0, out=values, dtype=values.dtype)
    else:
        for previous, row in pairwise(values):
            operation(previous, row, out=row)
    return values
