"""What the comparisons share: a staged copy of the data, a process for each contender, and one evaluator."""

import json
import os
import pkgutil
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from shipbench.datasets.coco import write_truth
from shipbench.datasets.dataset import Detections, extents
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import make_split
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import score
from shipbench.sweep.worker import ENVIRONMENT

SIZE = 320
SMOKE_IMAGES = 16

_held = []  # in a contender's process, the objects that it keeps between calls


class Line(NamedTuple):
    """A row of the table."""

    comparison: str
    peer: str
    ours: str
    ratio: str = ""
    goal: str = ""


def goal(target, ratio, *conditions):
    return f"{target}x: {'met' if ratio >= target and all(conditions) else 'MISSED'}"


def _start(log):
    with log.open("ab") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    os.chdir(log.parent)


def _call(name, arguments):
    return pkgutil.resolve_name(name)(*arguments)


def _hold(name, arguments):
    _held.append(_call(name, arguments))
    return len(_held) - 1


def _ask(index, method, arguments):
    return getattr(_held[index], method)(*arguments)


class Contender(ProcessPoolExecutor):
    """A fresh process. Only shipbench's gets the allocator settings that its workers have."""

    def __init__(self, module, arena, threads=None):
        super().__init__(1, get_context("spawn"), _start, (arena.work / f"{module}.log",))
        self.module = module
        own = {"OMP_NUM_THREADS": str(threads or arena.cores)}
        with patch.dict(os.environ, own | (ENVIRONMENT if module == "ours" else {})):
            self.submit(int).result()

    def call(self, function, *arguments):
        return self.submit(_call, f"{self.module}:{function}", arguments).result()

    def hold(self, function, *arguments):
        """Keep the function's value in the process. Returns `ask(method, *arguments)`, which calls its methods."""
        index = self.submit(_hold, f"{self.module}:{function}", arguments).result()
        return lambda method, *arguments: self.submit(_ask, index, method, arguments).result()


@dataclass
class Arena:
    data: str
    out: Path
    smoke: bool
    reuse: bool  # the stock trainers' earlier results
    size: int  # of the inference comparison
    cores: int

    @property
    def gpu(self):
        return self.machine["kind"] == "cuda"

    @property
    def runs(self):
        """In a study."""
        return 10 if self.gpu else 4

    @cached_property
    def work(self):
        """The peers' logs, settings and checkpoints."""
        (self.out / "work").mkdir(parents=True, exist_ok=True)
        return self.out / "work"

    def once(self, module, function, *arguments):
        with Contender(module, self) as contender:
            return contender.call(function, *arguments)

    @cached_property
    def machine(self):
        return self.once("ours", "machine")

    @cached_property
    def split(self):
        """The default split. A smoke run takes a few images of it, and never looks at test."""
        split = make_split(open_dataset(self.data))
        if not self.smoke:
            return split
        return replace(split, train=split.train[: 2 * SMOKE_IMAGES], val=split.val[:4], test=split.val[:SMOKE_IMAGES])

    @cached_property
    def staged(self):
        """A copy in both peers' formats, since Ultralytics rewrites images and puts caches beside the labels."""
        root, classes = self.work / "data", self.split.dataset.classes
        shutil.rmtree(root, ignore_errors=True)
        for part in ("train", "val"):
            images, labels = root / "images" / part, root / "labels" / part
            images.mkdir(parents=True)
            labels.mkdir(parents=True)
            samples = [replace(sample, name=f"{index:06}") for index, sample in enumerate(getattr(self.split, part))]
            for sample in samples:
                shutil.copyfile(sample.path, images / f"{sample.name}{sample.path.suffix}")
                centred = np.hstack([sample.boxes[:, :2] + sample.boxes[:, 2:] / 2, sample.boxes[:, 2:]])
                rows = np.column_stack([sample.labels, centred / np.tile([sample.width, sample.height], 2)])
                np.savetxt(labels / f"{sample.name}.txt", rows[~sample.crowd], "%d %.6f %.6f %.6f %.6f")
            write_truth(samples, classes, root / f"{part}.json")
        layout = {"path": str(root), "train": "images/train", "val": "images/val", "names": list(classes)}
        (root / "data.yaml").write_text(json.dumps(layout))
        return root

    def scores(self, detections, samples):
        """In percent."""
        found = score(match(detections, samples, self.split.dataset.classes))
        return {name: 100 * found[name] for name in ("AP", "AP50")}


def as_detections(found):
    """From an array [M, 6] for each image: left, top, right, bottom, score and class."""
    rows = np.concatenate(found).astype(float)
    images = np.repeat(np.arange(len(found)), [len(boxes) for boxes in found])
    return Detections(images, extents(rows[:, :4]), rows[:, 4], rows[:, 5].astype(np.int64))
