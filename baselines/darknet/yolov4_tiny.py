"""YOLOv4-tiny (yolov4-tiny.cfg)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from shipbench.baselines.darknet.adapter import DarknetDetector
from shipbench.baselines.darknet.candidates import Level
from shipbench.baselines.darknet.layers import Conv
from shipbench.baselines.darknet.loss import YOLOV4_LOSS
from shipbench.baselines.darknet.stock import TINY_MASKED
from shipbench.baselines.darknet.tiny import TinyNetwork
from shipbench.baselines.spec import Anchors, Task

SCALE_XY = 1.05


class TinyCSPBlock(nn.Module):
    """Half of the channels pass through two more convolutions, and rejoin the whole."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.entry = Conv(width, width, 3)
        self.first = Conv(width // 2, width // 2, 3)
        self.second = Conv(width // 2, width // 2, 3)
        self.merge = Conv(width, width, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """[N, C, H, W] -> the merged map [N, C, H, W], and the next block's input [N, 2C, H/2, W/2]."""
        whole = self.entry(features)
        first = self.first(whole.chunk(2, dim=1)[1])
        merged = self.merge(torch.cat([self.second(first), first], dim=1))
        # Pooling before joining gives the cfg's result, and copies a quarter as much.
        return merged, torch.cat([max_pool2d(whole, 2), max_pool2d(merged, 2)], dim=1)


class TinyCSPDarknet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(Conv(3, 32, 3, stride=2), Conv(32, 64, 3, stride=2))
        self.block4 = TinyCSPBlock(64)
        self.block8 = TinyCSPBlock(128)
        self.block16 = TinyCSPBlock(256)
        self.last = Conv(512, 512, 3)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The maps at strides 8, 16 and 32, of 128, 256 and 512 channels."""
        _, features = self.block4(self.stem(images))
        map8, features = self.block8(features)
        map16, features = self.block16(features)
        return map8, map16, self.last(features)


def build(task: Task, anchors: Anchors | None = None) -> DarknetDetector:
    network = TinyNetwork(TinyCSPDarknet(), 512, task.classes)
    return DarknetDetector(
        network, [Level(16, SCALE_XY), Level(32, SCALE_XY)], anchors or task.anchors or TINY_MASKED, YOLOV4_LOSS
    )
