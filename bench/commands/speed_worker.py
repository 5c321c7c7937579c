"""What a worker measures for `shipbench.speed`. Each task takes a `ProgressCallback` first."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

import psutil
import torch

from shipbench.baselines.errors import ModelError
from shipbench.commands.speed import Measured, TimedRun
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import score
from shipbench.inference.devices import pick_device
from shipbench.inference.latency import Stopwatch, keep_kernels, measure, throughput
from shipbench.inference.model import class_map
from shipbench.inference.predictor import Predictor, recorded_predictor
from shipbench.records.job import Progress, ProgressCallback


def side_by_side(tell: ProgressCallback, subjects: Sequence[TimedRun], device_name: str) -> list[Measured | str]:
    """Each run's figures, or why it has none. The predictor that is scored is the one that is then timed."""
    keep_kernels(len(subjects))
    device = pick_device(device_name)
    outcomes: dict[TimedRun, Measured | str] = {}
    ready: dict[TimedRun, tuple[Stopwatch, dict[str, float | None]]] = {}
    for subject in subjects:
        try:
            predictor = recorded_predictor(subject.path, device, subject.runtime)
            scores = _scores(subject, predictor, tell)
            ready[subject] = Stopwatch(predictor, subject.test), scores
        except ModelError as error:
            outcomes[subject] = str(error)
    timings = (
        measure([watch for watch, _ in ready.values()], lambda *step: tell(Progress("timing", *step))) if ready else []
    )
    for (subject, (watch, scores)), timing in zip(ready.items(), timings, strict=True):
        outcomes[subject] = Measured(timing, throughput(watch.predictor, watch.images), scores)
    return [outcomes[subject] for subject in subjects]


def peak_memory(_: ProgressCallback, subject: TimedRun, device_name: str) -> int:
    """Bytes to load one model and predict at batch 1: on a GPU its own, else this fresh process's beyond PyTorch's."""
    device, process = pick_device(device_name), psutil.Process()
    if subject.factory.startswith("shipbench."):
        resolve_name(subject.factory)
    before = process.memory_info().rss
    predictor = Stopwatch(recorded_predictor(subject.path, device, subject.runtime), subject.test).predictor
    on_gpu = predictor.device.type == "cuda"
    return torch.cuda.max_memory_allocated(predictor.device) if on_gpu else process.memory_info().rss - before


def _scores(subject: TimedRun, predictor: Predictor, tell: ProgressCallback) -> dict[str, float | None]:
    assert subject.record.model is not None
    labels = class_map(subject.record.model.classes, subject.classes, subject.path)
    found = predictor.detect(subject.test, lambda done: tell(Progress(subject.name, done, len(subject.test))))
    scores = score(match(replace(found, labels=labels[found.labels]), subject.test, subject.classes))
    return {"AP": scores["AP"], "AP50": scores["AP50"]}
