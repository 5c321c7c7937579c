"""From decoded images to final boxes in their own coordinates."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from shipbench.baselines.detector import Boxes, Detector, Limits
from shipbench.baselines.weights.loading import load_exact
from shipbench.datasets.dataset import Detections, Floats, Ints, Pixels, Sample, extents
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import read_image
from shipbench.inference.devices import precisions
from shipbench.inference.inputs import as_input, fit, round_up, scaled_shape
from shipbench.inference.model import build, place
from shipbench.inference.runtimes.backend import Runtime
from shipbench.records.folder import read
from shipbench.records.schema import RECORD, WEIGHTS, RunRecord


class ImageDetections(NamedTuple):
    """One image's detections, best first."""

    boxes: Floats  # [M, 4]: left, top, width, height in the image's own pixels
    scores: Floats
    labels: Ints


def canvas(detector: Detector, height: int, width: int, size: int) -> tuple[int, int]:
    """The smallest input that holds an image scaled to `size`. A square would spend a third of the time on padding."""
    rows, columns = (
        round_up(max(side, detector.min_size), detector.stride) for side in scaled_shape(height, width, size)
    )
    return rows, columns


class Predictor:
    """Takes over a placed detector, which is fused and cannot be trained or saved afterwards."""

    def __init__(
        self, detector: Detector, size: int, limits: Limits, device: torch.device, runtime: str = "pytorch"
    ) -> None:
        self.detector, self.size, self.limits, self.device = detector, size, limits, device
        detector.eval().requires_grad_(False).fuse()
        detector.requires_grad_(False).to(memory_format=torch.channels_last)
        self.runtime = Runtime(detector, runtime, limits, device)
        self.precision = self.runtime.precision

    def canvas(self, height: int, width: int) -> tuple[int, int]:
        return canvas(self.detector, height, width, self.size)

    def __call__(self, images: Sequence[Pixels]) -> list[ImageDetections]:
        """The boxes of images that share a canvas, as one image always does."""
        return self.timed(images)[0]

    @torch.inference_mode()
    def timed(self, images: Sequence[Pixels]) -> tuple[list[ImageDetections], Floats]:
        """The boxes, and the seconds spent before, in and after the network."""
        began = time.perf_counter()
        shape = self.canvas(*images[0].shape[:2])
        inputs = as_input([fit(image, self.size, shape) for image in images], self.device)
        called = time.perf_counter()
        outputs = self.runtime.predict(inputs, self.limits)
        network = self.runtime.span or (called, time.perf_counter())  # a user's detector need not call `run`
        found = [self._in_image(found, image) for found, image in zip(outputs, images, strict=True)]
        return found, np.diff([began, *network, time.perf_counter()])

    def _in_image(self, found: Boxes, image: Pixels) -> ImageDetections:
        height, width = image.shape[:2]
        rows, columns = scaled_shape(height, width, self.size)
        boxes = found.boxes.double().cpu().numpy().reshape(-1, 4) * np.tile([width / columns, height / rows], 2)
        # Further digits are the arithmetic's noise, and would be most of a predictions file.
        boxes = extents(boxes.clip(0, [width, height, width, height]).round(2)).round(2)
        scores = found.scores.double().cpu().numpy().round(6)
        # A box that lay wholly in the padding has no area left. NaN fails these tests too.
        kept = np.flatnonzero((boxes[:, 2:] > 0).all(axis=1) & (scores >= self.limits.score))
        kept = kept[np.argsort(-scores[kept], kind="stable")][: self.limits.detections]
        return ImageDetections(boxes[kept], scores[kept], found.labels.long().cpu().numpy()[kept])

    def detect(self, samples: Sequence[Sample], advance: Callable[[int], None] = lambda _: None) -> Detections:
        """Predict every sample at batch 1, by the very kernels that are timed, and one canvas after another."""
        shapes = [self.canvas(sample.height, sample.width) for sample in samples]
        found: dict[int, ImageDetections] = {}
        for index in sorted(range(len(samples)), key=shapes.__getitem__):
            [found[index]] = self([pixels_of(samples[index])])
            advance(len(found))
        return gather([found[index] for index in range(len(samples))])


def limits_of(record: RunRecord) -> Limits:
    assert record.recipe is not None
    return Limits(record.recipe.score_floor, record.recipe.nms_iou, record.detections)


def pixels_of(sample: Sample) -> Pixels:
    assert sample.path is not None
    return read_image(sample.path)


def gather(found: Sequence[ImageDetections]) -> Detections:
    """Each image's boxes as one table."""
    images = np.repeat(np.arange(len(found)), [len(image.scores) for image in found])
    none = ImageDetections(np.empty((0, 4)), np.empty(0), np.empty(0, np.int64))
    boxes, scores, labels = (np.concatenate(column) for column in zip(none, *found, strict=True))
    return Detections(images, boxes, scores, labels)


def recorded_predictor(run: Path, device: torch.device, runtime: str | None = None) -> Predictor:
    """In the run's own runtime, unless another is given, and in its own precision, or in fp32 if `device` lacks that.

    ONNX Runtime and OpenVINO run on the CPU, whatever `device` is.
    """
    record = read(RunRecord, run / RECORD)
    if record.model is None or record.recipe is None:
        raise InputError(f"{run}: this row is a predictions file, and has no model to run.")
    runtime = runtime or record.recipe.runtime
    device = device if runtime in ("pytorch", "eager") else torch.device("cpu")
    detector = build(record.model, record.recipe.size)
    load_exact(detector, run / WEIGHTS)
    precision = record.recipe.precision if record.recipe.precision in precisions(device) else "fp32"
    return Predictor(place(detector, device, precision), record.recipe.size, limits_of(record), device, runtime)
