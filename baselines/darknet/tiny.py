"""The two-level neck that YOLOv3-tiny and YOLOv4-tiny have in common."""

import torch
from torch import Tensor, nn

from shipbench.baselines.darknet.layers import Conv, Head, upsampling


class TinyNetwork(nn.Module):
    """`backbone` returns maps that end with stride 16 (256 channels) and stride 32 (`deepest` channels)."""

    def __init__(self, backbone: nn.Module, deepest: int, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.reduce32 = Conv(deepest, 256, 1)
        self.head32 = Head(256, 512, classes, stride=32)
        self.up16 = upsampling(256, 128)
        self.head16 = Head(128 + 256, 256, classes, stride=16)

    def forward(self, images: Tensor) -> list[Tensor]:
        *_, map16, map32 = self.backbone(images)
        map32 = self.reduce32(map32)
        return [self.head16(torch.cat([self.up16(map32), map16], dim=1)), self.head32(map32)]
