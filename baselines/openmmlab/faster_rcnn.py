"""Faster R-CNN (Ren et al., 2015) on ResNet-50 C4, from MMDetection."""

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.host import on_host
from shipbench.baselines.openmmlab.networks import IMAGENET_INPUT, stock_network
from shipbench.baselines.openmmlab.priors import resize_anchors
from shipbench.baselines.spec import Task

OVERRIDES = {
    "data_preprocessor": IMAGENET_INPUT,
    "backbone.style": "pytorch",
    "roi_head.shared_head.style": "pytorch",
    # The original RPN has 512 channels and nine anchors. These are the smallest three of MMDetection's five scales.
    "rpn_head.feat_channels": 512,
    "rpn_head.anchor_generator.scales": [2, 4, 8],
}


def build(task: Task, sampled_proposals: int = 512, test_proposals: int = 1000) -> MMDetector:
    """The options count the regions of an image that pass through ResNet's last stage, in training and in testing."""
    for name, count in {"sampled_proposals": sampled_proposals, "test_proposals": test_proposals}.items():
        if type(count) is not int or count < 4:  # a quarter of the sampled regions are objects
            raise ModelError(f"faster-rcnn: {name} is {count!r}. Give a whole number, 4 or more.")
    counts = {"train_cfg.rcnn.sampler.num": sampled_proposals, "test_cfg.rpn.max_per_img": test_proposals}
    network = stock_network("mmdet::faster_rcnn/faster-rcnn_r50-caffe_c4-1x_coco.py", task.classes, OVERRIDES | counts)
    if task.anchors:
        resize_anchors(network.rpn_head.prior_generator, task.anchors, levels=1)
    on_host(network.rpn_head.assigner, "assign")
    return MMDetector(network, new_layers=("roi_head.bbox_head.fc_*",))
