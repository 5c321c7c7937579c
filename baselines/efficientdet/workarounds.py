"""effdet, freed from one input size and from slow CPU paths, with the same results."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # it calls the deprecated torch.jit.script on import
    from effdet import EfficientDet, get_efficientdet_config
    from effdet.anchors import AnchorLabeler, decode_box_outputs
    from effdet.loss import DetectionLoss
    from effdet.object_detection import BoxList

__all__ = [
    "AnchorLabeler",
    "BoxList",
    "DetectionLoss",
    "anchor_boxes",
    "build_network",
    "decode_box_outputs",
    "get_efficientdet_config",
]


class Fusion(nn.Module):
    """BiFPN's fast normalised fusion (EfficientDet, section 3.3), with the weights and keys of effdet's `FpnCombine`.

    That class upsamples to a fixed size, and stacks its inputs on a fifth axis, which undoes channels_last.
    """

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.offsets = original.inputs_offsets
        self.edge_weights = original.edge_weights
        self.resample = original.resample
        for steps in self.resample.values():
            if hasattr(steps, "upsample"):
                del steps.upsample

    def forward(self, nodes: list[Tensor]) -> Tensor:
        # A node's first input is always of its own level.
        first, *others = (steps(nodes[at]) for at, steps in zip(self.offsets, self.resample.values(), strict=True))
        weights = self.edge_weights.relu()
        weights = (weights / (weights.sum() + 1e-4)).to(first.dtype).unbind()
        fused: Tensor = first * weights[0]
        for other, weight in zip(others, weights[1:], strict=True):
            weighted = other * weight
            if other.shape != first.shape:
                weighted = interpolate(weighted, size=first.shape[2:])
            fused = fused + weighted
        return fused


class WideDepthwise(nn.Conv2d):
    """A strided or 5x5 depthwise convolution. On a CPU it trains in fp32, which oneDNN does several times faster."""

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and features.is_cpu):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


def build_network(config: Any) -> Any:
    network = EfficientDet(config, pretrained_backbone=False)
    for cell in network.fpn.cell:
        for node in cell.fnode:
            node.combine = Fusion(node.combine)
    for layer in network.backbone.modules():
        if type(layer) is nn.Conv2d and layer.groups > 1 and (layer.stride[0] > 1 or layer.kernel_size[0] > 3):
            layer.__class__ = WideDepthwise
    return network


def anchor_boxes(sizes: Tensor, maps: Sequence[Tensor], stride: int) -> Tensor:
    """[K, 4] as top, left, bottom, right: the anchors [A, 2] of the finest map, whose stride is given, doubling upward.

    effdet takes input side / map side for the stride. Unless a side is a multiple of 128, that would give a crop and a
    whole image anchors of different sizes.
    """
    levels = []
    for level, features in enumerate(maps):
        rows, columns = (torch.arange(side, device=sizes.device) for side in features.shape[2:])
        centres = (torch.stack(torch.meshgrid(rows, columns, indexing="ij"), dim=2).view(-1, 1, 2) + 0.5) * stride
        halves = sizes.flip(1) / 2
        levels.append(torch.cat([centres - halves, centres + halves], dim=2).flatten(0, 1) * 2**level)
    return torch.cat(levels)
