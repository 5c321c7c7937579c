"""YOLOv5-x (Ultralytics, 2020), from MMYOLO."""

from shipbench.baselines.openmmlab.anchored import AnchoredYOLO
from shipbench.baselines.spec import Task

# AFMSFFNet's count of 87.24 M is of the releases before v6.0, whose backbone has Focus and SPP, as MMDetection's has.
OVERRIDES = {"backbone.type": "mmdet.CSPDarknet"}


def extra_large(task: Task) -> AnchoredYOLO:
    config = "mmyolo::yolov5/yolov5_x-v61_syncbn_fast_8xb16-300e_coco.py"
    return AnchoredYOLO(config, task, OVERRIDES, new_layers=("bbox_head.head_module.convs_pred.*",))
