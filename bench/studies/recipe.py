"""A recipe: all that decides how a model is trained and run, and the parts that follow from the training set."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Literal

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from shipbench.datasets.dataset import Floats, Sample
from shipbench.datasets.stretch import Stretch
from shipbench.datasets.windows import Bands, Framing
from shipbench.studies import framing


class Strict(BaseModel):
    """Immutable; a misspelt key or a number that is not finite is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


Share = Annotated[float, Field(ge=0, le=1)]
Factor = Annotated[float, Field(ge=1, le=8)]
Side = Annotated[int, Field(ge=32, le=4096)]
Scale = Annotated[float, Field(ge=0.01, le=8)]


def _listed(bands: object) -> object:
    """`VV`, `VV, VH` and `["2", "1"]` are lists of bands too."""
    bands = bands.split(",") if isinstance(bands, str) else [bands] if isinstance(bands, int) else bands
    if not isinstance(bands, list | tuple):
        return bands
    names = (band.strip() if isinstance(band, str) else band for band in bands)
    return [int(name) if isinstance(name, str) and name.isdecimal() else name for name in names]


ChosenBands = Annotated[Bands, Field(min_length=1, max_length=3), BeforeValidator(_listed)]


class Recipe(Strict):
    """The defaults train from scratch on crops. `docs/studies.md` explains each key."""

    images: PositiveInt = 3200  # the budget: training images seen
    epochs: PositiveFloat | None = None  # if given, the budget is this many passes over the training set instead
    batch: Annotated[int, Field(ge=2, le=1024)] = 8

    size: Side = 320  # a whole image, or a window of a scene, is scaled so that its longer side is this
    scale: Scale | Literal["auto"] | None = "auto"  # input pixels for each of a scene's; None takes every image whole
    whole_up_to: NonNegativeInt | Literal["auto"] = "auto"  # an image whose longer side is greater is a scene
    overlap: NonNegativeInt | Literal["auto"] = "auto"  # of neighbouring windows, in input pixels
    bands: ChosenBands | None = None  # None takes the first three
    stretch: Stretch = "sar"
    crop: Side | Literal["auto"] | None = "auto"  # the side of a training crop; None trains on whole images
    on_object: Share = 0.8
    on_clutter: Share = 0.5
    scale_jitter: Factor = 1.3
    aspect_jitter: Factor = 1.0
    flips: Literal["none", "horizontal", "all"] = "horizontal"
    gain_jitter: Share = 0.2
    gamma_jitter: Factor = 1.0
    mosaic: Share = 0.6  # the rest show wide ground, which a deep network must have seen to stay stable on it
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
    backbone_lr: Annotated[float, Field(gt=0, le=1)] = 1.0  # the share of `lr` at which a pretrained backbone learns

    anchors: Literal["clustered", "stock"] = "clustered"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    runtime: Literal["pytorch", "eager", "onnxruntime", "openvino"] = "pytorch"
    score_floor: Share = 0.001
    nms_iou: Share = 0.5

    @property
    def steps(self) -> int:
        """The number of updates, once `epochs` is resolved to `images`."""
        return -(-self.images // self.batch)

    @property
    def framing(self) -> Framing:
        """Until it is resolved, a recipe takes every image whole."""
        if self.scale == "auto" or self.whole_up_to == "auto" or self.overlap == "auto":
            return Framing(self.size, bands=self.bands, stretch=self.stretch)
        return Framing(self.size, self.scale, self.whole_up_to, self.overlap, self.bands, self.stretch)


# The keys that change what given weights predict.
PREDICTING = {"precision", "score_floor", "nms_iou", *(field.name for field in fields(Framing))}

MIN_CROP = 160
MIN_TILE = 48
TILE_OVER_MEDIAN = 1.7


def framed(recipe: Recipe, train: Sequence[Sample]) -> Recipe:
    """`recipe` with `whole_up_to`, `scale` and `overlap` as numbers. A study's own scale holds for every image."""
    size, limit, scale = recipe.size, recipe.whole_up_to, recipe.scale
    if limit == "auto":
        limit = framing.whole_up_to(train, size) if scale == "auto" else 0
    if scale == "auto":
        scale = framing.scale(train, size, limit)
    lengths = framing.box_sizes(train, Framing(size, scale, limit)).max(axis=1)
    long = float(np.quantile(lengths, 0.9)) if len(lengths) else size / 4
    overlap = framing.overlap(long, size) if recipe.overlap == "auto" else recipe.overlap
    return recipe.model_copy(update={"whole_up_to": limit, "scale": scale, "overlap": overlap})


def box_sizes(samples: Sequence[Sample], recipe: Recipe | int) -> Floats:
    """[N, 2]: every object's width and height at the network's input, by a recipe or by the default one of a size."""
    recipe = Recipe(size=recipe) if isinstance(recipe, int) else recipe
    return framing.box_sizes(samples, framed(recipe, samples).framing)


def resolve(recipe: Recipe, train: Sequence[Sample], steps: int | None = None) -> Recipe:
    """`recipe` with its budget as a whole number of batches, and its framing, crop and tile as numbers."""
    images = recipe.images if recipe.epochs is None else recipe.epochs * framing.images_in_epoch(train)
    steps = steps or max(1, math.ceil(images / recipe.batch))
    recipe, changes = framed(recipe, train), {"images": steps * recipe.batch, "epochs": None}
    if len(sizes := box_sizes(train, recipe)):
        median, long = np.quantile(sizes.max(axis=1), [0.5, 0.9])
        # Nine objects in ten fit half a crop's side, and the least tile shows a typical one with its surroundings.
        derived = {"crop": min(recipe.size, max(MIN_CROP, 32 * round(2 * long / 32)))}
        derived["tile"] = max(MIN_TILE, 8 * round(TILE_OVER_MEDIAN * median / 8))
        changes |= {key: value for key, value in derived.items() if getattr(recipe, key) == "auto"}
    return recipe.model_copy(update=changes)
