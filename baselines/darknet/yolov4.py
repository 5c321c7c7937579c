"""YOLOv4 (yolov4.cfg): CSPDarknet-53, SPP and PAN."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from shipbench.baselines.darknet.adapter import DarknetDetector
from shipbench.baselines.darknet.candidates import Level
from shipbench.baselines.darknet.layers import Conv, Head, upsampling
from shipbench.baselines.darknet.loss import YOLOV4_LOSS
from shipbench.baselines.darknet.stock import YOLOV4_ANCHORS
from shipbench.baselines.residuals import damp_branches
from shipbench.baselines.spec import Anchors, Task


class Residual(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(Conv(width, hidden, 1, mish=True), Conv(hidden, width, 3, mish=True))

    def forward(self, features: Tensor) -> Tensor:
        return torch.add(features, self.branch(features))


class CSPStage(nn.Module):
    """Halve the map and double its channels; one part of it passes through residual blocks, the other around them."""

    def __init__(self, inputs: int, part: int, blocks: int) -> None:
        super().__init__()
        width = 2 * inputs
        self.down = Conv(inputs, width, 3, stride=2, mish=True)
        self.around = Conv(width, part, 1, mish=True)
        self.through = nn.Sequential(
            Conv(width, part, 1, mish=True),
            *(Residual(part, inputs) for _ in range(blocks)),
            Conv(part, part, 1, mish=True),
        )
        self.merge = Conv(2 * part, width, 1, mish=True)

    def forward(self, features: Tensor) -> Tensor:
        features = self.down(features)
        merged: Tensor = self.merge(torch.cat([self.through(features), self.around(features)], dim=1))
        return merged


class CSPDarknet53(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to8 = nn.Sequential(
            Conv(3, 32, 3, mish=True), CSPStage(32, 64, 1), CSPStage(64, 64, 2), CSPStage(128, 128, 8)
        )
        self.to16 = CSPStage(256, 256, 8)
        self.to32 = CSPStage(512, 512, 4)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        map8 = self.to8(images)
        map16 = self.to16(map8)
        return map8, map16, self.to32(map16)


class SpatialPyramidPooling(nn.Module):
    """Max pools of size 13, 9 and 5 beside the input. Two pools of 5 equal one of 9, and three equal one of 13."""

    def forward(self, features: Tensor) -> Tensor:
        maps = [features]
        for _ in range(3):
            maps.insert(0, max_pool2d(maps[0], 5, stride=1, padding=2))
        return torch.cat(maps, dim=1)


def _alternating(inputs: int, width: int, count: int) -> nn.Sequential:
    """`count` convolutions: 1x1 to `width` and 3x3 to twice that, by turns."""
    layers = nn.Sequential(Conv(inputs, width, 1))
    for _ in range(count // 2):
        layers.append(Conv(width, 2 * width, 3)).append(Conv(2 * width, width, 1))
    return layers


class YoloV4(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.backbone = CSPDarknet53()
        self.spp = nn.Sequential(_alternating(1024, 512, 3), SpatialPyramidPooling(), _alternating(2048, 512, 3))
        self.up16 = upsampling(512, 256)
        self.lateral16 = Conv(512, 256, 1)
        self.top_down16 = _alternating(512, 256, 5)
        self.up8 = upsampling(256, 128)
        self.lateral8 = Conv(256, 128, 1)
        self.top_down8 = _alternating(256, 128, 5)
        self.head8 = Head(128, 256, classes, stride=8)
        self.down16 = Conv(128, 256, 3, stride=2)
        self.bottom_up16 = _alternating(512, 256, 5)
        self.head16 = Head(256, 512, classes, stride=16)
        self.down32 = Conv(256, 512, 3, stride=2)
        self.bottom_up32 = _alternating(1024, 512, 5)
        self.head32 = Head(512, 1024, classes, stride=32)

    def forward(self, images: Tensor) -> list[Tensor]:
        map8, map16, map32 = self.backbone(images)
        map32 = self.spp(map32)
        map16 = self.top_down16(torch.cat([self.lateral16(map16), self.up16(map32)], dim=1))
        map8 = self.top_down8(torch.cat([self.lateral8(map8), self.up8(map16)], dim=1))
        map16 = self.bottom_up16(torch.cat([self.down16(map8), map16], dim=1))
        map32 = self.bottom_up32(torch.cat([self.down32(map16), map32], dim=1))
        return [self.head8(map8), self.head16(map16), self.head32(map32)]


def build(task: Task, anchors: Anchors | None = None) -> DarknetDetector:
    levels = [Level(8, 1.2), Level(16, 1.1), Level(32, 1.05)]
    network = YoloV4(task.classes)
    damp_branches(network)
    return DarknetDetector(network, levels, anchors or task.anchors or YOLOV4_ANCHORS, YOLOV4_LOSS)
