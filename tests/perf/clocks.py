"""How every contender is timed, inside its own process."""

import time

import numpy as np

from shipbench.datasets.images import read_image
from shipbench.inference.inputs import PADDING

WARM_UP_STEPS = 3


class Enough(BaseException):
    """Ends a trainer's loop from one of its callbacks."""


class Rate:
    """Images a second, from the ends of training steps."""

    def __init__(self, seconds):
        self.seconds, self.ends, self.images = seconds, [], 0

    def step(self, images):
        self.ends.append(time.perf_counter())
        if len(self.ends) > WARM_UP_STEPS:
            self.images += images
            if self.elapsed >= self.seconds:
                raise Enough

    @property
    def elapsed(self):
        return self.ends[-1] - self.ends[WARM_UP_STEPS - 1]

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        return kind is Enough

    @property
    def value(self):
        return self.images / self.elapsed


def read(path, *, bgr, square=False):
    """A square is padded below and on the right, so that every library's own resizing gives it the same pixels."""
    pixels = read_image(path)
    if square:
        side = max(pixels.shape[:2])
        margins = [(0, side - pixels.shape[0]), (0, side - pixels.shape[1]), (0, 0)]
        pixels = np.pad(pixels, margins, constant_values=PADDING[0])
    return np.ascontiguousarray(pixels[..., ::-1] if bgr else pixels)


class Timed:
    """A model from a decoded image to boxes. A subclass has `predict(image, floor)` and `rows(its result)`."""

    bgr = True

    def detect(self, paths, floor, square=False):
        """An array [M, 6] for each image: left, top, right, bottom, score and class."""
        found = []
        for path in paths:
            image = read(path, bgr=self.bgr, square=square)
            rows = np.array(self.rows(self.predict(image, floor)))
            rows[:, :4] = rows[:, :4].clip(0, np.tile(image.shape[1::-1], 2))  # MMDetection's YOLOX does not
            found.append(rows)
        return found

    def turn(self, paths, floor):
        """The milliseconds of each image."""
        images, milliseconds = [read(path, bgr=self.bgr, square=True) for path in paths], []
        self.predict(images[0], floor)
        for image in images:
            began = time.perf_counter()
            self.predict(image, floor)
            milliseconds.append(1000 * (time.perf_counter() - began))
        return milliseconds


class TimedScene:
    """A model from a scene's file to boxes. A subclass has `rows(path, floor)`, which gives them as `Timed` does."""

    def seconds(self, path, floor):
        began = time.perf_counter()
        self.rows(path, floor)
        return time.perf_counter() - began
