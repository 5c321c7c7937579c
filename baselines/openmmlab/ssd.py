"""SSD300 on VGG-16 (Liu et al., 2016), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.host import on_host
from shipbench.baselines.openmmlab.networks import IMAGENET_INPUT, stock_network
from shipbench.baselines.openmmlab.priors import resize_anchors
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
    network = stock_network("mmdet::ssd/ssd300_coco.py", task.classes, OVERRIDES)
    if task.anchors:
        # The cells of the four coarser levels are too far apart to match small boxes, so they keep their own anchors.
        resize_anchors(network.bbox_head.prior_generator, task.anchors, levels=2)
    on_host(network.bbox_head.assigner, "assign")
    return MMDetector(network, new_layers=("bbox_head.cls_convs.*",))
