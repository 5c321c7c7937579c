"""A trained network as the library's own `.pt` file."""

from collections.abc import Sequence
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path

import torch
from torch import nn

from shipbench.baselines.activation import QuickSiLU
from shipbench.baselines.ultralytics.base import LayerList


def write_checkpoint(detector: LayerList, classes: Sequence[str], size: int, path: Path) -> None:
    """In fp32: the library's usual half precision would move the boxes. The file names none of our classes."""
    network = deepcopy(detector.network).eval()
    for layer in list(network.modules()):
        if isinstance(getattr(layer, "act", None), QuickSiLU):
            layer.act = nn.SiLU(inplace=True)
    network.names, network.nc, network.args = dict(enumerate(classes)), len(classes), {"task": "detect", "imgsz": size}
    torch.save({"model": network, "train_args": network.args, "version": version("ultralytics")}, path)
