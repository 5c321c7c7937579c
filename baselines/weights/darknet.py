"""Darknet's .weights files: a header, then every convolution's numbers in the cfg's order, with no names or shapes."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from shipbench.baselines.errors import ModelError

_NORM_FIELDS = ("bias", "weight", "running_mean", "running_var")


def read_darknet(path: Path, network: nn.Module) -> dict[str, Tensor]:
    """The file as a state dict of `network`, for whatever number of classes the file's length implies."""
    layers: list[str] | None = getattr(network, "darknet_layers", None)
    if layers is None:
        raise ModelError(
            f"{path} is a Darknet file, but this is not a Darknet model. Use its own library's checkpoint."
        )
    content = path.read_bytes()
    major, minor = (int.from_bytes(content[at : at + 4], "little") for at in (0, 4))
    header = 20 if (major, minor) >= (0, 2) else 16  # version 0.2 widened the count of images seen

    def size(classes: int) -> int:
        return header + 4 * sum(math.prod(shape) for shape in _shapes(network, layers, classes).values())

    classes, rest = divmod(len(content) - size(0), size(1) - size(0))
    if rest or classes < 1:
        raise ModelError(
            f"{path} has {len(content):,} bytes, which fits this model for no number of classes (one class takes "
            f"{size(1):,}). Use a whole .weights file of this model's cfg."
        )
    shapes = _shapes(network, layers, classes)
    numbers = torch.from_numpy(np.frombuffer(content, "<f4", offset=header).astype(np.float32))
    parts = numbers.split([math.prod(shape) for shape in shapes.values()])
    state = {key: part.view(shape) for (key, shape), part in zip(shapes.items(), parts, strict=True)}
    return state | {"anchor_sizes": network.get_buffer("anchor_sizes")}  # Darknet keeps them in the cfg


def _shapes(network: nn.Module, layers: list[str], classes: int) -> dict[str, tuple[int, ...]]:
    """The keys in the file's order. Only the output layers, of three anchors each, have a bias and no BatchNorm."""
    shapes: dict[str, tuple[int, ...]] = {}
    for name in layers:
        filters, *kernel = network.get_parameter(f"{name}.weight").shape
        if network.get_submodule(name).bias is None:
            shapes |= {f"{name.removesuffix('conv')}norm.{field}": (filters,) for field in _NORM_FIELDS}
        else:
            filters = 3 * (5 + classes)
            shapes[f"{name}.bias"] = (filters,)
        shapes[f"{name}.weight"] = (filters, *kernel)
    return shapes
