"""Whether an export gives our boxes."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from shipbench.baselines.errors import ModelError
from shipbench.datasets.dataset import Floats, Pixels, corners
from shipbench.inference.seams import ImageDetections

PIXELS, SCORE = 0.5, 0.01  # how far two boxes may differ and be the same
COMPARED = 20  # of each image's best boxes
# A tie may tip a network's own choice of proposals or queries, so a few of the boxes below this score may differ.
CONFIDENT, AGREEING = 0.1, 0.8


class Mismatch(ModelError):
    """The export does not run, or gives other boxes."""


@dataclass(frozen=True)
class Agreement:
    """The boxes that an export was seen to share with us, and their largest differences."""

    images: int
    boxes: int
    pixels: float
    score: float


def stock_boxes(kind: str, export: Path, images: Sequence[Pixels], imports: Sequence[Path] = ()) -> list[Floats]:
    """From a process of its own, which also finds modules in the folders `imports`."""
    paths = [*map(str, imports), os.environ.get("PYTHONPATH", "")]
    with TemporaryDirectory(prefix="shipbench-") as folder:
        np.savez(given := Path(folder, "images.npz"), *images)
        command = [
            sys.executable,
            "-B",
            "-P",
            "-m",
            "shipbench.exports.stock",
            kind,
            export.resolve(),
            given,
            "boxes.npz",
        ]
        settings = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True, errors="replace")  # type: ignore[arg-type]
        if done.returncode:
            reason = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
            raise Mismatch(f"it does not run outside shipbench: {reason}")
        with np.load(Path(folder, "boxes.npz")) as found:
            return list(found.values())


def agreement(ours: Sequence[ImageDetections], theirs: Sequence[Floats], images: Sequence[Pixels]) -> Agreement:
    """Our best boxes must be among theirs, and they must have no better one. Raises Mismatch."""
    gaps, missed = [], []
    for found, stock, image in zip(ours, theirs, images, strict=True):
        mine = np.column_stack([corners(found.boxes), found.scores, found.labels])
        stock = np.column_stack([stock[:, :4].clip(0, np.tile(image.shape[1::-1], 2)), stock[:, 4:]])
        has_area = (stock[:, 2:4] - stock[:, :2] > PIXELS).all(axis=1)  # we drop a box that lies in the padding
        best = mine[_best_class(mine)][:COMPARED]
        better = stock[has_area & (stock[:, 4] > (best[-1, 4] if len(best) else 0) + SCORE)]
        for boxes, others in (best, stock), (better, mine):
            for box in boxes:
                apart = np.abs(others - box)
                apart = np.column_stack([apart[:, :4].max(axis=1), apart[:, 4]])[apart[:, 5] == 0]
                near = apart[(apart <= (PIXELS, SCORE)).all(axis=1)]
                if not len(near):
                    missed.append(box)
                elif boxes is best:
                    gaps.append(near[near[:, 0].argmin()])
    worst = max(missed, key=lambda box: box[4], default=None)
    if worst is not None and (worst[4] >= CONFIDENT or len(gaps) < AGREEING * (len(gaps) + len(missed))):
        raise Mismatch(
            f"{len(missed)} boxes differ from ours by over {PIXELS} px, or by over {SCORE} in score, such as "
            f"{worst[:4].round(1).tolist()} with the score {worst[4]:.3f}"
        )
    return Agreement(len(images), len(gaps), *np.max(gaps, axis=0).tolist())


def _best_class(boxes: Floats) -> np.ndarray:
    """Of a box that has several classes, some libraries keep only the first."""
    return np.sort(np.unique(boxes[:, :4], axis=0, return_index=True)[1])
