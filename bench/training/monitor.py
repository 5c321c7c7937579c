"""Watch a run: its AP on the validation set, and its curve as TensorBoard events. Nothing here changes its result."""

import random
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import groupby
from typing import Any

import numpy as np

from shipbench.datasets.dataset import Pixels, Sample
from shipbench.datasets.windows import Framing
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import Scores, score
from shipbench.inference.inputs import filled, fit, scaled_shape
from shipbench.inference.model import build, place
from shipbench.inference.predictor import Predictor, gather, limits_of, pixels_of
from shipbench.inference.seams import ImageDetections
from shipbench.records.folder import OutputFolder
from shipbench.records.job import Job, spread
from shipbench.training.loop import Trainer

SHARE = 0.04  # of the training time
MOST_IMAGES = 64
FEWEST_POINTS = 3  # for whose sake fewer images are taken
BATCH = 8


class Monitor:
    """Call it at each point of the curve. It scores a second copy of the network, in plain PyTorch."""

    def __init__(self, job: Job) -> None:
        self.job, self.is_on = job, bool(job.val)
        self.views: list[tuple[Sample, Pixels]] = []
        self.predictor: Predictor | None = None
        self.seconds: list[float] = []  # of each evaluation
        self.setup = 0.0
        self.events: Any = None

    def __call__(self, trainer: Trainer) -> None:
        if self.is_on and self._is_due(trainer):
            try:
                with _random_states_kept():
                    scores = self._scores(trainer)
                trainer.curve[-1] = trainer.curve[-1].model_copy(update={"val_ap": scores.AP, "val_ap50": scores.AP50})
            except Exception:  # the run does not need it, and its own predictions will show what is wrong
                traceback.print_exc()
                self.is_on = False
        if find_spec("tensorboard") and not self._is_brief(trainer):
            self._log(trainer)

    def _is_brief(self, trainer: Trainer) -> bool:
        return trainer.done == trainer.recipe.steps and len(trainer.curve) == 1

    def _allowed(self, trainer: Trainer) -> float:
        return SHARE * trainer.seconds * trainer.recipe.steps / trainer.done - self.setup

    def _is_due(self, trainer: Trainer) -> bool:
        """The first point, the last, and as many between them, evenly, as the time allows."""
        share = trainer.done / trainer.recipe.steps
        if not self.seconds or share == 1:
            return not self._is_brief(trainer)
        points = (self._allowed(trainer) - self.seconds[0]) // self.seconds[-1] + 1
        return len(self.seconds) + 1 < points and share >= (len(self.seconds) + 1) / points

    def _scores(self, trainer: Trainer) -> Scores:
        job, began = self.job, time.perf_counter()
        if self.predictor is None:
            twin = build(job.model, job.recipe.size)
            twin.own_keys(trainer.detector.network.state_dict())  # a start may have changed the network's form
            twin = place(twin, trainer.device, job.recipe.precision)
            self.predictor = Predictor(
                twin, job.recipe.size, limits_of(job.record), trainer.device, "eager", fused=False
            )
            self.views = [_view(sample, job.recipe.framing) for sample in spread(job.val, MOST_IMAGES)]
            self.views.sort(key=lambda view: self._canvas(view[1]))
            self.setup = time.perf_counter() - began
        began, found = time.perf_counter(), list[ImageDetections]()
        self.predictor.detector.load_state_dict(trainer.detector.state_dict())
        for _, group in groupby((pixels for _, pixels in self.views), self._canvas):
            alike = list(group)
            for first in range(0, len(alike), BATCH):
                if self.seconds or not found or time.perf_counter() - began < self._allowed(trainer) / FEWEST_POINTS:
                    found += self.predictor(alike[first : first + BATCH])
        del self.views[len(found) :]
        scores = score(match(gather(found), [sample for sample, _ in self.views], job.classes, job.record.detections))
        self.seconds.append(time.perf_counter() - began)
        return scores

    def _canvas(self, pixels: Pixels) -> tuple[int, int]:
        assert self.predictor is not None
        return self.predictor.canvas(*pixels.shape[:2])

    def _log(self, trainer: Trainer) -> None:
        from torch.utils.tensorboard import SummaryWriter

        point, job = trainer.curve[-1], self.job
        folder = OutputFolder(job.root).events(job.row, job.key)
        self.events = self.events or SummaryWriter(folder, purge_step=point.images)  # a resumed run repeats some steps
        figures = {"loss/train": point.train, "loss/val": point.val, "val/AP": point.val_ap, "val/AP50": point.val_ap50}
        for name, value in figures.items():
            if value is not None:
                self.events.add_scalar(name, value, point.images)
        self.events.flush()


def _view(sample: Sample, framing: Framing) -> tuple[Sample, Pixels]:
    """One input's worth of a sample, at the input's scale, with the objects whose centres lie in it."""
    window, pixels = framing.view(sample), pixels_of(sample, framing)
    pixels = filled(pixels, framing.side) if framing.is_scene(sample.height, sample.width) else pixels
    height, width = scaled_shape(pixels.shape[0], pixels.shape[1], framing.size)
    starts = sample.boxes[:, :2] - window[:2]
    centres, limits = starts + sample.boxes[:, 2:] / 2, window.shape[::-1]
    kept = ((centres >= 0) & (centres <= limits)).all(axis=1)
    near, far = starts.clip(0, limits), (starts + sample.boxes[:, 2:]).clip(0, limits)
    boxes = (np.hstack([near, far - near]) * np.tile([width / pixels.shape[1], height / pixels.shape[0]], 2))[kept]
    objects = {name: getattr(sample, name)[kept] for name in ("labels", "crowd", "difficult")}
    cut = replace(sample, width=width, height=height, boxes=boxes, areas=boxes[:, 2] * boxes[:, 3], **objects)
    return cut, fit(pixels, framing.size, (height, width))


@contextmanager
def _random_states_kept() -> Iterator[None]:
    """How often a run is scored depends on the clock. Each step seeds torch's generators itself."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
