"""A recipe: all that decides how a model is trained and run, and the parts that follow from the training set."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from shipbench.datasets.dataset import Floats, Sample


class Strict(BaseModel):
    """Immutable; a misspelt key or a number that is not finite is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


Share = Annotated[float, Field(ge=0, le=1)]
Factor = Annotated[float, Field(ge=1, le=8)]
Side = Annotated[int, Field(ge=32, le=4096)]


class Recipe(Strict):
    """The defaults train from scratch on crops. `docs/studies.md` explains each key."""

    images: PositiveInt = 3200  # the budget: training images seen
    epochs: PositiveFloat | None = None  # if given, the budget is this many passes over the training set instead
    batch: Annotated[int, Field(ge=2, le=1024)] = 8

    size: Side = 320  # every image is scaled so that its longer side is this
    crop: Side | Literal["auto"] | None = "auto"  # the side of a training crop; None trains on whole images
    on_object: Share = 0.8
    on_clutter: Share = 0.5
    scale_jitter: Factor = 1.3
    aspect_jitter: Factor = 1.0
    flips: Literal["none", "horizontal", "all"] = "horizontal"
    gain_jitter: Share = 0.2
    gamma_jitter: Factor = 1.0
    mosaic: Share = 0.9
    tile: Side | Literal["auto"] | None = "auto"  # the least side of a Mosaic's tiles; None makes four quarters
    mixup: Share = 0.0  # of the Mosaic images
    mosaic_until: Share = 1.0

    optimizer: Literal["adamw", "sgd", "muon"] = "muon"
    lr: PositiveFloat = 6e-3
    final_lr: Share = 0.01  # as a share of `lr`
    warmup: Share = 0.08
    momentum: Annotated[float, Field(gt=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat = 0.05
    clip: PositiveFloat | None = 10.0
    ema: Share = 0.05  # the span of the weight average, as a share of the schedule; 0 turns it off
    freeze: Share = 0.0  # the share of the schedule for which a pretrained backbone is frozen

    anchors: Literal["clustered", "stock"] = "clustered"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    runtime: Literal["pytorch", "eager", "onnxruntime", "openvino"] = "pytorch"
    score_floor: Share = 0.001
    nms_iou: Share = 0.5

    @property
    def steps(self) -> int:
        """The number of updates, once `epochs` is resolved to `images`."""
        return -(-self.images // self.batch)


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
    if train and "auto" in (recipe.crop, recipe.tile):
        median, long = np.quantile(box_sizes(train, recipe.size).max(axis=1), [0.5, 0.9])
        # Nine objects in ten fit half a crop's side, and the least tile shows a typical one with its surroundings.
        derived = {"crop": min(recipe.size, max(MIN_CROP, 32 * round(2 * long / 32)))}
        derived["tile"] = max(MIN_TILE, 8 * round(TILE_OVER_MEDIAN * median / 8))
        changes |= {key: value for key, value in derived.items() if getattr(recipe, key) == "auto"}
    return recipe.model_copy(update=changes)
