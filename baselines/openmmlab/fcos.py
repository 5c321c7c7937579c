"""FCOS on ResNet-50 (Tian et al., 2019), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.networks import IMAGENET_INPUT, stock_network
from shipbench.baselines.spec import Task

OVERRIDES = {"data_preprocessor": IMAGENET_INPUT, "backbone.style": "pytorch"}


def build(task: Task) -> MMDetector:
    network = stock_network("mmdet::fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py", task.classes, OVERRIDES)
    return MMDetector(network, new_layers=("bbox_head.conv_cls.*",))
