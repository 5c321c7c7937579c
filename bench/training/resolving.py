"""The parts of a recipe that follow from the training set."""

import math
from collections.abc import Sequence

import numpy as np

from shipbench.datasets.dataset import Floats, Sample
from shipbench.studies.recipe import Recipe

MIN_CROP = 160


def box_sizes(samples: Sequence[Sample], size: int) -> Floats:
    """[N, 2]: the width and height of every object at the network's input."""
    sizes = [sample.boxes[~sample.crowd, 2:] * size / max(sample.width, sample.height) for sample in samples]
    return np.concatenate([np.empty((0, 2)), *sizes])


def resolve(recipe: Recipe, train: Sequence[Sample], steps: int | None = None) -> Recipe:
    """`recipe` with its budget as a whole number of batches, and its crop as a number."""
    images = recipe.images if recipe.epochs is None else recipe.epochs * len(train)
    steps = steps or math.ceil(images / recipe.batch)
    crop = recipe.crop
    if crop == "auto":
        # Nine objects in ten then fit a quarter of a Mosaic: 160 px for SSDD's ships, the whole image for fires.
        longest = np.quantile(box_sizes(train, recipe.size).max(axis=1), 0.9)
        crop = min(recipe.size, max(MIN_CROP, 32 * round(2 * longest / 32)))
    return recipe.model_copy(update={"images": steps * recipe.batch, "epochs": None, "crop": crop})
