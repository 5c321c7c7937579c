"""The parts that our configs add to MMDetection. An export takes this file along, so it imports nothing of ours."""

from typing import Any

import torch
from mmdet.models import CenterNet, SSDHead
from mmdet.registry import MODELS, TASK_UTILS
from torch import Tensor


def resized_anchors(generator: dict[str, Any], sizes: list[list[tuple[float, float]]]) -> Any:
    """An anchor generator whose finest levels have these widths and heights, about the same centres."""
    built = TASK_UTILS.build(generator)
    for level, own in enumerate(sizes):
        centres, halves = built.base_anchors[level].view(-1, 2, 2).mean(dim=1), torch.tensor(own) / 2
        built.base_anchors[level] = torch.cat([centres - halves, centres + halves], dim=1)
    return built


class PredictingSSDHead(SSDHead):  # type: ignore[misc]
    loss_cls = None  # SSDHead's `predict` reads this attribute, which it never sets


class StackedCenterNet(CenterNet):  # type: ignore[misc]
    """Each of the two hourglasses learns through a head of its own, as in the original; the second one predicts."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self.first_head = MODELS.build(config["bbox_head"])

    def extract_feat(self, images: Tensor) -> Any:
        return self.backbone(images)[0 if self.training else 1 :]

    def loss(self, images: Tensor, samples: list[Any]) -> dict[str, Tensor]:
        first, second = self.extract_feat(images)
        early, late = self.first_head.loss([first], samples), self.bbox_head.loss([second], samples)
        return {name: (early[name] + late[name]) / 2 for name in late}
