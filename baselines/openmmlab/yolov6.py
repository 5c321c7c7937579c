"""YOLOv6-n (Li et al., 2022), from MMYOLO."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.spec import Task


def nano(task: Task) -> MMDetector:
    config = "mmyolo::yolov6/yolov6_n_syncbn_fast_8xb32-400e_coco.py"
    detector = stock_detector(config, task, ("bbox_head.head_module.cls_preds.*",))
    detector.min_size = 96  # its first assigner takes nine cells from every level
    return detector
