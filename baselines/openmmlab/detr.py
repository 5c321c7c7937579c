"""DETR on ResNet-50 (Carion et al., 2020), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.networks import stock_network
from shipbench.baselines.spec import Task


def build(task: Task) -> MMDetector:
    network = stock_network("mmdet::detr/detr_r50_8xb2-150e_coco.py", task.classes)
    return MMDetector(network, new_layers=("bbox_head.fc_cls.*",))
