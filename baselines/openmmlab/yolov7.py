"""YOLOv7-tiny (Wang et al., 2022), from MMYOLO."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.spec import Task


def tiny(task: Task) -> MMDetector:
    config = "mmyolo::yolov7/yolov7_tiny_syncbn_fast_8x16b-300e_coco.py"
    return stock_detector(config, task, ("bbox_head.head_module.convs_pred.?.[12].*",))
