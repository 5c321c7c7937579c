"""A finished run's detections on a dataset: the stored ones where they are of those very images, and else new ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shipbench.datasets.dataset import Dataset, Detections, Sample
from shipbench.datasets.errors import InputError
from shipbench.datasets.predictions import read_predictions
from shipbench.datasets.splits import select
from shipbench.evaluation.matching import detection_limit
from shipbench.records.folder import read, tested_images
from shipbench.records.job import Progress, ProgressCallback, RunFailed
from shipbench.records.schema import PREDICTIONS, RECORD, WEIGHTS, RunRecord
from shipbench.sweep.lineage import refuse_seen, short_digests
from shipbench.sweep.worker import Worker


def own_test(run: Path, dataset: Dataset) -> tuple[Sample, ...] | None:
    """The images that the run was tested on, if the dataset has them all and none is known to have other pixels."""
    tested = tested_images(run)
    samples = tuple(sample for sample in dataset.samples if sample.name in tested)
    same = all(tested[name] in (None, digest) for name, digest in short_digests(samples).items())
    return samples if tested and len(samples) == len(tested) and same else None


def scored_images(run: Path, dataset: Dataset, part: str = "test") -> tuple[Sample, ...]:
    """On its own dataset, a run's test set is the one that it was made with. On another, it must not have seen it."""
    if part != "test" and part not in dataset.subsets:
        return select(dataset, part)
    if (own := own_test(run, dataset)) is None:
        whole = select(dataset, "test")
        if {sample.name for sample in whole} != tested_images(run).keys():
            refuse_seen(run / WEIGHTS, whole, (), "Score it on other images, or name these with a split file.")
        return select(dataset, part)
    if not (chosen := tuple(sample for sample in own if part == "test" or sample.name in dataset.subsets[part])):
        raise InputError(f"{run} was tested on no image of {part!r}. Choose another part.")
    return chosen


def detections_of(run: Path, dataset: Dataset, samples: Sequence[Sample]) -> Detections:
    """The worker imports torch, and this process does not."""
    tested, now = tested_images(run), short_digests(samples)
    has_model = read(RunRecord, run / RECORD).model is not None and (run / WEIGHTS).exists()
    can_predict = has_model and len(now) == len(samples)

    def is_stored(name: str) -> bool:
        unknown = name not in now or (tested.get(name) is None and not can_predict)
        return (name in tested or not tested) and (unknown or tested[name] == now[name])

    if not (others := [sample.name for sample in samples if not is_stored(sample.name)]):
        own = [sample for sample in dataset.samples if sample.name in tested] or samples
        return _on(read_predictions(run / PREDICTIONS, own, dataset.classes), own, samples)
    if not can_predict:
        lacking = "the dataset lacks some images" if has_model else "it has no weights"
        raise InputError(
            f"{run} has no predictions for {dataset.name}'s image {others[0]}, and cannot make them: {lacking}. "
            "Give the dataset and the split that it was tested on."
        )
    from shipbench.sweep.progress import Display, make_console

    display = Display(make_console())
    try:
        with display.bars, Worker() as worker:
            arguments = (run.absolute(), tuple(samples), dataset.classes)
            found: Detections = worker.call(f"{__name__}:predict", *arguments, tell=partial(display.update, run.name))
    except RunFailed as error:
        raise InputError(f"{run} could not predict on {dataset.name}: {error}") from error
    return found


def predict(tell: ProgressCallback, run: Path, samples: Sequence[Sample], classes: Sequence[str]) -> Detections:
    """A worker's task."""
    from shipbench.inference.devices import pick_device
    from shipbench.inference.model import class_map
    from shipbench.inference.predictor import recorded_predictor

    model = read(RunRecord, run / RECORD).model
    assert model is not None
    labels = class_map(model.classes, classes, run)
    predictor = recorded_predictor(run, pick_device("auto"))
    predictor.limits = replace(predictor.limits, detections=detection_limit(samples))
    found = predictor.detect(samples, lambda done: tell(Progress("predicting", done, len(samples))))
    return replace(found, labels=labels[found.labels])


def _on(found: Detections, predicted: Sequence[Sample], wanted: Sequence[Sample]) -> Detections:
    places = {sample.name: index for index, sample in enumerate(wanted)}
    images = np.array([places.get(sample.name, -1) for sample in predicted], np.int64)[found.images]
    kept = images >= 0
    return Detections(images[kept], found.boxes[kept], found.scores[kept], found.labels[kept])
