"""Latency at batch 1, from a decoded image in memory to final boxes in its coordinates, and batch throughput."""

import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from shipbench.datasets.dataset import Floats, Sample
from shipbench.datasets.images import open_image
from shipbench.datasets.windows import Framing, busiest
from shipbench.inference.devices import hardware, synchronize
from shipbench.inference.inputs import filled
from shipbench.inference.predictor import Predictor, path_of
from shipbench.inference.seams import joined
from shipbench.records.job import spread
from shipbench.records.schema import Phases, Timing

TIMED_IMAGES = 10
TURN_SECONDS, MOST_REPEATS = 0.03, 9  # a fast model repeats each image, since the first call finds the caches cold
PATIENCE = 20.0  # seconds, after which a pass takes no second sweep of the images, and is not repeated
ATTEMPTS = 3
MOST_WAITING = 0.1  # the share of a sound pass for which its threads wait for a core
SLOW_TURN, MOST_SLOW_TURNS = 1.5, 0.2  # and the share of its turns that take that much longer than on the same image
KERNELS_A_MODEL = 2048
BATCH = 8
MEGAPIXEL = 1_000_000


def waited() -> float:
    """The seconds for which this process's threads have waited for a core. Only Linux tells."""
    seconds = 0.0
    for file in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # the thread has ended
            seconds += int(file.read_text().split()[1]) / 1e9
    return seconds


def keep_kernels(models: int) -> None:
    """oneDNN and PyTorch each keep 1,024. Models that take turns would push each other's out, and compile again."""
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, str(KERNELS_A_MODEL * models))


class Specimen:
    """What is timed of a test image. Of a scene it is a block of windows, which stands for one megapixel of it."""

    def __init__(self, sample: Sample, framing: Framing) -> None:
        self.is_scene, area = framing.is_scene(sample.height, sample.width), sample.height * sample.width
        self.per_megapixel = self.is_scene and area > MEGAPIXEL
        with open_image(path_of(sample), framing.bands, framing.stretch) as image:
            self.pixels = image.read(busiest(sample, framing.side + framing.step) if self.is_scene else None)
        self.view, self.inputs = self.pixels, 1.0  # one input of the network, and how many of them a frame takes
        if self.is_scene:
            self.view = filled(self.pixels[: framing.side, : framing.side], framing.side)
            self.inputs = framing.inputs(sample.height, sample.width) * min(1, MEGAPIXEL / area)

    def seconds(self, predictor: Predictor) -> Floats:
        """Before, in and after the network. Merging the seams comes after."""
        if not self.is_scene:
            return predictor.timed([self.pixels])[1]
        framing, began, phases, views = predictor.framing, time.perf_counter(), np.zeros(3), []
        for cell in framing.grid(*self.pixels.shape[:2]):
            [found], lap = predictor.timed([filled(self.pixels[cell.window.slices], framing.side)])
            phases += lap
            views.append((cell, found))
        joined(views, framing.size / framing.side)
        phases[2] = time.perf_counter() - began - phases[:2].sum()
        return phases * self.inputs / len(views)


class Stopwatch:
    """One model's turns in a timing pass."""

    def __init__(self, predictor: Predictor, test: Sequence[Sample]) -> None:
        self.predictor = predictor
        self.images = [Specimen(sample, predictor.framing) for sample in spread(test, TIMED_IMAGES)]
        # Kernels are chosen or compiled for each new shape, and checked on the first images.
        fastest = min(image.seconds(predictor).sum() for image in [*self.images, self.images[-1]])
        self.repeats = min(MOST_REPEATS, math.ceil(TURN_SECONDS / fastest))

    def turn(self, index: int, plain: bool) -> Floats:
        """[repeats, 3]: the milliseconds of each phase of one image, in plain PyTorch if that is asked for."""
        runtime, image, laps = self.predictor.runtime, self.images[index % len(self.images)], []
        with runtime.plain(plain):
            for _ in range(self.repeats):
                synchronize(self.predictor.device)
                laps.append(image.seconds(self.predictor))
        return 1000 * np.array(laps)


Turns = dict[tuple[Stopwatch, bool], list[Floats]]  # by model, and by whether it ran in plain PyTorch


def measure(watches: Sequence[Stopwatch], advance: Callable[[int, int], None] = lambda *_: None) -> list[Timing]:
    """One pass. The models take turns at each image, so that a machine that warms up or gets busy slows all alike.

    If only some have a fast path, those are timed in plain PyTorch too, so that any two can be compared on one engine.
    """
    runtimes = [watch.predictor.runtime for watch in watches]
    engines = {runtime.engine for runtime in runtimes}
    mixed = len(engines) > 1 and all(runtime.name in ("pytorch", "eager") for runtime in runtimes)
    sides = [(watch, False) for watch in watches]
    sides += [(watch, True) for watch in watches if mixed and watch.predictor.runtime.engine != "eager"]
    for watch, _ in sides[len(watches) :]:
        with watch.predictor.runtime.plain():
            for image in {watch.predictor.canvas(*image.view.shape[:2]): image for image in watch.images}.values():
                watch.predictor([image.view])
    began, attempts = time.perf_counter(), [_attempt(sides, advance)]
    while attempts[-1][1] > 1 and len(attempts) < ATTEMPTS and time.perf_counter() - began < PATIENCE * len(watches):
        attempts.append(_attempt(sides, advance))
    (turns, disturbance), name = min(attempts, key=lambda attempt: attempt[1]), os.urandom(6).hex()
    return [
        _timing(watch.predictor, turns[watch, False]).model_copy(
            update={
                "timing_pass": name,
                "eager_rounds": _rounds(turns.get((watch, True), turns[watch, False])) if mixed else (),
                "per_megapixel": any(image.per_megapixel for image in watch.images),
                "disturbed": disturbance > 1,
            }
        )
        for watch in watches
    ]


def _attempt(sides: Sequence[tuple[Stopwatch, bool]], advance: Callable[[int, int], None]) -> tuple[Turns, float]:
    """The turns, and how disturbed they were: above 1, too much to rank by."""
    turns: Turns = {side: [] for side in sides}
    began, waited_before, order = time.perf_counter(), waited(), np.random.default_rng(0)
    for index in range(2 * TIMED_IMAGES):
        if index == TIMED_IMAGES and time.perf_counter() - began > PATIENCE:
            break
        advance(index, 2 * TIMED_IMAGES)
        for watch, plain in (sides[place] for place in order.permutation(len(sides))):
            turns[watch, plain].append(watch.turn(index % TIMED_IMAGES, plain))
    waiting = (waited() - waited_before) / (time.perf_counter() - began)
    sweeps = np.array(list(map(_rounds, turns.values()))).reshape(len(sides), -1, TIMED_IMAGES)
    slow = (sweeps > SLOW_TURN * sweeps.min(axis=1, keepdims=True)).mean()
    return turns, max(waiting / MOST_WAITING, float(slow) / MOST_SLOW_TURNS)


def _rounds(turns: Sequence[Floats]) -> tuple[float, ...]:
    return tuple(np.median(np.sum(turns, axis=2), axis=1).round(4).tolist())


def _timing(predictor: Predictor, turns: Sequence[Floats]) -> Timing:
    laps = np.concatenate(turns)
    before, network, after = np.median(laps, axis=0).round(3).tolist()
    milliseconds = laps.sum(axis=1).round(3)
    return Timing(
        hardware=hardware(predictor.device),
        runtime=predictor.runtime.name,
        engine=predictor.runtime.engine,
        precision=predictor.precision,
        size=predictor.size,
        milliseconds=tuple(milliseconds.tolist()),
        fps=1000 / float(np.median(milliseconds)),
        phases=Phases(preprocessing=before, network=network, decoding=after),
        rounds=_rounds(turns),
    )


def throughput(predictor: Predictor, images: Sequence[Specimen]) -> float:
    """Images a second in batches of BATCH, which repeat those of `images` that have the median canvas."""
    canvases = [predictor.canvas(*image.view.shape[:2]) for image in images]
    median = sorted(canvases, key=np.prod)[len(images) // 2]
    chosen = ([image for image, canvas in zip(images, canvases, strict=True) if canvas == median] * BATCH)[:BATCH]
    batch = [image.view for image in chosen]
    predictor(batch)
    seconds: list[float] = []
    while sum(seconds) < 0.5:
        seconds.append(predictor.timed(batch)[1].sum())
    return BATCH / float(np.median(seconds) * np.mean([image.inputs for image in chosen]))
