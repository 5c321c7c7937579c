"""From decoded images to final boxes in their own coordinates."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from shipbench.baselines.detector import Boxes, Detector, Limits
from shipbench.datasets.dataset import Detections, Floats, Ints, Pixels, Sample, extents
from shipbench.datasets.images import read_image
from shipbench.inference.devices import REDUCED
from shipbench.inference.scaling import fit, round_up, scaled_shape
from shipbench.inference.tensors import as_input
from shipbench.records.run import RunRecord

BATCH_PIXELS = 8 * 320 * 320


class Found(NamedTuple):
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

    def __init__(self, detector: Detector, size: int, limits: Limits, device: torch.device) -> None:
        self.detector, self.size, self.limits, self.device = detector, size, limits, device
        detector.eval().requires_grad_(False).fuse()
        detector.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # A user's detector need not call `run`, and then computes in fp32 whatever was asked.
        used = detector.reduced if self._narrow_weights() else None
        self.precision = next(name for name, dtype in REDUCED.items() if dtype is used)

    def _narrow_weights(self) -> bool:
        """Cast, once, the weights that autocast would cast at every call. Returns whether there were any."""
        narrowed: set[nn.Module] = set()

        def note(layer: nn.Module, _: object) -> None:
            if torch.is_autocast_enabled(self.device.type):
                narrowed.add(layer)

        layers = (layer for layer in self.detector.modules() if isinstance(layer, nn.Conv2d | nn.Linear))
        hooks = [layer.register_forward_pre_hook(note) for layer in layers]
        side = round_up(max(128, self.detector.min_size), self.detector.stride)
        with torch.inference_mode():
            self.detector.predict(as_input([np.zeros((side, side, 3), np.uint8)], self.device), self.limits)
        for hook in hooks:
            hook.remove()
        for layer in narrowed:
            for parameter in layer.parameters(recurse=False):
                parameter.data = parameter.data.to(self.detector.reduced)
        return bool(narrowed)

    @torch.inference_mode()
    def __call__(self, images: Sequence[Pixels]) -> list[Found]:
        """The boxes of images that share a canvas, as one image always does."""
        shape = canvas(self.detector, images[0].shape[0], images[0].shape[1], self.size)
        inputs = as_input([fit(image, self.size, shape) for image in images], self.device)
        outputs = self.detector.predict(inputs, self.limits)
        return [self._in_image(found, image) for found, image in zip(outputs, images, strict=True)]

    def _in_image(self, found: Boxes, image: Pixels) -> Found:
        height, width = image.shape[:2]
        rows, columns = scaled_shape(height, width, self.size)
        boxes = found.boxes.double().cpu().numpy().reshape(-1, 4) * np.tile([width / columns, height / rows], 2)
        boxes = extents(boxes.clip(0, [width, height, width, height]))
        scores = found.scores.double().cpu().numpy()
        # A box that lay wholly in the padding has no area left. NaN fails these tests too.
        kept = np.flatnonzero((boxes[:, 2:] > 0).all(axis=1) & (scores >= self.limits.score))
        kept = kept[np.argsort(-scores[kept], kind="stable")][: self.limits.detections]
        return Found(boxes[kept], scores[kept], found.labels.long().cpu().numpy()[kept])

    def detect(self, samples: Sequence[Sample], advance: Callable[[int], None] = lambda _: None) -> Detections:
        """Predict every sample, in batches of one canvas, so that no image is padded for another's sake."""
        shapes = [canvas(self.detector, sample.height, sample.width, self.size) for sample in samples]
        found: dict[int, Found] = {}
        for (rows, columns), group in groupby(sorted(range(len(samples)), key=shapes.__getitem__), shapes.__getitem__):
            indices = list(group)
            largest = max(samples[index].height * samples[index].width for index in indices)
            count = max(1, min(BATCH_PIXELS // (rows * columns), 64 * BATCH_PIXELS // largest))
            for first in range(0, len(indices), count):
                batch = indices[first : first + count]
                found.update(zip(batch, self([pixels_of(samples[index]) for index in batch]), strict=True))
                advance(len(found))
        return gather([found[index] for index in range(len(samples))])


def limits_of(record: RunRecord) -> Limits:
    assert record.recipe is not None
    return Limits(record.recipe.score_floor, record.recipe.nms_iou, record.detections)


def pixels_of(sample: Sample) -> Pixels:
    assert sample.path is not None
    return read_image(sample.path)


def gather(found: Sequence[Found]) -> Detections:
    """Each image's boxes as one table."""
    images = np.repeat(np.arange(len(found)), [len(image.scores) for image in found])
    none = Found(np.empty((0, 4)), np.empty(0), np.empty(0, np.int64))
    boxes, scores, labels = (np.concatenate(column) for column in zip(none, *found, strict=True))
    return Detections(images, boxes, scores, labels)
