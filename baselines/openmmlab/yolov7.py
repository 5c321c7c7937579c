"""YOLOv7-tiny (Wang et al., 2022), from MMYOLO."""

from shipbench.baselines.openmmlab.anchored import AnchoredYOLO
from shipbench.baselines.openmmlab.host import on_host
from shipbench.baselines.spec import Task


def tiny(task: Task) -> AnchoredYOLO:
    config = "mmyolo::yolov7/yolov7_tiny_syncbn_fast_8x16b-300e_coco.py"
    detector = AnchoredYOLO(config, task, {}, new_layers=("bbox_head.head_module.convs_pred.?.[12].*",))
    on_host(detector.head.assigner, "forward")
    return detector
