"""A user's detector that trains in milliseconds. Files beside it make it misbehave without changing its key."""

import os
import resource
import signal
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

import shipbench

HERE = Path(__file__).parent
CELL = 32


class Tiny(shipbench.Detector):
    def __init__(self, label, trouble):
        super().__init__()
        self.label, self.trouble = label, trouble
        self.network = nn.Sequential(
            nn.Conv2d(3, 8, 4, stride=4),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Conv2d(8, 5, 8, stride=8),
        )

    def loss(self, batch):
        if torch.is_grad_enabled() and len(batch.images) > 2:  # a step, and not the harness trying it out
            self.misbehave(batch.progress)
        scores, boxes = self.decode(batch.images)
        is_object, errors = torch.zeros_like(scores), [boxes.new_zeros(1, 4)]
        for image, truths in enumerate(batch.boxes):
            columns, rows = ((truths[:, :2] + truths[:, 2:]) / 2 // CELL).long().T
            is_object[image, rows, columns] = 1
            errors.append((boxes[image, rows, columns] - truths) / CELL)
        terms = {"object": functional.binary_cross_entropy_with_logits(scores, is_object)}
        terms["box"] = torch.cat(errors).abs().mean() * (torch.nan if self.trouble == "nan" else 1)
        return terms

    def predict(self, images, limits):
        scores, boxes = self.decode(images)
        return [
            shipbench.Boxes(own.reshape(-1, 4), score.flatten().sigmoid(), torch.zeros(score.numel()))
            for score, own in zip(scores, boxes, strict=True)
        ]

    def decode(self, images):
        outputs = self.network(images).permute(0, 2, 3, 1)
        rows, columns = torch.meshgrid(*map(torch.arange, outputs.shape[1:3]), indexing="ij")
        corners = torch.stack([columns, rows, columns + 1, rows + 1], dim=-1)
        return outputs[..., 0], (corners + outputs[..., 1:]) * CELL

    def misbehave(self, progress):
        if self.trouble == "memory":
            torch.empty(1 << 60, dtype=torch.uint8)
        if progress >= 0.5:
            if self.trouble == "crowded" and not (HERE / "ran-out").exists():
                (HERE / "ran-out").touch()
                raise MemoryError
            while (HERE / f"pause-{self.label}").exists():
                (HERE / f"paused-{self.label}").write_text(str(os.getpid()))
                time.sleep(0.05)
            if (HERE / "full").exists():
                resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
        with (HERE / f"steps-{self.label}").open("a") as steps:
            print(progress, file=steps)


def build(task, label, trouble=None):
    if trouble == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    return Tiny(label, trouble)
