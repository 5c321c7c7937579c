"""YOLOv3 (Redmon and Farhadi, 2018), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.spec import Task


def build(task: Task) -> MMDetector:
    return stock_detector("mmdet::yolo/yolov3_d53_8xb8-ms-608-273e_coco.py", task, ("bbox_head.convs_pred.*",))
