"""The parts of a recipe that follow from the training set."""

import math
from collections.abc import Sequence

import numpy as np

from shipbench.datasets.dataset import Floats, Sample
from shipbench.studies.recipe import Recipe

MIN_CROP = 160
MIN_TILE = 48
TILE_OVER_MEDIAN = 1.7


def box_sizes(samples: Sequence[Sample], size: int) -> Floats:
    """[N, 2]: the width and height of every object at the network's input."""
    sizes = [sample.boxes[~sample.crowd, 2:] * size / max(sample.width, sample.height) for sample in samples]
    return np.concatenate([np.empty((0, 2)), *sizes])


def resolve(recipe: Recipe, train: Sequence[Sample], steps: int | None = None) -> Recipe:
    """`recipe` with its budget as a whole number of batches, and its crop and tile as numbers."""
    images = recipe.images if recipe.epochs is None else recipe.epochs * len(train)
    steps = steps or math.ceil(images / recipe.batch)
    changes = {"images": steps * recipe.batch, "epochs": None}
    if "auto" in (recipe.crop, recipe.tile):
        median, long = np.quantile(box_sizes(train, recipe.size).max(axis=1), [0.5, 0.9])
        # Nine objects in ten fit half a crop's side, and the least tile shows a typical one with its surroundings.
        derived = {"crop": min(recipe.size, max(MIN_CROP, 32 * round(2 * long / 32)))}
        derived["tile"] = max(MIN_TILE, 8 * round(TILE_OVER_MEDIAN * median / 8))
        changes |= {key: value for key, value in derived.items() if getattr(recipe, key) == "auto"}
    return recipe.model_copy(update=changes)
