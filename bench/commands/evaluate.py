"""`evaluate`: score a file of predictions against a dataset."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from shipbench.datasets.dataset import Dataset, Sample
from shipbench.datasets.errors import InputError
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.predictions import import_predictions, reaches_beyond
from shipbench.datasets.splits import select
from shipbench.evaluation.matching import Matches, match
from shipbench.evaluation.metrics import VocMethod, aligned, heading, percent, reported
from shipbench.evaluation.scores import Scores, score
from shipbench.evaluation.table import IOU50_RULE


@dataclass(frozen=True)
class Scope:
    """What was scored."""

    dataset: str
    label_set: str
    simulated: bool
    split: str
    images: int
    objects: int  # those that count: no crowds, and none marked difficult
    limit: int  # detections for each image and class
    fingerprint: str  # of the image names, classes and labels: scores are comparable where it is equal

    @classmethod
    def of(cls, dataset: Dataset, split: str, matches: Matches) -> "Scope":
        objects = matches.objects
        digest = hashlib.sha256(json.dumps([matches.names, matches.classes]).encode())
        columns = (objects.images, objects.labels, objects.boxes, objects.crowd, objects.ignored)
        digest.update(np.column_stack(columns).astype("<f8").tobytes())
        counted = int((objects.ignored & IOU50_RULE == 0).sum())
        fingerprint = digest.hexdigest()[:16]
        labels = (dataset.name, dataset.label_set, dataset.simulated)
        return cls(*labels, split, len(matches.names), counted, matches.limit, fingerprint)

    def text(self) -> str:
        labels = "simulated data" if self.simulated else f"{self.label_set} labels"
        return (
            f"{self.dataset} ({labels}), {self.split}: {self.images:,} images, {self.objects:,} objects, "
            f"fingerprint {self.fingerprint}\n"
            f"Percent. Up to {self.limit} detections an image; precision, recall and F1 at score 0.5 and IoU 0.5."
        )


@dataclass(frozen=True, kw_only=True)
class Evaluation(Scores):
    """The scores of a file, with what they were measured on."""

    scope: Scope
    subsets: Mapping[str, Scores]  # those of the dataset's subsets that hold some of the images, but not all

    def as_json(self) -> dict[str, Any]:
        subsets = {name: scores.as_json() for name, scores in self.subsets.items()}
        return {**super().as_json(), "subsets": subsets, **asdict(self.scope)}

    def text(self) -> str:
        return "\n\n".join([self.scope.text(), *map(aligned, self._tables().values())])

    def _repr_html_(self) -> str:
        from shipbench.reports.page import text_table  # the command line does without pandas

        (title, scores), *more = self._tables().items()
        return text_table(title, scores, [self.scope.text()]) + "".join(text_table(*table) for table in more)

    def _tables(self) -> dict[str, list[list[str]]]:
        metrics = reported(self.voc)
        rows = [["", *(heading(metric, self.voc) for metric in metrics)]]
        for name, scores in [(self.scope.split, self), *self.subsets.items()]:
            rows.append([name, *(percent(scores[metric]) for metric in metrics)])
        classes = [["class", "AP"], *([name, percent(ap)] for name, ap in self.per_class.items())]
        return {"Scores": rows} | ({"By class": classes} if len(self.per_class) > 1 else {})


def evaluate(
    predictions: str | Path, data: str | Path, split: str | Path = "test", *, voc: VocMethod | None = None
) -> Evaluation:
    """Score COCO results, a folder of YOLO text with scores, or a finished run, on one part of a dataset.

    A run predicts again if it has not predicted those very images. `voc`, "all-point" or "11-point", adds VOC AP.
    """
    check_voc(voc)
    dataset = open_dataset(data)
    part, samples = choose_images([predictions], dataset, str(split))
    matches = match_file(predictions, dataset, samples)
    parts = {name: matches.subset(images) for name, images in dataset.subsets.items()}
    subsets = {name: score(part, voc) for name, part in parts.items() if 0 < len(part.names) < len(matches.names)}
    return Evaluation(**vars(score(matches, voc)), scope=Scope.of(dataset, part, matches), subsets=subsets)


def choose_images(sides: Sequence[str | Path], dataset: Dataset, part: str) -> tuple[str, tuple[Sample, ...]]:
    """The part to score, and its images. A run's test set is its own, and several runs must agree on it.

    A dataset without a split has no test set of its own, so files that cover more than our default one get all of it.
    """
    if runs := [run for side in sides if (run := _run_of(side))]:
        from shipbench.sweep.scoring import scored_images

        first, *others = (scored_images(run, dataset, part) for run in runs)
        if any(other != first for other in others):
            raise InputError("These runs were tested on different images. Compare runs that were made on one split.")
        return part, first
    samples = select(dataset, part)
    is_ours = part == "test" and not {"val", "test"} & dataset.splits.keys() and len(samples) < len(dataset.samples)
    if is_ours and any(reaches_beyond(Path(side).expanduser(), samples, dataset.samples) for side in sides):
        return "all", dataset.samples
    return part, samples


def match_file(predictions: str | Path, dataset: Dataset, samples: Sequence[Sample]) -> Matches:
    """The match table of a file or a run on `samples`. Detections on the dataset's other images are left out."""
    if run := _run_of(predictions):
        from shipbench.sweep.scoring import detections_of

        detections = detections_of(run, dataset, samples)
    else:
        detections, _ = import_predictions(Path(predictions).expanduser(), samples, dataset.classes, dataset.samples)
    return match(detections, samples, dataset.classes)


def _run_of(predictions: str | Path) -> Path | None:
    if (path := Path(predictions).expanduser()).is_file():
        return None
    from shipbench.records.folder import find_run, is_run  # the records' schemas take a tenth of a second to import

    return find_run(path) if is_run(path) else None


def check_voc(voc: str | None) -> None:
    if voc not in (None, *get_args(VocMethod)):
        raise InputError(f"There is no VOC method {voc!r}. Choose {' or '.join(get_args(VocMethod))}.")
