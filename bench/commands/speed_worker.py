"""What a worker measures for `shipbench.speed`. Each task takes a `ProgressCallback` first."""

import os
import resource
import sys
from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

import torch

from shipbench.baselines.errors import ModelError
from shipbench.commands.speed import Measured, TimedRun
from shipbench.datasets.dataset import Pixels
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import score
from shipbench.inference.devices import pick_device
from shipbench.inference.latency import TIMED_IMAGES, Stopwatch, measure, throughput
from shipbench.inference.model import class_map
from shipbench.inference.predictor import Predictor, pixels_of, recorded_predictor
from shipbench.records.job import Progress, ProgressCallback
from shipbench.training.execute import spread

TURNS = 5
KERNELS_A_MODEL = 2048


def side_by_side(tell: ProgressCallback, subjects: Sequence[TimedRun], device_name: str) -> list[Measured | str]:
    """Each run's figures, or why it has none. The predictor that is scored is the one that is then timed."""
    # oneDNN and PyTorch each keep 1,024 kernels. Models that take turns would push each other's out, and compile again.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, str(KERNELS_A_MODEL * len(subjects)))
    device = pick_device(device_name)
    outcomes: dict[TimedRun, Measured | str] = {}
    ready: dict[TimedRun, tuple[Stopwatch, dict[str, float | None]]] = {}
    for subject in subjects:
        try:
            predictor = recorded_predictor(subject.path, device, subject.runtime)
            scores = _scores(subject, predictor, tell)
            ready[subject] = Stopwatch(predictor, _timed_images(subject)), scores
        except ModelError as error:
            outcomes[subject] = str(error)
    tell(Progress("timing", 0, 1))
    timings = measure([watch for watch, _ in ready.values()], TURNS)
    for (subject, (watch, scores)), timing in zip(ready.items(), timings, strict=True):
        outcomes[subject] = Measured(timing, throughput(watch.predictor, watch.images), scores)
    return [outcomes[subject] for subject in subjects]


def peak_memory(_: ProgressCallback, subject: TimedRun, device_name: str) -> int:
    """Bytes to load one model and predict at batch 1: on a GPU its own, else this fresh process's beyond PyTorch's."""
    device, images = pick_device(device_name), _timed_images(subject)
    if subject.factory.startswith("shipbench."):
        resolve_name(subject.factory)
    before = _resident_peak()
    predictor = Stopwatch(recorded_predictor(subject.path, device, subject.runtime), images).predictor
    on_gpu = predictor.device.type == "cuda"
    return torch.cuda.max_memory_allocated(predictor.device) if on_gpu else _resident_peak() - before


def _resident_peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _timed_images(subject: TimedRun) -> list[Pixels]:
    return [pixels_of(sample) for sample in spread(subject.test, TIMED_IMAGES)]


def _scores(subject: TimedRun, predictor: Predictor, tell: ProgressCallback) -> dict[str, float | None]:
    assert subject.record.model is not None
    found = predictor.detect(subject.test, lambda done: tell(Progress(subject.name, done, len(subject.test))))
    labels = class_map(subject.record.model.classes, subject.classes, subject.path)[found.labels]
    scores = score(match(replace(found, labels=labels), subject.test, subject.classes))
    return {"AP": scores["AP"], "AP50": scores["AP50"]}
