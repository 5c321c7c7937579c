"""YOLOX (Ge et al., 2021), from MMDetection."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.networks import stock_network
from shipbench.baselines.spec import Task


class YOLOX(MMDetector):
    """Its confidence in a box is the objectness times the best class score."""

    def __init__(self, config: str, task: Task) -> None:
        super().__init__(stock_network(config, task.classes), new_layers=("bbox_head.multi_level_conv_cls.*",))

    def maps(self, images: Tensor) -> Any:
        """Class logits, box offsets and objectness logits, each a list of [N, C, H, W] by level."""
        return self.run(self.network._forward, self.normalise(images))

    def heat_layers(self) -> Sequence[nn.Module]:
        return tuple(self.network.neck.out_convs)

    def confidence(self, images: Tensor) -> Tensor:
        classes, _, objects = self.maps(images)
        levels = [c.amax(1).sigmoid() * o[:, 0].sigmoid() for c, o in zip(classes, objects, strict=True)]
        return torch.cat([level.flatten(1) for level in levels], dim=1)


def tiny(task: Task) -> YOLOX:
    return YOLOX("mmdet::yolox/yolox_tiny_8xb8-300e_coco.py", task)


def extra_large(task: Task) -> YOLOX:
    return YOLOX("mmdet::yolox/yolox_x_8xb8-300e_coco.py", task)
