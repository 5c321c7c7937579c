"""CenterNet (Zhou et al., 2019) on Hourglass-104, from MMDetection's backbone and head."""

from typing import Any

from torch import Tensor

from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.host import on_host
from shipbench.baselines.openmmlab.networks import stock_network
from shipbench.baselines.spec import Task

with workarounds.quiet():
    from mmdet.models import CenterNet
    from mmdet.registry import MODELS


class StackedCenterNet(CenterNet):  # type: ignore[misc]
    """Each of the two hourglasses learns through a head of its own, as in the original; the second one predicts."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self.first_head = MODELS.build(config["bbox_head"])

    def loss(self, images: Tensor, samples: list[Any]) -> dict[str, Tensor]:
        first, second = self.extract_feat(images)
        early, late = self.first_head.loss([first], samples), self.bbox_head.loss([second], samples)
        return {name: (early[name] + late[name]) / 2 for name in late}

    def _forward(self, images: Tensor, _: object = None) -> Any:
        return self.bbox_head(self.extract_feat(images)[1:])


OVERRIDES = {
    "type": StackedCenterNet,
    "backbone": {"_delete_": True, "type": "HourglassNet"},
    "neck": None,
    "bbox_head.in_channels": 256,
    "bbox_head.feat_channels": 256,
}


def build(task: Task) -> MMDetector:
    network = stock_network("mmdet::centernet/centernet_r18_8xb16-crop512-140e_coco.py", task.classes, OVERRIDES)
    for head in (network.first_head, network.bbox_head):
        on_host(head, "get_targets")
    detector = MMDetector(network, new_layers=("*_head.heatmap_head.2.*",))
    detector.min_size = 128  # the hourglass's waist
    return detector
