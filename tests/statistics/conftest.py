import numpy as np
import pytest

from shipbench.datasets.dataset import Detections, Sample
from shipbench.evaluation.matching import match


class World:
    """A random test set, and detectors of any skill on it.

    As in SSDD, a few scenes hold most objects, the objects of one scene are hard together, and some scenes occur twice.
    """

    def __init__(self, rng, scenes=200, copied=0.15):
        self.rng = rng
        counts = rng.geometric(np.where(rng.random(scenes) < 0.15, 0.17, 0.6))
        self.owners = np.repeat(np.arange(scenes), counts)
        self.murk = rng.normal(0, 0.7, scenes)
        self.hardness = self.murk[self.owners] + rng.normal(0, 0.7, len(self.owners))
        places = np.arange(len(self.owners)) - np.repeat(counts.cumsum() - counts, counts)
        self.boxes = np.c_[200.0 * places, 0 * places, np.outer(rng.uniform(12, 50, len(places)), [1, 1])]
        twice = np.flatnonzero(rng.random(scenes) < copied)
        self.copy_of = np.full(scenes, -1)
        self.copy_of[twice] = scenes + np.arange(len(twice))
        held = np.split(self.boxes, counts.cumsum()[:-1])
        self.samples, self.groups = [], {}
        for image, scene in enumerate([*range(scenes), *twice.tolist()]):
            boxes, no = held[scene], np.zeros(counts[scene], bool)
            self.samples.append(
                Sample(str(image), None, 9999, 999, boxes, no.astype(np.int64), boxes[:, 2] ** 2, no, no)
            )
            self.groups[str(image)] = scene

    def run(self, skill):
        """The match table of one detector. Two calls share the scenes' hardness, and differ in their luck."""
        rng, count = self.rng, len(self.owners)
        ease = skill + 1.5 - self.hardness + rng.normal(0, 0.6, count)
        slip = rng.normal(0, 1, (count, 2)) * (0.16 / (1 + np.exp(ease / 2)))[:, None] * self.boxes[:, 2:]
        strays = np.repeat(np.arange(len(self.murk)), rng.poisson(np.exp(self.murk)))
        found = ease > -0.5
        images = np.r_[self.owners[found], strays]
        boxes = np.r_[(self.boxes + np.c_[slip, 0 * slip])[found], np.tile([0.0, 500, 20, 20], (len(strays), 1))]
        scores = 1 / (1 + np.exp(-np.r_[ease[found], rng.normal(-1, 1.2, len(strays))]))
        again = np.flatnonzero(self.copy_of[images] >= 0)
        rows = np.r_[np.arange(len(images)), again]
        images = np.r_[images, self.copy_of[images[again]]]
        return match(Detections(images, boxes[rows], scores[rows], 0 * rows), self.samples, ["ship"])

    def seeds(self, skill, count, noise=0.0):
        return [self.run(skill + noise * self.rng.normal()) for _ in range(count)]


@pytest.fixture(scope="session")
def world():
    return lambda seed, **options: World(np.random.default_rng(seed), **options)
