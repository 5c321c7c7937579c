"""Folding a trained network's layers together for inference."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from shipbench.baselines.openmmlab import workarounds

with workarounds.quiet():
    from mmcv.cnn import Conv2d, ConvModule
    from mmdet.models.backbones.resnet import BasicBlock, Bottleneck, ResNet


def fuse_network(network: Any) -> None:
    """Merge RepVGG's branches, then fold each BatchNorm into the plain convolution that feeds it."""
    for module in list(network.modules()):
        if hasattr(module, "switch_to_deploy"):
            module.switch_to_deploy()
        if isinstance(module, ConvModule) and isinstance(getattr(module, "activate", None), nn.SiLU):
            module.activate.inplace = True
    for module in list(network.modules()):
        for conv_name, norm_name in list(_neighbours(module)):
            conv, norm = getattr(module, conv_name, None), getattr(module, norm_name, None)
            # A subclass may standardise or deform its weights, and cannot be folded.
            if conv is not None and type(conv) in (nn.Conv2d, Conv2d) and type(norm) is nn.BatchNorm2d:
                setattr(module, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, nn.Identity())


def _neighbours(module: Any) -> Iterator[tuple[str, str]]:
    """Names of children of which the second is known to take the first's output."""
    if isinstance(module, ConvModule):
        if module.with_norm and ("conv", "norm") in pairwise(module.order):
            yield "conv", module.norm_name
    elif isinstance(module, ResNet | BasicBlock | Bottleneck):
        yield from ((f"conv{i}", f"bn{i}") for i in (1, 2, 3))
    elif type(module) is nn.Sequential:
        yield from pairwise(module._modules)
