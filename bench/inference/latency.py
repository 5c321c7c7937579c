"""Latency at batch 1, from a decoded image in memory to final boxes in its coordinates, and batch throughput."""

import time
from collections.abc import Sequence

import numpy as np

from shipbench.datasets.dataset import Floats, Pixels
from shipbench.inference.devices import hardware, synchronize
from shipbench.inference.predictor import Predictor
from shipbench.records.schema import Phases, Timing

TIMED_IMAGES = 10
SECONDS = 1.0  # for each model, at least
BATCH = 8


class Stopwatch:
    """Gathers one model's latencies in turns, so that several models can take theirs in rotation."""

    def __init__(self, predictor: Predictor, images: Sequence[Pixels]) -> None:
        self.predictor, self.images = predictor, images
        self.laps: list[Floats] = []  # each image's three phases, in seconds
        for image in {predictor.canvas(*image.shape[:2]): image for image in images}.values():
            predictor([image])  # kernels are chosen, or compiled, for each new shape

    def turn(self, seconds: float) -> None:
        """Whole rounds over the images, so that a fast and a slow model are timed on the same mix of shapes."""
        end = time.perf_counter() + seconds
        while True:
            for image in self.images:
                synchronize(self.predictor.device)
                self.laps.append(self.predictor.timed([image])[1])
            if time.perf_counter() >= end:
                return

    def timing(self) -> Timing:
        laps = 1000 * np.array(self.laps)
        before, network, after = np.median(laps, axis=0).round(3).tolist()
        milliseconds = laps.sum(axis=1).round(3)
        return Timing(
            hardware=hardware(self.predictor.device),
            runtime=self.predictor.runtime.name,
            precision=self.predictor.precision,
            size=self.predictor.size,
            milliseconds=tuple(milliseconds.tolist()),
            fps=1000 / float(np.median(milliseconds)),
            phases=Phases(preprocessing=before, network=network, decoding=after),
        )


def measure(watches: Sequence[Stopwatch], turns: int = 1) -> list[Timing]:
    """The models take turns, so that a machine that warms up or gets busy slows them all alike."""
    for _ in range(turns):
        for watch in watches:
            watch.turn(SECONDS / turns)
    return [watch.timing() for watch in watches]


def throughput(predictor: Predictor, images: Sequence[Pixels]) -> float:
    """Images a second in batches of BATCH, which repeat those of `images` that have the median canvas."""
    canvases = [predictor.canvas(*image.shape[:2]) for image in images]
    median = sorted(canvases, key=np.prod)[len(images) // 2]
    batch = ([image for image, canvas in zip(images, canvases, strict=True) if canvas == median] * BATCH)[:BATCH]
    predictor(batch)
    seconds: list[float] = []
    while sum(seconds) < SECONDS / 2:
        seconds.append(predictor.timed(batch)[1].sum())
    return BATCH / float(np.median(seconds))
