"""I-YOLOv4-tiny (Sensors 22(19):7420, section 3.2), and with SE attention (section 3.3)."""

import torch
from torch import Tensor, nn

from shipbench.baselines.darknet.adapter import DarknetDetector
from shipbench.baselines.darknet.candidates import Level
from shipbench.baselines.darknet.layers import Head, upsampling
from shipbench.baselines.darknet.loss import YOLOV4_LOSS
from shipbench.baselines.darknet.stock import YOLOV4_ANCHORS
from shipbench.baselines.darknet.tiny import TinyNetwork
from shipbench.baselines.darknet.yolov4_tiny import SCALE_XY, TinyCSPDarknet
from shipbench.baselines.spec import Task
from shipbench.proposed.afmsffnet.se import SqueezeExcitation

_ATTENDED = {"map8": 128, "map16": 256, "map32": 512, "up8": 64, "up16": 128}  # places, with their channels


class ImprovedYoloV4Tiny(TinyNetwork):
    """YOLOv4-tiny with a third output, at stride 8, fed by the second CSP block and the upsampled stride-16 map."""

    def __init__(self, classes: int, se: bool) -> None:
        super().__init__(TinyCSPDarknet(), 512, classes)
        self.up8 = upsampling(256, 64)
        self.head8 = Head(64 + 128, 128, classes, stride=8)
        self.attention = nn.ModuleDict(
            {place: SqueezeExcitation(channels) if se else nn.Identity() for place, channels in _ATTENDED.items()}
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        attend = self.attention
        map8, map16, map32 = self.backbone(images)
        map32 = self.reduce32(attend["map32"](map32))
        map16 = self.head16.hidden(torch.cat([attend["up16"](self.up16(map32)), attend["map16"](map16)], dim=1))
        map8 = torch.cat([attend["up8"](self.up8(map16)), attend["map8"](map8)], dim=1)
        return [self.head8(map8), self.head16.output(map16), self.head32(map32)]


def build(task: Task, se: bool = False) -> DarknetDetector:
    network = ImprovedYoloV4Tiny(task.classes, se)
    levels = [Level(stride, SCALE_XY) for stride in (8, 16, 32)]
    return DarknetDetector(
        network, levels, task.anchors or YOLOV4_ANCHORS, YOLOV4_LOSS, added=("up8", "head8", "attention")
    )
