"""YOLOv3-tiny (yolov3-tiny.cfg)."""

from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from shipbench.baselines.darknet.adapter import DarknetDetector
from shipbench.baselines.darknet.candidates import Level
from shipbench.baselines.darknet.layers import Conv
from shipbench.baselines.darknet.loss import YoloLoss, offset_loss
from shipbench.baselines.darknet.stock import TINY_MASKED
from shipbench.baselines.darknet.tiny import TinyNetwork
from shipbench.baselines.spec import Anchors, Task


class TinyDarknet(nn.Module):
    """Seven 3x3 convolutions with max pooling between them."""

    def __init__(self) -> None:
        super().__init__()
        self.to16 = nn.Sequential(Conv(3, 16, 3))
        for width in (16, 32, 64, 128):
            self.to16.append(nn.MaxPool2d(2)).append(Conv(width, 2 * width, 3))
        self.to32 = nn.Sequential(nn.MaxPool2d(2), Conv(256, 512, 3))
        self.last = Conv(512, 1024, 3)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        map16 = self.to16(images)
        # Darknet pads a pool of size 2 and stride 1 only below and to the right.
        pooled = max_pool2d(self.to32(map16), 2, stride=1, padding=1)[..., 1:, 1:]
        return map16, self.last(pooled)


def build(task: Task, anchors: Anchors | None = None) -> DarknetDetector:
    network = TinyNetwork(TinyDarknet(), 1024, task.classes)
    return DarknetDetector(
        network, [Level(16), Level(32)], anchors or task.anchors or TINY_MASKED, YoloLoss(offset_loss)
    )
