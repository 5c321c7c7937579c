"""DETR on ResNet-50 (Carion et al., 2020), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.spec import Task


def build(task: Task) -> MMDetector:
    return stock_detector("mmdet::detr/detr_r50_8xb2-150e_coco.py", task, ("bbox_head.fc_cls.*",))
