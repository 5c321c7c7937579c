"""What is known of a model without building it. Nothing here imports torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

# What decides the default recipe. "classic" is a head with no BatchNorm, on a classifier's backbone.
Kind = Literal["yolo", "classic", "transformer"]

Anchors = tuple[tuple[float, float], ...]  # width and height in input pixels, smallest area first
_SHOWN = 12  # layers that a summary names


@dataclass(frozen=True)
class Task:
    """What a factory builds its model for: `factory(task, **options) -> Detector`."""

    classes: int
    size: int = 640  # the longer side of a whole image at the network's input
    anchors: Anchors | None = None  # clustered from the training boxes; None asks for the model's stock anchors


@dataclass(frozen=True)
class Rates:
    """The optimiser that a model's own library trains it with, for a loss that is the mean of `batch` images."""

    optimizer: Literal["sgd", "adamw"]
    lr: float
    batch: int
    weight_decay: float
    clip: float | None = None
    momentum: float = 0.9
    backbone_lr: float = 1.0

    def of_summed_loss(self, images: float) -> "Rates":
        """These SGD steps, where the library's loss is `images` times the mean. AdamW's do not depend on that."""
        clip = self.clip and self.clip / images
        if self.optimizer == "adamw":
            return replace(self, clip=clip)
        return replace(self, lr=self.lr * images, weight_decay=self.weight_decay / images, clip=clip)

    def as_recipe(self, batch: int) -> dict[str, Any]:
        """For another batch: SGD's rate follows its size, and AdamW's the square root of that."""
        scale = (batch / self.batch) ** (1 if self.optimizer == "sgd" else 0.5)
        return asdict(self) | {"batch": batch, "lr": self.lr * scale}


@dataclass(frozen=True)
class ModelSpec:
    """An entry of the model catalogue."""

    name: str
    title: str  # as a table prints it
    factory: str  # "module:function", imported only to build the model
    source: str  # whose network this is, in a few words
    options: Mapping[str, Any] = field(default_factory=dict)  # the factory's keyword arguments, as JSON values
    anchors: int = 0  # how many clustered anchors it takes; 0 for an anchor-free model
    stock_anchors: Anchors = ()  # its published anchors, where it has a plain list of them
    imagenet: str | None = None  # its backbone's weights: a hub repository, an address or an absolute path
    coco: str | None = None  # its publisher's checkpoint, likewise
    kind: Kind = "yolo"
    whole_images: bool = False  # its boxes are shares of the input, so that crops would teach it other sizes
    rates: Rates | None = None
    extra: str | None = None  # the optional library that it needs, which is also the name of shipbench's extra
    variant_of: str | None = None  # the catalogue model that it adds modules to; the two pool their training noise


@dataclass(frozen=True)
class Start:
    """The weights that a run begins from."""

    kind: Literal["scratch", "imagenet", "coco", "file"] = "scratch"
    source: str | None = None  # hub repository, address or path
    trust: bool = False  # whether a pickled checkpoint may run code


@dataclass(frozen=True)
class Loaded:
    """What a start gave a network."""

    parameters: int  # that were loaded,
    total: int  # of the network's
    new: tuple[str, ...]  # the layers that keep their initial values
    unused: tuple[str, ...]  # the checkpoint's layers that found no place

    def __str__(self) -> str:
        text = f"Loaded {self.parameters:,} of {self.total:,} parameters ({self.parameters / self.total:.1%})."
        for label, layers in ("New", self.new), ("Not used", self.unused):
            more = f", and {len(layers) - _SHOWN} more" if len(layers) > _SHOWN else ""
            text += f" {label}: {', '.join(layers[:_SHOWN])}{more}." if layers else ""
        return text
