"""What decides a run's result: its first weights, its training and its predictions.

All the code that this imports is part of every run's key.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from shipbench.baselines.detector import Detector
from shipbench.baselines.spec import Loaded
from shipbench.baselines.weights.loading import load_exact, load_start
from shipbench.datasets.dataset import Detections
from shipbench.inference.model import build, class_map, place, stored_with
from shipbench.inference.predictor import Predictor, limits_of
from shipbench.records.folder import OutputFolder
from shipbench.records.job import Job, Progress, ProgressCallback
from shipbench.records.schema import Model
from shipbench.training.loop import Checkpoints, Trainer


def starting_point(job: Job, device: torch.device) -> tuple[Detector, Model, Loaded | None]:
    """The job's detector with its first weights; its description, which a checkpoint may correct; and what is new."""
    if job.trains:
        detector = build(job.model, job.recipe.size, job.record.seed)
        loaded = load_start(detector, job.start)
        return place(detector, device, job.recipe.precision), job.model, loaded
    checkpoint = Path(str(job.start.source))
    model = job.model.model_copy(update=stored_with(checkpoint))
    detector = build(model, job.recipe.size)
    names = load_exact(detector, checkpoint, job.start.trust)
    model = model.model_copy(update={"classes": tuple(names)}) if names else model
    class_map(model.classes, job.classes, job.start.source)
    return place(detector, device, job.recipe.precision), model, None


def train(
    job: Job, detector: Detector, device: torch.device, tell: ProgressCallback, at_point: Callable[[Trainer], None]
) -> dict[str, object]:
    """From the job's checkpoint, if it has one. Returns the fields of the record that training settles."""
    trainer = Trainer(detector, job.train, job.val, job.recipe, job.record.seed, device)
    checkpoints = Checkpoints(OutputFolder(job.root).checkpoint_file(job.key))
    checkpoints.resume(trainer)

    def after_step(trainer: Trainer) -> None:
        if not trainer.losses and trainer.done < job.recipe.steps:
            at_point(trainer)
        checkpoints.save_if_due(trainer)
        loss = trainer.losses[-1] if trainer.losses else trainer.curve[-1].train
        tell(Progress("training", trainer.done, job.recipe.steps, f"loss {loss:.2f}"))

    trainer.train(after_step)
    at_point(trainer)  # the last, with the averaged weights
    return {
        "train_seconds": trainer.seconds if job.alone else None,
        "curve": tuple(trainer.curve),
        "recipe": job.recipe.model_copy(update={"crop": trainer.sampler.crop}),
    }


def predictor_of(job: Job, detector: Detector, device: torch.device) -> Predictor:
    return Predictor(detector, job.recipe.framing, limits_of(job.record), device, job.recipe.runtime)


def predict(job: Job, model: Model, predictor: Predictor, tell: ProgressCallback) -> Detections:
    """On the test images, with the dataset's classes."""
    found = predictor.detect(job.test, lambda done: tell(Progress("predicting", done, len(job.test))))
    return replace(found, labels=class_map(model.classes, job.classes, job.start.source)[found.labels])
