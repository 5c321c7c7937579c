"""The batch of each training step."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import torch

from shipbench.baselines.detector import Batch
from shipbench.datasets.dataset import Ints, Sample
from shipbench.inference.inputs import as_input, round_up, sent
from shipbench.studies.recipe import Recipe
from shipbench.training.augmentation import Collage, mixup, mosaic, window
from shipbench.training.pictures import Picture, Pictures

RIVALS = 5  # a cluttered picture is the most cluttered among this many more
FEEDING_THREADS = 3


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, count: int) -> Ints:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


class Sampler:
    """A step's batch depends on the seed and the step alone.

    So every model with one seed and recipe sees the very same pixels, and a resumed run needs no sampler state.
    """

    def __init__(self, samples: Sequence[Sample], recipe: Recipe, seed: int, stride: int, min_size: int) -> None:
        self.pictures = Pictures(samples, recipe.framing)
        self.recipe = recipe
        self.seed = seed
        self.crop = round_up(max(recipe.crop if isinstance(recipe.crop, int) else recipe.size, min_size), stride)

    def draw(self, step: int) -> list[Picture]:
        recipe, count, shape = self.recipe, len(self.pictures), (self.crop, self.crop)
        rng = np.random.default_rng([self.seed, 1, step])

        def pick(index: int | None = None) -> Picture:
            chance, *draws = rng.random(RIVALS + 2).tolist()
            spare, *rivals = (int(draw * count) for draw in draws)
            first = spare if index is None else index
            return self.pictures[
                max(first, *rivals, key=self.pictures.clutter) if chance < recipe.on_clutter else first
            ]

        collage = Collage(pick, recipe.tile, recipe, rng) if isinstance(recipe.tile, int) else None
        drawn = []
        for place in range(step * recipe.batch, (step + 1) * recipe.batch):
            lead = pick(_order(self.seed, place // count, count)[place % count])
            if step / recipe.steps >= recipe.mosaic_until or rng.random() >= recipe.mosaic:
                drawn.append(window(lead, shape, recipe, rng))
                continue
            tiled = (
                collage.image(lead, self.crop)
                if collage
                else mosaic([lead, pick(), pick(), pick()], shape, recipe, rng)
            )
            drawn.append(mixup(tiled, window(pick(), shape, recipe, rng)) if rng.random() < recipe.mixup else tiled)
        return drawn

    def batches(self, steps: range, device: torch.device) -> Iterator[Batch]:
        """On a GPU, threads draw ahead. On a CPU they would only take a core from the network."""
        drawn = map(self.draw, steps) if device.type == "cpu" else self.draw_ahead(steps)
        for step, pictures in zip(steps, drawn, strict=True):
            counts = [len(picture.labels) for picture in pictures]
            boxes = np.concatenate([picture.boxes for picture in pictures], dtype=np.float32)
            labels = np.concatenate([picture.labels for picture in pictures])
            yield Batch(
                as_input([picture.pixels for picture in pictures], device),
                list(sent(boxes, device).split(counts)),
                list(sent(labels, device).split(counts)),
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
