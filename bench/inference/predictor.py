"""From decoded images to final boxes in their own coordinates."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from shipbench.baselines.detector import Boxes, Detector, Limits
from shipbench.baselines.weights.loading import load_exact
from shipbench.datasets.dataset import Detections, Floats, Pixels, Sample, extents
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import Reader, is_blank, open_image
from shipbench.datasets.windows import Cell, Framing
from shipbench.inference.devices import precisions
from shipbench.inference.inputs import as_input, filled, fit, round_up, scaled_shape
from shipbench.inference.model import build, place
from shipbench.inference.runtimes.backend import Runtime
from shipbench.inference.seams import NONE, WEAKEST, ImageDetections, joined
from shipbench.records.folder import read
from shipbench.records.run_framing import framing_of
from shipbench.records.schema import RECORD, WEIGHTS, RunRecord

Advance = Callable[[float], None]

MOST_WINDOWS, BATCH_PIXELS = 8, 1_200_000  # in one batch
BATCH_TOLERANCE = 0.2  # of a best score: one step of a bf16 logit moves a low score by 6%


def _quiet(_: float) -> None:
    pass


def canvas(detector: Detector, height: int, width: int, size: int) -> tuple[int, int]:
    """The smallest input that holds an image scaled to `size`. A square would spend a third of the time on padding."""
    rows, columns = (
        round_up(max(side, detector.min_size), detector.stride) for side in scaled_shape(height, width, size)
    )
    return rows, columns


class Predictor:
    """Takes over a placed detector, which cannot be trained afterwards, nor saved or loaded once it is fused.

    A bare size in place of a framing takes every image whole.
    """

    def __init__(
        self,
        detector: Detector,
        framing: Framing | int,
        limits: Limits,
        device: torch.device,
        runtime: str = "pytorch",
        fused: bool = True,
    ) -> None:
        self.framing = Framing(framing) if isinstance(framing, int) else framing
        self.detector, self.size, self.limits, self.device = detector, self.framing.size, limits, device
        detector.eval().requires_grad_(False)
        if fused:
            detector.fuse()
        detector.requires_grad_(False).to(memory_format=torch.channels_last)
        self.runtime = Runtime(detector, runtime, limits, device)
        self.precision = self.runtime.precision
        most = min(MOST_WINDOWS, BATCH_PIXELS // self.size**2) if detector.replayable and runtime != "eager" else 1
        self._batch, self._batch_is_checked = max(1, most), False  # of a scene's windows
        self.alter: Callable[[Pixels], Pixels] | None = None  # applied to each image or window that `find` reads

    def canvas(self, height: int, width: int) -> tuple[int, int]:
        return canvas(self.detector, height, width, self.size)

    def __call__(self, images: Sequence[Pixels]) -> list[ImageDetections]:
        """The boxes of whole images that share a canvas, as one image always does."""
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

    def _altered(self, pixels: Pixels) -> Pixels:
        return self.alter(pixels) if self.alter else pixels

    def scene(self, image: Reader, advance: Advance = _quiet) -> ImageDetections:
        """Window by window, less those without data. The detection limit holds for each window."""
        with self._floor(WEAKEST * self.limits.score):  # a weak piece still says how far its object reaches
            found = joined(self._windows(image, advance), self.size / self.framing.side)
        return found.take(found.scores >= self.limits.score)

    @contextmanager
    def _floor(self, score: float) -> Iterator[None]:
        limits, self.limits = self.limits, replace(self.limits, score=score)
        try:
            yield
        finally:
            self.limits = limits

    def _windows(self, image: Reader, advance: Advance) -> list[tuple[Cell, ImageDetections]]:
        cells, side = self.framing.grid(image.height, image.width), self.framing.side
        seen, found, waiting = [], list[ImageDetections](), []
        for done, (cell, pixels) in enumerate(zip(cells, image.windows(cell.window for cell in cells), strict=True)):
            advance(done / len(cells))
            if not is_blank(pixels):
                seen.append(cell)
                waiting.append(filled(self._altered(pixels.copy()), side))
            if len(waiting) >= self._batch:
                found += self._together(waiting)
                waiting = []
        found += (self([window])[0] for window in waiting)  # a shorter batch would be one more shape to compile
        return list(zip(seen, found, strict=True))

    def _together(self, windows: Sequence[Pixels]) -> list[ImageDetections]:
        """As one batch, unless the first one shows that a window's scores depend on the others."""
        if len(windows) > 1 and not self._batch_is_checked:
            with self._floor(0):
                both = [self(windows), [self([window])[0] for window in windows]]
            self._batch_is_checked = True
            together, alone = ([own.scores.max(initial=0) for own in side] for side in both)
            self._batch = self._batch if np.allclose(together, alone, rtol=BATCH_TOLERANCE) else 1
        return self(windows) if self._batch > 1 else [self([window])[0] for window in windows]

    def find(
        self, images: Sequence[Path | NDArray[Any]], advance: Advance = _quiet, most: int | None = None
    ) -> list[ImageDetections]:
        """The best `most` boxes of each file or array. `advance` is told how many images are done."""
        framing, engine, found = self.framing, self.runtime.engine, list[ImageDetections]()
        for source in images:
            with open_image(source, framing.bands, framing.stretch) as image:
                if framing.is_scene(image.height, image.width):
                    own = self.scene(image, lambda share: advance(len(found) + math.floor(100 * share) / 100))
                else:
                    [own] = self([self._altered(image.read())])
            if self.runtime.engine != engine:  # the fast path gave way, so none of its results is trusted
                return self.find(images, advance, most)
            found.append(own.take(slice(most)))
            advance(len(found))
        return found

    def detect(self, samples: Sequence[Sample], advance: Advance = _quiet, most: int | None = None) -> Detections:
        """One canvas after another. A whole image is predicted at batch 1, by the very kernels that are timed."""
        shapes = [self.canvas(sample.height, sample.width) for sample in samples]
        order = sorted(range(len(samples)), key=shapes.__getitem__)
        found = self.find([path_of(samples[index]) for index in order], advance, most or self.limits.detections)
        return gather([found[place] for place in np.argsort(order)])


def limits_of(record: RunRecord) -> Limits:
    assert record.recipe is not None
    return Limits(record.recipe.score_floor, record.recipe.nms_iou, record.detections)


def path_of(sample: Sample) -> Path:
    assert sample.path is not None
    return sample.path


def pixels_of(sample: Sample, framing: Framing) -> Pixels:
    """The network's view of a sample: all of it, or the busiest window of a scene."""
    with open_image(path_of(sample), framing.bands, framing.stretch) as image:
        return image.read(framing.view(sample))


def gather(found: Sequence[ImageDetections]) -> Detections:
    """Each image's boxes as one table."""
    images = np.repeat(np.arange(len(found)), [len(image.scores) for image in found])
    boxes, scores, labels = (np.concatenate(column) for column in zip(NONE, *found, strict=True))
    return Detections(images, boxes, scores, labels)


def recorded_detector(run: Path) -> tuple[Detector, RunRecord]:
    """With its trained weights, on the CPU and in fp32."""
    record = read(RunRecord, run / RECORD)
    if record.model is None or record.recipe is None:
        raise InputError(f"{run}: this row is a predictions file, and has no model to run.")
    detector = build(record.model, record.recipe.size)
    load_exact(detector, run / WEIGHTS)
    return detector, record


def recorded_predictor(run: Path, device: torch.device, runtime: str | None = None) -> Predictor:
    """In the run's own runtime, unless another is given, and in its own precision, or in fp32 if `device` lacks that.

    ONNX Runtime and OpenVINO run on the CPU, whatever `device` is.
    """
    detector, record = recorded_detector(run)
    assert record.recipe is not None
    runtime = runtime or record.recipe.runtime
    device = device if runtime in ("pytorch", "eager") else torch.device("cpu")
    precision = record.recipe.precision if record.recipe.precision in precisions(device) else "fp32"
    framing = framing_of(run, record.recipe)
    return Predictor(place(detector, device, precision), framing, limits_of(record), device, runtime)
