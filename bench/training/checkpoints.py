"""Checkpoints, from which a stopped run goes on to the very result of an unbroken one."""

import os
import time
from pathlib import Path
from pickle import UnpicklingError

import torch

from shipbench.datasets.errors import InputError
from shipbench.records.atomic import replacing
from shipbench.records.run import LossPoint
from shipbench.training.loop import Trainer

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
