"""RetinaNet on ResNet-50 (Lin et al., 2017), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.spec import Task


def build(task: Task) -> MMDetector:
    return stock_detector("mmdet::retinanet/retinanet_r50_fpn_1x_coco.py", task, ("bbox_head.retina_cls.*",))
