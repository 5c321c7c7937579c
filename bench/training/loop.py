"""The one training loop, and the checkpoints from which a stopped run goes on to the result of an unbroken one."""

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from pickle import UnpicklingError

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from shipbench.baselines.detector import Batch, Detector
from shipbench.datasets.atomic import replacing
from shipbench.datasets.dataset import Sample
from shipbench.datasets.errors import InputError
from shipbench.records.job import RunFailed
from shipbench.records.schema import LossPoint
from shipbench.studies.recipe import Recipe
from shipbench.training.cuda_graphs import Replay
from shipbench.training.optimizer import Average, build_optimizer, learning_rate
from shipbench.training.sampler import Sampler

CURVE_POINTS = 40
STEPS_A_POINT = 60  # at least, so that the validation loss costs under 2% of the time
VALIDATION_IMAGES = 8  # at least, in whole batches
PLAIN = {"mosaic": 0, "gain_jitter": 0, "flips": "none", "on_clutter": 0}
PLAIN |= dict.fromkeys(("scale_jitter", "aspect_jitter", "gamma_jitter"), 1)
# The libraries' 0.03 or 0.01 suits long schedules; after a few hundred steps it leaves the statistics stale.
BATCHNORM_MOMENTUM = 0.1


class Diverged(RunFailed):
    """The loss stopped being a number."""


class Trainer:
    """Trains `detector`, which is already on `device`, by a resolved recipe."""

    def __init__(
        self,
        detector: Detector,
        train: Sequence[Sample],
        val: Sequence[Sample],
        recipe: Recipe,
        seed: int,
        device: torch.device,
    ) -> None:
        self.detector, self.recipe, self.seed, self.device = detector, recipe, seed, device
        self.sampler = Sampler(train, recipe, seed, detector.stride, detector.min_size)
        held_out = Sampler(val, recipe.model_copy(update=PLAIN), 0, detector.stride, detector.min_size)
        self.held_out = list(held_out.batches(range(-(-VALIDATION_IMAGES // recipe.batch)), device)) if val else []
        self.parameters = [parameter for parameter in detector.parameters() if parameter.requires_grad]
        self.optimizer = build_optimizer(detector, recipe)
        self.scaler = torch.amp.GradScaler(device.type, enabled=detector.reduced is torch.float16)
        self.average = Average(detector, recipe)
        self.replay = Replay(detector, device)
        self.done = 0
        self.seconds = 0.0
        self.losses: list[float] = []  # since the curve's last point
        self.curve: list[LossPoint] = []
        for module in detector.modules():
            if isinstance(module, _BatchNorm):
                module.momentum = BATCHNORM_MOMENTUM

    def train(self, after_step: Callable[["Trainer"], None] = lambda _: None) -> None:
        """Take the remaining steps, and leave the detector with its averaged weights."""
        recipe = self.recipe
        thaw = round(recipe.freeze * recipe.steps)
        between_points = max(STEPS_A_POINT, -(-recipe.steps // CURVE_POINTS))
        self._set_modes(frozen=self.done < thaw)
        began = time.perf_counter()
        for batch in self.sampler.batches(range(self.done, recipe.steps), self.device):
            self.losses.append(self.step(batch))
            self.done += 1
            if self.done % between_points == 0 or self.done == recipe.steps:
                mean = sum(self.losses) / len(self.losses)
                self.curve.append(LossPoint(images=self.done * recipe.batch, train=mean, val=self._val_loss(batch)))
                self.losses.clear()
            if not self.losses or self.done == thaw:
                self._set_modes(frozen=self.done < thaw)
            if self.done == thaw:
                self.replay = Replay(self.detector, self.device)
            self.seconds += time.perf_counter() - began
            after_step(self)
            began = time.perf_counter()
        self.average.apply()
        if not all(tensor.isfinite().all() for tensor in self.average.live):
            raise Diverged("the weights are not finite after the last step. Lower `lr`, or set `precision: fp32`.")

    def step(self, batch: Batch) -> float:
        """One update. Returns the loss."""
        # Samplers and dropout inside a model then repeat exactly, also when a run is resumed.
        torch.default_generator.manual_seed(self.seed << 32 | (self.seed * 1_000_003 + self.done) % 2**32)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(torch.initial_seed())
        for group in self.optimizer.param_groups:
            group["lr"] = group["share"] * learning_rate(self.recipe, self.done)
        terms = self.replay.loss(batch)
        loss = _total(terms)
        if not math.isfinite(value := loss.item()):
            shown = ", ".join(f"{name} = {term.sum().item():.4g}" for name, term in terms.items())
            raise Diverged(
                f"the loss is not finite at step {self.done + 1} ({shown}). Lower `lr`, or set `precision: fp32`."
            )
        self.replay.backward(self.scaler.scale(loss))
        if self.recipe.clip:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.parameters, self.recipe.clip, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.average.update(self.done)
        return value

    def _set_modes(self, frozen: bool) -> None:
        self.detector.train()
        backbone = self.detector.backbone() if self.recipe.freeze else None
        if backbone is not None:
            backbone.train(not frozen)
            for parameter in set(backbone.parameters()).intersection(self.parameters):
                parameter.requires_grad_(not frozen)

    @torch.no_grad()
    def _val_loss(self, latest: Batch) -> float | None:
        """Heads give their loss only in training mode, so only the layers that would learn or drop leave it."""
        if not self.held_out:
            return None
        for module in self.detector.modules():
            if isinstance(module, _BatchNorm | nn.Dropout):
                module.eval()
        batches = (replace(batch, progress=latest.progress) for batch in self.held_out)
        loss = torch.stack([_total(self.detector.loss(batch)) for batch in batches]).mean()
        return loss.item() if loss.isfinite() else None


def _total(terms: dict[str, Tensor]) -> Tensor:
    return torch.stack([term.sum() for term in terms.values()]).sum()


SECONDS = 30


def _asked_seconds() -> float | None:
    asked = os.environ.get("SHIPBENCH_CHECKPOINT_SECONDS")
    try:
        return float(asked) if asked else None
    except ValueError as error:
        raise InputError(f"SHIPBENCH_CHECKPOINT_SECONDS is {asked!r}. Set it to a number of seconds.") from error


class Checkpoints:
    """Saves a trainer every `$SHIPBENCH_CHECKPOINT_SECONDS`; by default every 30 s, or less often if saving is slow."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.asked = _asked_seconds()
        self.due = time.monotonic() + (SECONDS if self.asked is None else self.asked)
        for partial in path.parent.glob(f".*.{path.name}"):  # left by a kill in the middle of a save
            partial.unlink()

    def save_if_due(self, trainer: Trainer) -> None:
        began = time.monotonic()
        if began < self.due or trainer.done == trainer.recipe.steps:
            return
        state = {
            "model": trainer.detector.state_dict(),
            "optimizer": trainer.optimizer.state_dict(),
            "scaler": trainer.scaler.state_dict(),
            "average": trainer.average.mean,
            "done": trainer.done,  # all the state that the sampler has
            "seconds": trainer.seconds,
            "losses": trainer.losses,
            "curve": [point.model_dump() for point in trainer.curve],
        }
        with replacing(self.path) as partial, partial.open("wb") as stream:
            torch.save(state, stream)
        ended = time.monotonic()
        self.due = ended + (max(SECONDS, 100 * (ended - began)) if self.asked is None else self.asked)

    def resume(self, trainer: Trainer) -> None:
        if not self.path.exists():
            return
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, UnpicklingError) as error:
            print(f"{self.path} is damaged, so training begins again: {error}", flush=True)
            return
        trainer.detector.load_state_dict(state["model"])
        trainer.optimizer.load_state_dict(state["optimizer"])
        trainer.scaler.load_state_dict(state["scaler"])
        trainer.average.mean = [tensor.to(trainer.device) for tensor in state["average"]]
        trainer.done, trainer.seconds, trainer.losses = state["done"], state["seconds"], state["losses"]
        trainer.curve = [LossPoint(**point) for point in state["curve"]]
        print(f"Resumed at step {trainer.done}.", flush=True)
