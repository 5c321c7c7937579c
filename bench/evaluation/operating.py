"""Precision at a given recall, and recall at a given precision: a score of 0.5 means something else to each model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shipbench.datasets.dataset import Floats
from shipbench.evaluation.precision import Counts, running, weighed
from shipbench.evaluation.table import IOU50_RULE, Matches


@dataclass(frozen=True)
class OperatingPoint:
    """The best value of `metric`, over all score thresholds at which the other of the two is `level` or more."""

    metric: Literal["precision", "recall"]
    level: float

    def scores(self, matches: Matches, weights: Counts) -> Floats:
        """[images, R] -> [R], at IoU 0.5 with all classes pooled. 0 if no threshold reaches the level, as in AP."""
        detections, objects = matches.detections, matches.objects
        counted = np.flatnonzero(detections.ignored & IOU50_RULE == 0)
        counted = counted[np.argsort(-detections.scores[counted], kind="stable")]
        ranks, images = -detections.scores[counted], detections.images[counted]
        hit = detections.hit[counted] & IOU50_RULE != 0
        thresholds = np.unique(ranks[hit])  # no threshold parts equal scores
        raised = running(weights, images, np.searchsorted(ranks, thresholds, side="right"))
        hits = running(weights, images[hit], np.searchsorted(ranks[hit], thresholds, side="right"))
        total = weighed(weights, objects.images[objects.ignored & IOU50_RULE == 0])
        precision, recall = hits / np.maximum(raised, 1), hits / np.maximum(total, 1)
        wanted, other = (precision, recall) if self.metric == "precision" else (recall, precision)
        best = wanted.max(axis=0, initial=0, where=other >= self.level - 1e-12)
        return np.where(total > 0, best, np.nan)
