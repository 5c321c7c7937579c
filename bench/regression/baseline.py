"""The figures that the gate holds, and the committed baseline: how far another seed may move each.

A short run's AP varies by several points with its seed, which would hide most faults. So the gate also holds
figures that vary far less: the training loss, and how far the boxes lie to one side of their objects.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat, ValidationError
from scipy.special import stdtrit

from shipbench.datasets.dataset import Detections, Split
from shipbench.datasets.errors import InputError
from shipbench.datasets.known import labels_digest
from shipbench.datasets.predictions import read_predictions
from shipbench.evaluation.matching import match
from shipbench.evaluation.overlaps import overlaps
from shipbench.evaluation.scores import score
from shipbench.records.folder import OutputFolder
from shipbench.records.schema import PREDICTIONS, Hardware, Stored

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

    def limits(self, band: "Band") -> tuple[float, float]:
        """However noisy the seeds are, half the worst one's score is a collapse."""
        low, high = band.expected - band.tolerance, band.expected + band.tolerance
        return low if self.two_sided else max(low, min(band.values, default=0) / 2), high

    def can_fail(self, band: "Band") -> bool:
        return self.two_sided or self.limits(band)[0] >= self.least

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


FALSE_ALARMS = 0.02  # the chance that a sound run, on a new seed, fails any check of accuracy
DIGITS = 5

Runs = Mapping[str, Sequence[Mapping[str, float]]]  # row -> the figures of each of its seeds


class Band(Stored):
    expected: FiniteFloat
    tolerance: Annotated[FiniteFloat, Field(ge=0)]
    values: tuple[FiniteFloat, ...]  # one for each seed


class Baseline(Stored):
    """`STUDY.baseline.json`."""

    format: Literal[1] = 1
    profile: str
    data: str
    split: str
    seeds: tuple[int, ...]
    hardware: Hardware | None  # these two only say where it was measured
    precision: str | None
    rows: dict[str, dict[Literal["AP", "AP50", "loss", "shift_x", "shift_y"], Band]]

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError as error:
            raise InputError(f"{path}: no such baseline. Measure one with --update, and commit it.") from error
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "the file"
            raise InputError(f"{path}: {place}: {fault['msg']}. Restore it, or measure it with --update.") from error
        except (OSError, UnicodeError) as error:
            raise InputError(f"{path}: not readable ({error}). Restore it, or measure it with --update.") from error


def bands(runs: Runs) -> dict[str, dict[str, Band]]:
    """Student's prediction interval for one more seed, with `FALSE_ALARMS` shared out among all the limits.

    Other hardware or another thread count rounds differently, and training amplifies that into another seed's result.
    """
    held = {
        row: {name: [seed[name] for seed in seeds] for name in MEASURES if all(name in seed for seed in seeds)}
        for row, seeds in runs.items()
    }
    limits = sum(1 + MEASURES[name].two_sided for figures in held.values() for name in figures)

    def band(name: str, values: list[float]) -> Band:
        count, expected = len(values), fmean(values)
        noise = stdev(values) * math.sqrt(1 + 1 / count) if count > 1 else 0
        spread = noise and noise * float(stdtrit(count - 1, 1 - FALSE_ALARMS / limits))
        return Band(
            expected=round(expected, DIGITS),
            tolerance=round(max(spread, MEASURES[name].least_tolerance(expected)), DIGITS),
            values=tuple(round(value, DIGITS) for value in values),
        )

    return {row: {name: band(name, values) for name, values in figures.items()} for row, figures in held.items()}


def identity(split: Split, data: str) -> str:
    """The split's fingerprint. Each machine draws `simulated` with its own rounding, so its bytes are left out."""
    if data != "simulated":
        return split.fingerprint
    names = [[sample.name for sample in part] for part in (split.train, split.val, split.test)]
    return hashlib.sha256(f"{names} {labels_digest(split.dataset)}".encode()).hexdigest()[:16]
