"""Checkpoints, from which a stopped run goes on to the very result of an unbroken one."""

import os
import time
from pathlib import Path

import torch

from shipbench.records.atomic import replacing
from shipbench.records.run import LossPoint
from shipbench.training.loop import Trainer


class Checkpoints:
    """Saves a trainer every `$SHIPBENCH_CHECKPOINT_SECONDS`; by default every 30 s, or less often if saving is slow."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.asked = os.environ.get("SHIPBENCH_CHECKPOINT_SECONDS")
        self.due = time.monotonic() + float(self.asked or 30)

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
        self.due = ended + float(self.asked or max(30, 100 * (ended - began)))

    def resume(self, trainer: Trainer) -> None:
        if not self.path.exists():
            return
        state = torch.load(self.path, map_location=trainer.device, weights_only=True)
        trainer.detector.load_state_dict(state["model"])
        trainer.optimizer.load_state_dict(state["optimizer"])
        trainer.scaler.load_state_dict(state["scaler"])
        trainer.average.mean = state["average"]
        trainer.done, trainer.seconds, trainer.losses = state["done"], state["seconds"], state["losses"]
        trainer.curve = [LossPoint(**point) for point in state["curve"]]
        print(f"Resumed at step {trainer.done}.", flush=True)
