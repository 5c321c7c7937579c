"""The batch of each training step."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import torch
from numpy.random import Generator

from shipbench.baselines.detector import Batch
from shipbench.datasets.dataset import Ints, Sample
from shipbench.inference.scaling import round_up
from shipbench.inference.tensors import as_input
from shipbench.studies.recipe import Recipe
from shipbench.training.augmentation import mixup, mosaic, window
from shipbench.training.pictures import Picture, Pictures

RIVALS = 5  # a cluttered picture is the most cluttered among this many more
FEEDING_THREADS = 6


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, count: int) -> Ints:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


class Sampler:
    """A step's batch depends on the seed and the step alone.

    So every model with one seed and recipe sees the very same pixels, and a resumed run needs no sampler state.
    """

    def __init__(self, samples: Sequence[Sample], recipe: Recipe, seed: int, stride: int, min_size: int) -> None:
        self.pictures = Pictures(samples, recipe.size)
        self.recipe = recipe
        self.seed = seed
        self.crop = round_up(max(recipe.crop if isinstance(recipe.crop, int) else recipe.size, min_size), stride)

    def draw(self, step: int) -> list[Picture]:
        recipe, count = self.recipe, len(self.pictures)
        rng = np.random.default_rng([self.seed, 1, step])
        drawn = []
        for place in range(step * recipe.batch, (step + 1) * recipe.batch):
            lead = _order(self.seed, place // count, count)[place % count]
            if rng.random() < recipe.on_clutter:
                lead = max([lead, *rng.integers(count, size=RIVALS)], key=self.pictures.clutter)
            drawn.append(self._compose(self.pictures[lead], (self.crop, self.crop), step / recipe.steps, rng))
        return drawn

    def _compose(self, lead: Picture, shape: tuple[int, int], progress: float, rng: Generator) -> Picture:
        recipe = self.recipe
        if progress >= recipe.mosaic_until or rng.random() >= recipe.mosaic:
            return window(lead, shape, recipe, rng)
        *others, spare = rng.integers(len(self.pictures), size=4)
        tiled = mosaic([lead, *(self.pictures[index] for index in others)], shape, recipe, rng)
        return mixup(tiled, window(self.pictures[spare], shape, recipe, rng)) if rng.random() < recipe.mixup else tiled

    def batches(self, steps: range, device: torch.device) -> Iterator[Batch]:
        """On a GPU, threads draw ahead. On a CPU they would only take a core from the network."""
        drawn = map(self.draw, steps) if device.type == "cpu" else self.draw_ahead(steps)
        for step, pictures in zip(steps, drawn, strict=True):
            yield Batch(
                as_input([picture.pixels for picture in pictures], device),
                [torch.tensor(picture.boxes, dtype=torch.float32, device=device) for picture in pictures],
                [torch.tensor(picture.labels, device=device) for picture in pictures],
                step / self.recipe.steps,
            )

    def draw_ahead(self, steps: range) -> Iterator[list[Picture]]:
        with ThreadPoolExecutor(FEEDING_THREADS) as pool:
            queue: deque[Future[list[Picture]]] = deque()
            for step in steps:
                queue.append(pool.submit(self.draw, step))
                if len(queue) > FEEDING_THREADS:
                    yield queue.popleft().result()
            yield from (future.result() for future in queue)
