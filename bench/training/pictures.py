"""Training images at their working scale, decoded once where memory allows."""

import os
import threading
import weakref
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO

import cv2
import numpy as np

from shipbench.datasets.cache import cache_root
from shipbench.datasets.dataset import Floats, Ints, Pixels, Sample, corners
from shipbench.datasets.images import Reader, is_blank, open_image
from shipbench.datasets.windows import Framing, Window
from shipbench.inference.inputs import filled, shrink
from shipbench.records.job import spread
from shipbench.training.scene_plans import Plan, objects_in, plans

CACHE_BYTES = 1 << 30
CELLS = 23


@dataclass(frozen=True)
class Picture:
    """Pixels with their objects."""

    pixels: Pixels  # [H, W, 3]
    boxes: Floats  # [N, 4]: left, top, right, bottom
    labels: Ints  # [N]

    @cached_property
    def changes(self) -> Floats:
        """[CELLS, CELLS]: how much it changes from place to place once speckle is averaged out; little at sea."""
        cells = cv2.resize(self.pixels, (CELLS + 1, CELLS + 1), interpolation=cv2.INTER_AREA).mean(axis=2)
        changes: Floats = np.abs(np.diff(cells, axis=0))[:, 1:] + np.abs(np.diff(cells, axis=1))[1:]
        return changes

    def busy_place(self, quantile: float) -> tuple[float, float]:
        """The x and y of a place, whose chance goes with the change there if `quantile` is uniform."""
        sums = self.changes.cumsum()
        row, column = divmod(int(sums.searchsorted(quantile * sums[-1])), CELLS)
        return (column + 1) / (CELLS + 1) * self.pixels.shape[1], (row + 1) / (CELLS + 1) * self.pixels.shape[0]


class Pictures:
    """One picture for each whole image. A scene gives its windows that hold objects, and some that hold none.

    A crowd box is a region and not an object, so it is no training target.
    """

    def __init__(self, samples: Sequence[Sample], framing: Framing) -> None:
        self.samples, self.framing = samples, framing
        self._plans = plans(samples, framing)
        counts = [self._plans[owner].pictures if owner in self._plans else 1 for owner in range(len(samples))]
        self._owners: list[int] = np.repeat(np.arange(len(samples)), np.array(counts, int)).tolist()
        self._kept: dict[int, Picture] = {}
        self._spilled: dict[int, Callable[[], Picture]] = {}
        self._spill: IO[bytes] | None = None
        self._clutter: dict[int, float] = {}
        self._room = CACHE_BYTES
        self._cutting = threading.Lock()

    def __len__(self) -> int:
        return len(self._owners)

    def __getitem__(self, index: int) -> Picture:
        if index in self._kept:
            return self._kept[index]
        owner = self._owners[index]
        if owner in self._plans:
            with self._cutting:
                if index not in self._kept and index not in self._spilled:
                    self._cut(owner)
                return self._kept.get(index) or self._spilled[index]()
        sample = self.samples[owner]
        with self._open(sample) as image:
            picture = self._picture(image.read(), corners(sample.boxes[~sample.crowd]), sample.labels[~sample.crowd])
        self._keep(index, picture)
        return picture

    def clutter(self, index: int) -> float:
        if index not in self._clutter:
            self._clutter[index] = float(self[index].changes.mean())
        return self._clutter[index]

    def _open(self, sample: Sample) -> AbstractContextManager[Reader]:
        assert sample.path is not None
        return open_image(sample.path, self.framing.bands, self.framing.stretch)

    def _picture(self, whole: Pixels, boxes: Floats, labels: Ints) -> Picture:
        pixels = np.ascontiguousarray(shrink(whole, self.framing.size))
        return Picture(pixels, boxes * np.tile(np.divide(pixels.shape[1::-1], whole.shape[1::-1]), 2), labels)

    def _keep(self, index: int, picture: Picture) -> bool:
        if fits := picture.pixels.nbytes <= self._room:
            self._room -= picture.pixels.nbytes
            self._kept[index] = picture
        return fits

    def _cut(self, owner: int) -> None:
        """All the pictures of a scene at once, since a PNG or JPEG would be decoded whole for each."""
        sample, plan = self.samples[owner], self._plans[owner]
        with self._open(sample) as image:
            windows = sorted([*plan.occupied, *_backgrounds(image, plan)], key=lambda at: (at.top, at.left))
            first = bisect_left(self._owners, owner)
            for index, (window, pixels) in enumerate(zip(windows, image.windows(windows), strict=True), first):
                picture = self._picture(filled(pixels.copy(), self.framing.side), *objects_in(sample, window))
                if not self._keep(index, picture):
                    self._spilled[index] = self._put_on_disk(picture)

    def _put_on_disk(self, picture: Picture) -> Callable[[], Picture]:
        """In a file without a name, which goes when the process does. The system's own folder may lie in memory."""
        if self._spill is None:
            cache_root().mkdir(parents=True, exist_ok=True)
            self._spill = TemporaryFile(dir=cache_root())  # noqa: SIM115
            weakref.finalize(self, self._spill.close)
        file, place, boxes, labels = self._spill, self._spill.seek(0, os.SEEK_END), picture.boxes, picture.labels
        is_grey = (picture.pixels == picture.pixels[..., :1]).all()
        shape = (*picture.pixels.shape[:2], 1 if is_grey else 3)
        length = file.write(picture.pixels[..., : shape[2]].tobytes())

        def load() -> Picture:
            file.seek(place)
            stored = np.frombuffer(file.read(length), np.uint8).reshape(shape)
            return Picture(np.dstack([stored] * (3 // shape[2])), boxes, labels)

        return load


def _backgrounds(image: Reader, plan: Plan) -> list[Window]:
    """Half are the most cluttered candidates, since land is where false alarms arise. Blank ones come last."""
    clutter = [
        -1.0 if is_blank(pixels) else Picture(pixels, np.empty((0, 4)), np.empty(0, np.int64)).changes.mean()
        for pixels in image.windows(plan.candidates)
    ]
    ranked = np.argsort(np.negative(clutter), kind="stable")
    busy, last = plan.backgrounds // 2, max(plan.backgrounds, sum(level >= 0 for level in clutter))
    places = [*range(busy), *spread(range(busy, last), plan.backgrounds - busy)]
    return [plan.candidates[ranked[place]] for place in places]
