"""Faster R-CNN (Ren et al., 2015) from MMDetection: on ResNet-50's C4 stage, or on its FPN (Lin et al., 2017)."""

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.openmmlab.configs import IMAGENET_INPUT
from shipbench.baselines.spec import Task

NEW_LAYERS = ("roi_head.bbox_head.fc_*",)
OVERRIDES = {
    "data_preprocessor": IMAGENET_INPUT,
    "backbone.style": "pytorch",
    "roi_head.shared_head.style": "pytorch",
    # The original RPN has 512 channels and nine anchors. These are the smallest three of MMDetection's five scales.
    "rpn_head.feat_channels": 512,
    "rpn_head.anchor_generator.scales": [2, 4, 8],
    # As in the original, an object's best anchor learns it at any IoU. At a stride of 16, a small one reaches no 0.3.
    "train_cfg.rpn.assigner.min_pos_iou": 1e-3,
}


def build(task: Task, sampled_proposals: int = 128, test_proposals: int = 300) -> MMDetector:
    """The options count the regions of an image that pass through ResNet's last stage, in training and in testing."""
    for name, count in {"sampled_proposals": sampled_proposals, "test_proposals": test_proposals}.items():
        if type(count) is not int or count < 4:  # a quarter of the sampled regions are objects
            raise ModelError(f"faster-rcnn: {name} is {count!r}. Give a whole number, 4 or more.")
    counts = {"train_cfg.rcnn.sampler.num": sampled_proposals, "test_cfg.rpn.max_per_img": test_proposals}
    config = "mmdet::faster_rcnn/faster-rcnn_r50-caffe_c4-1x_coco.py"
    return stock_detector(config, task, NEW_LAYERS, OVERRIDES | counts)


def fpn(task: Task) -> MMDetector:
    return stock_detector("mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py", task, NEW_LAYERS)
