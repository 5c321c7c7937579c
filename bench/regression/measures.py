"""The figures of a run that the gate holds.

A short run's AP varies by several points with its seed, which would hide most faults. So the gate also holds
figures that vary far less: the training loss, and how far the boxes lie to one side of their objects.
"""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from shipbench.datasets.dataset import Detections, Split
from shipbench.datasets.predictions import read_predictions
from shipbench.evaluation.matching import match
from shipbench.evaluation.overlaps import overlaps
from shipbench.evaluation.scores import score
from shipbench.records.folder import OutputFolder
from shipbench.records.run import PREDICTIONS

NEAR_IOU = 0.3  # low, so that a shifted box still finds its object
FEWEST_OBJECTS = 20  # for a median worth holding


@dataclass(frozen=True)
class Measure:
    """The least tolerance is what other hardware may do to a row that has no seed noise."""

    two_sided: bool  # if not, only a fall fails
    least: float
    is_share: bool = True  # if not, `least` is relative to the expected value

    def least_tolerance(self, expected: float) -> float:
        return self.least if self.is_share else self.least * abs(expected)

    def show(self, value: float) -> str:
        return f"{100 * value:.1f}%" if self.is_share else f"{value:.4g}"


MEASURES = {
    "AP": Measure(two_sided=False, least=0.005),
    "AP50": Measure(two_sided=False, least=0.005),
    "loss": Measure(two_sided=True, least=0.02, is_share=False),
    "shift_x": Measure(two_sided=True, least=0.005),
    "shift_y": Measure(two_sided=True, least=0.005),
}


def measure(folder: OutputFolder, key: str, split: Split) -> dict[str, float]:
    """Those of `MEASURES` that a finished run defines. The loss is the mean over the second half of its curve."""
    record, classes = folder.record(key), split.dataset.classes
    found = read_predictions(folder.run(key) / PREDICTIONS, split.test, classes)
    scores = score(match(found, split.test, classes, record.detections))
    late = [point.train for point in record.curve[len(record.curve) // 2 :]]
    figures = {"AP": scores.AP, "AP50": scores.AP50, "loss": fmean(late) if late else None} | shifts(found, split)
    return {name: value for name, value in figures.items() if value is not None}


def shifts(found: Detections, split: Split) -> dict[str, float]:
    """The median distance from an object's centre to that of its most confident box, as a share of its size."""
    kept = [(index, sample, ~sample.crowd) for index, sample in enumerate(split.test)]
    classes = len(split.dataset.classes)
    objects = np.concatenate([sample.boxes[solid] for _, sample, solid in kept])
    keys = np.concatenate([index * classes + sample.labels[solid] for index, sample, solid in kept])
    pairs = overlaps(found.boxes, found.images * classes + found.labels, objects, keys, np.zeros(len(keys), bool))
    near = np.flatnonzero(pairs.iou >= NEAR_IOU)
    near = near[np.argsort(-found.scores[pairs.detections[near]], kind="stable")]
    best = near[np.unique(pairs.objects[near], return_index=True)[1]]
    if len(best) < FEWEST_OBJECTS:
        return {}
    boxes, truths = found.boxes[pairs.detections[best]], objects[pairs.objects[best]]
    offsets = (boxes[:, :2] + boxes[:, 2:] / 2 - truths[:, :2]) / truths[:, 2:] - 0.5
    return dict(zip(("shift_x", "shift_y"), np.median(offsets, axis=0).tolist(), strict=True))
