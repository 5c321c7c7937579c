"""Carry out a job: train, predict, and write the record. All that this imports is part of every run's key."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import torch

from shipbench.baselines.detector import Detector
from shipbench.baselines.weights.loading import load_exact, load_start
from shipbench.datasets.predictions import write_predictions
from shipbench.inference.complexity import count_gflops, count_parameters
from shipbench.inference.devices import hardware
from shipbench.inference.heatmaps import grad_cam
from shipbench.inference.model import build, class_map, place, save_weights, stored_with
from shipbench.inference.predictor import Predictor, limits_of, pixels_of, recorded_predictor
from shipbench.records.folder import OutputFolder, write
from shipbench.records.job import Job, Progress, ProgressCallback
from shipbench.records.schema import HEATMAPS, PREDICTIONS, RECORD, WEIGHTS, Model
from shipbench.training.loop import Checkpoints, Trainer

HEATMAP_IMAGES = 6

T = TypeVar("T")


def spread(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` of `items`, evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def starting_point(job: Job) -> tuple[Detector, Model]:
    """The job's detector with its first weights, and its description, which a checkpoint may correct."""
    if job.trains:
        detector = build(job.model, job.recipe.size, job.record.seed)
        load_start(detector, job.start)
        return detector, job.model
    checkpoint = Path(str(job.start.source))
    model = job.model.model_copy(update=stored_with(checkpoint))
    detector = build(model, job.recipe.size)
    names = load_exact(detector, checkpoint, job.start.trust)
    model = model.model_copy(update={"classes": tuple(names)}) if names else model
    class_map(model.classes, job.classes, job.start.source)
    return detector, model


def execute(job: Job, device: torch.device, into: Path, tell: ProgressCallback) -> Predictor:
    """Write the job's record in the folder `into`. Returns the predictor that made its predictions."""
    recipe, facts = job.recipe, dict[str, object]()
    detector, model = starting_point(job)
    detector = place(detector, device, recipe.precision)
    if job.trains:
        trainer = _train(job, detector, device, tell)
        facts = {"train_seconds": trainer.seconds if job.alone else None, "curve": tuple(trainer.curve)}
        recipe = recipe.model_copy(update={"crop": trainer.sampler.crop})
        del trainer  # with the optimiser's state, twice the model's size
    save_weights(detector, model, into / WEIGHTS)

    tell(Progress("predicting", 0, len(job.test)))
    if detector.heat_layers():
        shown = spread(job.test, HEATMAP_IMAGES)
        _save_maps(into, {sample.name: grad_cam(detector, pixels_of(sample), recipe.size, device) for sample in shown})
    facts |= {"params": count_parameters(detector), "gflops": count_gflops(detector, recipe.size, device)}
    predictor = Predictor(detector, recipe.size, limits_of(job.record), device)
    _predict(job, model, predictor, into, tell)

    recipe = recipe.model_copy(update={"precision": predictor.precision})
    facts |= {"model": model, "recipe": recipe, "hardware": hardware(device)}
    write(job.record.model_copy(update=facts), into / RECORD)
    return predictor


def export(job: Job, device: torch.device, into: Path, tell: ProgressCallback) -> Predictor:
    """Write the record of `job.trained` again, with the predictions of the job's runtime and the precision it used."""
    assert job.trained is not None
    folder = OutputFolder(job.root)
    source, record = folder.run(job.trained.key), folder.record(job.trained.key)
    assert record.model is not None
    assert record.recipe is not None
    tell(Progress("predicting", 0, len(job.test)))
    predictor = recorded_predictor(source, device, job.recipe.runtime)
    _predict(job, record.model, predictor, into, tell)
    for name in (WEIGHTS, HEATMAPS):
        if (source / name).exists():
            shutil.copyfile(source / name, into / name)
    recipe = record.recipe.model_copy(update={"runtime": job.recipe.runtime, "precision": predictor.precision})
    facts = {"key": job.key, "recipe": recipe, "versions": job.record.versions, "split": job.record.split}
    write(record.model_copy(update=facts), into / RECORD)
    return predictor


def _predict(job: Job, model: Model, predictor: Predictor, into: Path, tell: ProgressCallback) -> None:
    found = predictor.detect(job.test, lambda done: tell(Progress("predicting", done, len(job.test))))
    labels = class_map(model.classes, job.classes, job.start.source)[found.labels]
    write_predictions(replace(found, labels=labels), job.test, job.classes, into / PREDICTIONS)


def _train(job: Job, detector: Detector, device: torch.device, tell: ProgressCallback) -> Trainer:
    trainer = Trainer(detector, job.train, job.val, job.recipe, job.record.seed, device)
    checkpoints = Checkpoints(OutputFolder(job.root).unfinished(job.key) / "checkpoint.pt")
    checkpoints.resume(trainer)

    def after_step(trainer: Trainer) -> None:
        checkpoints.save_if_due(trainer)
        loss = trainer.losses[-1] if trainer.losses else trainer.curve[-1].train
        tell(Progress("training", trainer.done, job.recipe.steps, f"loss {loss:.2f}"))

    trainer.train(after_step)
    return trainer


def _save_maps(into: Path, maps: dict[str, np.ndarray]) -> None:
    # np.savez takes the names as keywords, so it cannot store an image named "file".
    with ZipFile(into / HEATMAPS, "w", ZIP_DEFLATED) as archive:
        for name, heat in maps.items():
            with archive.open(f"{name}.npy", "w") as stream:
                np.save(stream, heat)
