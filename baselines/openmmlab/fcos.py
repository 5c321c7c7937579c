"""FCOS on ResNet-50 (Tian et al., 2019), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.openmmlab.configs import IMAGENET_INPUT
from shipbench.baselines.spec import Task

OVERRIDES = {"data_preprocessor": IMAGENET_INPUT, "backbone.style": "pytorch"}


def build(task: Task) -> MMDetector:
    config = "mmdet::fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py"
    return stock_detector(config, task, ("bbox_head.conv_cls.*",), OVERRIDES)
