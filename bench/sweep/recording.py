"""A worker's task: make a run's record, or those of its files that are missing or damaged."""

import shutil
import time
from dataclasses import replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import torch
from filelock import FileLock

from shipbench.baselines.detector import Detector
from shipbench.baselines.weights.loading import load_exact
from shipbench.datasets.predictions import write_predictions
from shipbench.inference.complexity import count_gflops, count_parameters
from shipbench.inference.devices import hardware, pick_device, precisions
from shipbench.inference.heatmaps import grad_cam
from shipbench.inference.inputs import filled
from shipbench.inference.model import build, place, save_weights
from shipbench.inference.predictor import pixels_of
from shipbench.records.folder import OutputFolder, write
from shipbench.records.job import Job, Progress, ProgressCallback, RunFailed, spread
from shipbench.records.keys import EXTRAS, sources
from shipbench.records.schema import HEATMAPS, IMAGES, PREDICTIONS, WEIGHTS, RunRecord
from shipbench.sweep.extra_predicting import score_extras
from shipbench.training.execute import predict, predictor_of, starting_point, train
from shipbench.training.monitor import Monitor

HEATMAP_IMAGES = 6


def complete(tell: ProgressCallback, job: Job, device_name: str) -> None:
    """Nothing is trained again while its weights are sound."""
    folder = OutputFolder(job.root)
    if job.earlier and job.needs_earlier(folder):
        complete(tell, replace(job.earlier, alone=job.alone), device_name)
    with FileLock(folder.log_file(job.key).with_suffix(".lock")):
        damaged = folder.damaged(job.key)
        if (damaged or job.missing_extras(folder)) and sources(job.model, job.reads).digest != job.record.source:
            raise RunFailed("its code was edited after the command began. Run the command again.")
        if damaged:
            into = folder.unfinished(job.key) / "record"
            shutil.rmtree(into, ignore_errors=True)
            into.mkdir(parents=True)
            try:
                folder.store(_make(job, damaged, into, pick_device(device_name), tell), into)
            finally:
                shutil.rmtree(into, ignore_errors=True)
        shutil.rmtree(folder.unfinished(job.key), ignore_errors=True)
        score_extras(job, pick_device(device_name), tell)


def _make(job: Job, wanted: set[str], into: Path, device: torch.device, tell: ProgressCallback) -> RunRecord:
    """Write the `wanted` files into a folder, and return the record that goes with them."""
    began, folder = time.perf_counter(), OutputFolder(job.root)
    if WEIGHTS not in wanted:
        record, detector = folder.record(job.key), None
    elif job.trained:
        record, detector = _exported(job, folder.record(job.trained.key)), None
        shutil.copyfile(folder.run(job.trained.key) / WEIGHTS, into / WEIGHTS)
    else:
        detector, model, loaded = starting_point(job, device)
        facts = train(job, detector, device, tell, Monitor(job)) if job.trains else {}
        record = job.record.model_copy(update={"model": model, "loaded": loaded, "hardware": hardware(device), **facts})
        save_weights(detector, model, into / WEIGHTS, job.trained_on)
    if WEIGHTS in wanted or IMAGES in wanted:
        write(job.images, into / IMAGES)
    if wanted.isdisjoint((WEIGHTS, HEATMAPS, PREDICTIONS)):
        return record
    assert record.model is not None
    assert record.recipe is not None
    tell(Progress("predicting", 0, len(job.test)))
    device = torch.device("cpu") if EXTRAS[job.recipe.runtime] else device
    if detector is None:
        detector = build(record.model, job.recipe.size)
        load_exact(detector, (into if WEIGHTS in wanted else folder.run(job.key)) / WEIGHTS)
        detector = place(detector, device, _precision_on(device, job))
    facts = {}
    if detector.heat_layers() and not wanted.isdisjoint((WEIGHTS, HEATMAPS)):
        _save_heatmaps(job, detector, device, into / HEATMAPS)
    if record.params is None:
        facts = {"params": count_parameters(detector), "gflops": count_gflops(detector, job.recipe.size, device)}
    if not wanted.isdisjoint((WEIGHTS, PREDICTIONS)):
        predictor = predictor_of(job, detector, device)
        write_predictions(predict(job, record.model, predictor, tell), job.test, job.classes, into / PREDICTIONS)
        facts["engine"] = predictor.runtime.engine
        facts["recipe"] = record.recipe.model_copy(update={"precision": predictor.precision})
    return record.model_copy(update=facts | {"wall_seconds": record.wall_seconds or time.perf_counter() - began})


def _exported(job: Job, trained: RunRecord) -> RunRecord:
    """The record of the same weights, before they predict in the job's runtime."""
    assert trained.recipe is not None
    recipe = trained.recipe.model_copy(update={"runtime": job.recipe.runtime})
    facts = {"key": job.key, "recipe": recipe, "versions": job.record.versions, "split": job.record.split, "files": {}}
    return trained.model_copy(update=facts)


def _precision_on(device: torch.device, job: Job) -> str:
    return job.recipe.precision if job.recipe.precision in precisions(device) else "fp32"


def _save_heatmaps(job: Job, detector: Detector, device: torch.device, path: Path) -> None:
    framing = job.recipe.framing
    # np.savez takes the names as keywords, so it cannot store an image named "file".
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for sample in spread(job.test, HEATMAP_IMAGES):
            view = pixels_of(sample, framing)
            view = filled(view, framing.span(sample.height, sample.width))
            with archive.open(f"{sample.name}.npy", "w") as stream:
                np.save(stream, grad_cam(detector, view, framing.size, device))
