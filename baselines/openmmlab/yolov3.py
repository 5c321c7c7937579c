"""YOLOv3 (Redmon and Farhadi, 2018), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.host import on_host
from shipbench.baselines.openmmlab.networks import stock_network
from shipbench.baselines.openmmlab.priors import by_level
from shipbench.baselines.spec import Task


def build(task: Task) -> MMDetector:
    overrides = {}
    if task.anchors:
        overrides["bbox_head.anchor_generator.base_sizes"] = by_level(task.anchors, (3, 3, 3))[::-1]  # coarsest first
    network = stock_network("mmdet::yolo/yolov3_d53_8xb8-ms-608-273e_coco.py", task.classes, overrides)
    on_host(network.bbox_head.assigner, "assign")
    return MMDetector(network, new_layers=("bbox_head.convs_pred.*",))
