"""shipbench's side of the comparisons, through the Trainer and the Predictor that its workers use."""

import time
from dataclasses import replace

import numpy as np
import torch
from clocks import Rate, Timed, TimedScene
from torch.utils.flop_counter import FlopCounterMode

from shipbench.baselines.detector import Limits
from shipbench.baselines.weights.loading import load_exact
from shipbench.datasets.dataset import corners
from shipbench.datasets.images import read_image
from shipbench.inference.devices import REDUCED, hardware, precisions
from shipbench.inference.model import build, place
from shipbench.inference.predictor import Predictor, recorded_predictor
from shipbench.records.schema import Model
from shipbench.studies.catalog import CATALOG
from shipbench.studies.recipe import Recipe, resolve
from shipbench.training.loop import Trainer

CPU = torch.device("cpu")
MATRIX_SIDES = (512, 1024, 2048)


def machine():
    return {**hardware(CPU).model_dump(), "precisions": list(precisions(CPU)), "torch": str(torch.__version__)}


def _trainer(name, samples, classes, changes):
    recipe = resolve(Recipe(images=10**6, **changes), samples)
    model = Model(factory=CATALOG[name].factory, options=dict(CATALOG[name].options), classes=classes)
    return Trainer(place(build(model, recipe.size), CPU, recipe.precision), samples, (), recipe, 0, CPU)


def images_a_second(name, samples, classes, changes, seconds):
    trainer = _trainer(name, samples, classes, changes)
    with Rate(seconds) as rate:
        trainer.train(lambda _: rate.step(trainer.recipe.batch))
    return rate.value


def flops_an_image(name, samples, classes, changes):
    """Convolutions and matrix products, forward and backward."""
    trainer = _trainer(name, samples, classes, changes | {"batch": 2, "precision": "fp32"})
    [batch] = trainer.sampler.batches(range(1), CPU)
    with FlopCounterMode(display=False) as counter:
        sum(term.sum() for term in trainer.detector.train().loss(batch).values()).backward()
    return counter.get_total_flops() / len(batch.images)


def peak_flops(precision):
    """The fastest of many products of square matrices."""
    rates = []
    for side in MATRIX_SIDES:
        left, right = torch.randn(2, side, side).to(REDUCED[precision] or torch.float32)
        # Through oneDNN, as convolutions go. The BLAS that `@` takes in fp32 is slower on some CPUs.
        right = torch.ops.mkldnn._reorder_linear_weight(right, side)
        for _ in range(8):
            began = time.perf_counter()
            torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
            rates.append(2 * side**3 / (time.perf_counter() - began))
    return max(rates)


class Ours(Timed):
    bgr = False

    def __init__(self, model, weights, size, nms_iou, runtime, precision):
        detector = build(model, size)
        load_exact(detector, weights)
        self.predictor = Predictor(place(detector, CPU, precision), size, Limits(nms_iou=nms_iou), CPU, runtime)

    def predict(self, image, floor):
        if self.predictor.limits.score != floor:
            self.predictor.limits = replace(self.predictor.limits, score=floor)
        return self.predictor([image])[0]

    def rows(self, found):
        return as_rows(found)


def as_rows(found):
    return np.column_stack([corners(found.boxes), found.scores, found.labels])


class Scenes(TimedScene):
    def __init__(self, run):
        self.predictor = recorded_predictor(run, CPU)

    def rows(self, path, floor):
        self.predictor.limits = replace(self.predictor.limits, score=floor)
        return as_rows(self.predictor.find([path])[0])

    def one_by_one(self, paths, floor):
        """Each image whole, at the scale of a scene."""
        predictor, found = self.predictor, []
        predictor.limits = replace(predictor.limits, score=floor)
        with predictor.runtime.plain():  # nearly every image has a shape of its own
            for image in map(read_image, paths):
                predictor.size = round(predictor.framing.scale * max(image.shape))
                found.append(as_rows(predictor([image])[0]))
        predictor.size = predictor.framing.size
        return found
