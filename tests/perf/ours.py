"""shipbench's side of the comparisons, through the Predictor that its workers use."""

import time
from dataclasses import replace

import numpy as np
import torch
from clocks import Timed, TimedScene

from shipbench.baselines.detector import Limits
from shipbench.baselines.weights.loading import load_exact
from shipbench.datasets.dataset import corners
from shipbench.datasets.images import read_image
from shipbench.inference.complexity import count_gflops
from shipbench.inference.devices import REDUCED, hardware, pick_device, precisions
from shipbench.inference.model import build, place
from shipbench.inference.predictor import Predictor, recorded_predictor

DEVICE = pick_device("auto")
MATRIX_SIDES = (512, 1024, 2048)


def machine():
    versions = {"torch": str(torch.__version__), "instructions": torch.backends.cpu.get_cpu_capability()}
    return {**hardware(DEVICE).model_dump(), "precisions": list(precisions(DEVICE)), **versions}


def flops_an_image(model, size):
    return 1e9 * count_gflops(build(model, size), size, torch.device("cpu"))


def peak_flops(precision):
    """The fastest of many products of square matrices."""
    rates = []
    for side in MATRIX_SIDES:
        left, right = torch.randn(2, side, side).to(REDUCED[precision] or torch.float32)
        # Through oneDNN, as convolutions go. The BLAS that `@` takes in fp32 is slower on some CPUs.
        right = torch.ops.mkldnn._reorder_linear_weight(right, side)
        end = time.perf_counter() + 0.5  # long enough for the system to give each thread a core
        while time.perf_counter() < end:
            began = time.perf_counter()
            torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
            rates.append(2 * side**3 / (time.perf_counter() - began))
    return max(rates)


class Ours(Timed):
    bgr = False

    def __init__(self, model, weights, size, nms_iou, runtime, precision):
        detector = build(model, size)
        load_exact(detector, weights)
        self.predictor = Predictor(place(detector, DEVICE, precision), size, Limits(nms_iou=nms_iou), DEVICE, runtime)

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
        self.predictor = recorded_predictor(run, DEVICE)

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
