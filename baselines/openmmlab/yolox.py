"""YOLOX (Ge et al., 2021), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.spec import Task

NEW_LAYERS = ("bbox_head.multi_level_conv_cls.*",)


def tiny(task: Task) -> MMDetector:
    return stock_detector("mmdet::yolox/yolox_tiny_8xb8-300e_coco.py", task, NEW_LAYERS)


def extra_large(task: Task) -> MMDetector:
    return stock_detector("mmdet::yolox/yolox_x_8xb8-300e_coco.py", task, NEW_LAYERS)
