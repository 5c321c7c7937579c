"""The scores of a match table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shipbench.datasets.dataset import Floats
from shipbench.evaluation.metrics import ALL_METRICS, METRICS, Metric, VocMethod, reported
from shipbench.evaluation.operating import OperatingPoint
from shipbench.evaluation.precision import Counts, average_precision, weighed
from shipbench.evaluation.table import CONFIDENT, IOU50_RULE, VOC_RULE, Matches, rules

Measure = Metric | OperatingPoint

AP_RULES: dict[Measure, list[int]] = {
    "AP": rules("all"),
    "AP50": [IOU50_RULE],
    "AP75": [rules("all")[5]],
    "APs": rules("small"),
    "APm": rules("medium"),
    "APl": rules("large"),
}


@dataclass(frozen=True)
class Scores:
    """Fractions. A figure is None where nothing defines it: no object of that size, or no confident detection."""

    AP: float | None
    AP50: float | None
    AP75: float | None
    APs: float | None
    APm: float | None
    APl: float | None
    precision: float | None
    recall: float | None
    F1: float | None
    per_class: Mapping[str, float | None]  # AP
    VOC_AP50: float | None = None
    voc: VocMethod | None = None  # the method of VOC_AP50, where that was asked for

    def __getitem__(self, metric: Metric) -> float | None:
        value: float | None = getattr(self, metric)
        return value

    def as_json(self) -> dict[str, Any]:
        voc = {"VOC_AP50": self.VOC_AP50, "voc": self.voc} if self.voc else {}
        return {**{metric: self[metric] for metric in METRICS}, **voc, "per_class": dict(self.per_class)}


def score(matches: Matches, voc: VocMethod | None = None) -> Scores:
    """COCO's six AP figures; precision, recall and F1 at score 0.5 and IoU 0.5; and VOC AP if `voc` names a method."""
    once = np.ones((len(matches.names), 1), np.int32)
    by_class = _by_class(matches, once, reported(voc), voc or "all-point")
    figures: dict[str, Any] = {metric: _defined(_class_mean(by_class[metric])[0]) for metric in reported(voc)}
    per_class = {name: _defined(ap) for name, ap in zip(matches.classes, by_class["AP"][:, 0], strict=True)}
    return Scores(**figures, per_class=per_class, voc=voc)


def class_scores(matches: Matches, metric: Metric) -> Floats:
    """[classes]: one of the AP figures, NaN for a class without objects."""
    return _by_class(matches, np.ones((len(matches.names), 1), np.int32), [metric], "all-point")[metric][:, 0]


def mean_scores(runs: Sequence[Scores]) -> Scores:
    """The mean of several runs. A figure that any of them lacks is missing."""

    def mean(values: Sequence[float | None]) -> float | None:
        return _defined(np.array(values, float).mean())

    figures: dict[str, Any] = {metric: mean([run[metric] for run in runs]) for metric in ALL_METRICS}
    per_class = {name: mean([run.per_class[name] for run in runs]) for name in runs[0].per_class}
    return Scores(**figures, per_class=per_class, voc=runs[0].voc)


def weighted_scores(
    matches: Matches, weights: Counts, metrics: Sequence[Measure], voc: VocMethod = "all-point"
) -> dict[Measure, Floats]:
    """[images, R] counts of each image -> [R] values of each metric, NaN where it is undefined."""
    by_class = _by_class(matches, weights, metrics, voc)
    return {metric: _class_mean(by_class[metric]) for metric in metrics}


def _by_class(matches: Matches, weights: Counts, metrics: Sequence[Measure], voc: VocMethod) -> dict[Measure, Floats]:
    """[classes, R] for each AP, and [1, R] for the metrics that pool the classes."""
    values: dict[Measure, Floats] = {}
    if "AP" in metrics:
        table = average_precision(matches, weights, AP_RULES["AP"], "coco")
        values = {"AP": table.mean(axis=1), "AP50": table[:, 0], "AP75": table[:, 5]}
    for metric in metrics:
        if metric in values:
            continue
        if isinstance(metric, OperatingPoint):
            values[metric] = metric.scores(matches, weights)[None]
        elif metric in AP_RULES:
            values[metric] = average_precision(matches, weights, AP_RULES[metric], "coco").mean(axis=1)
        elif metric == "VOC_AP50":
            values[metric] = average_precision(matches, weights, [VOC_RULE], voc)[:, 0]
        else:
            values |= _confident(matches, weights)
    return values


def _confident(matches: Matches, weights: Counts) -> dict[Measure, Floats]:
    detections, objects = matches.detections, matches.objects
    counted = (detections.scores >= CONFIDENT) & (detections.ignored & IOU50_RULE == 0)
    raised = weighed(weights, detections.images[counted])[None]
    hits = weighed(weights, objects.images[objects.found])[None]
    total = weighed(weights, objects.images[objects.ignored & IOU50_RULE == 0])[None]
    with np.errstate(invalid="ignore"):
        f1 = np.where(total > 0, 2 * hits / (raised + total), np.nan)
        return {"precision": hits / raised, "recall": hits / total, "F1": f1}


def _class_mean(values: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)
    return mean


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
