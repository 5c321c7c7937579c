"""Latency at batch 1, from a decoded image in memory to final boxes in its coordinates."""

import statistics
import time
from collections.abc import Sequence

from shipbench.datasets.dataset import Pixels
from shipbench.inference.devices import hardware, synchronize
from shipbench.inference.predictor import Predictor, canvas
from shipbench.records.run import Timing

TIMED_IMAGES = 10
SECONDS = 1.0


def measure(predictor: Predictor, images: Sequence[Pixels]) -> Timing:
    """Whole rounds over `images`, so that a fast and a slow model are timed on the same mix of shapes."""
    shapes = {canvas(predictor.detector, *image.shape[:2], predictor.size): image for image in images}
    for image in shapes.values():  # kernels are chosen, or compiled, for each new shape
        predictor([image])
    milliseconds: list[float] = []
    while sum(milliseconds) < 1000 * SECONDS:
        for image in images:
            synchronize(predictor.device)
            began = time.perf_counter()
            predictor([image])
            milliseconds.append(round(1000 * (time.perf_counter() - began), 3))
    return Timing(
        hardware=hardware(predictor.device),
        runtime="pytorch",
        precision=predictor.precision,
        size=predictor.size,
        milliseconds=tuple(milliseconds),
        fps=1000 / statistics.median(milliseconds),
    )
