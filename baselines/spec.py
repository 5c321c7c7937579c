"""What is known of a model without building it. Nothing here imports torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Anchors = tuple[tuple[float, float], ...]  # width and height in input pixels, smallest area first


@dataclass(frozen=True)
class Task:
    """What a factory builds its model for: `factory(task, **options) -> Detector`."""

    classes: int
    size: int = 640  # the longer side of a whole image at the network's input
    anchors: Anchors | None = None  # clustered from the training boxes; None asks for the model's stock anchors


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
    imagenet: str | None = None  # the hub repository of its backbone's weights
    coco: str | None = None  # the pinned address of its publisher's checkpoint
    variant_of: str | None = None  # the catalogue model that it adds modules to; the two pool their training noise


@dataclass(frozen=True)
class Start:
    """The weights that a run begins from."""

    kind: Literal["scratch", "imagenet", "coco", "file"] = "scratch"
    source: str | None = None  # hub repository, address or path
    trust: bool = False  # whether a pickled checkpoint may run code
