"""A recipe: all that decides how a model is trained and run, apart from the model and the data."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from shipbench.studies.strict import Strict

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
    runtime: Literal["pytorch", "onnxruntime", "openvino"] = "pytorch"
    score_floor: Share = 0.001
    nms_iou: Share = 0.5

    @property
    def steps(self) -> int:
        """The number of updates, once `epochs` is resolved to `images`."""
        return -(-self.images // self.batch)
