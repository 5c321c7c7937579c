"""CenterNet (Zhou et al., 2019) on Hourglass-104, from MMDetection's backbone and head."""

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.openmmlab.portable import StackedCenterNet
from shipbench.baselines.spec import Task

OVERRIDES = {
    "type": StackedCenterNet,
    "backbone": {"_delete_": True, "type": "HourglassNet"},
    "neck": None,
    "bbox_head.in_channels": 256,
    "bbox_head.feat_channels": 256,
}


def build(task: Task) -> MMDetector:
    config = "mmdet::centernet/centernet_r18_8xb16-crop512-140e_coco.py"
    detector = stock_detector(config, task, ("*_head.heatmap_head.2.*",), OVERRIDES)
    detector.min_size = 128  # the hourglass's waist
    return detector
