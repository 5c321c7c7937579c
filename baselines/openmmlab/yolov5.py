"""YOLOv5-x (Ultralytics, 2020), from MMYOLO."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.spec import Task

# AFMSFFNet's count of 87.24 M is of the releases before v6.0, whose backbone has Focus and SPP, as MMDetection's has.
OVERRIDES = {"backbone.type": "mmdet.CSPDarknet"}


def extra_large(task: Task) -> MMDetector:
    config = "mmyolo::yolov5/yolov5_x-v61_syncbn_fast_8xb16-300e_coco.py"
    return stock_detector(config, task, ("bbox_head.head_module.convs_pred.*",), OVERRIDES)
