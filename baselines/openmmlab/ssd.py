"""SSD300 on VGG-16 (Liu et al., 2016), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.openmmlab.configs import IMAGENET_INPUT
from shipbench.baselines.spec import Task

OVERRIDES = {
    "data_preprocessor": IMAGENET_INPUT,
    # SSD300's last two layers are unpadded, and their anchors are in place at 300 px only. Padded and strided like
    # the two before them, as in SSD512, they keep their parameters and take any input.
    "neck.level_strides": (2, 2, 2, 2),
    "neck.level_paddings": (1, 1, 1, 1),
    "bbox_head.anchor_generator.strides": [8, 16, 32, 64, 128, 256],
}


def build(task: Task) -> MMDetector:
    return stock_detector("mmdet::ssd/ssd300_coco.py", task, ("bbox_head.cls_convs.*",), OVERRIDES)
