"""RTMDet (Lyu et al., 2022), from MMDetection."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.spec import Task


def tiny(task: Task) -> MMDetector:
    return stock_detector("mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py", task, ("bbox_head.rtm_cls.*",))
