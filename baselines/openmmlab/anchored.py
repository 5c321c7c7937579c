"""What MMYOLO's YOLOv5 and YOLOv7 share: three anchors a level, and loss weights that depend on the task."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from shipbench.baselines.detector import Batch
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.networks import stock_network
from shipbench.baselines.openmmlab.priors import by_level
from shipbench.baselines.spec import Task


class AnchoredYOLO(MMDetector):
    """The configs weigh the class loss by classes / 80 and the objectness loss by area / 640^2, once, for COCO.

    Both losses are means, so those factors keep the weight of one class and one cell. Here they follow the task.
    """

    def __init__(self, config: str, task: Task, overrides: Mapping[str, Any], new_layers: tuple[str, ...]) -> None:
        if task.anchors:
            overrides = {**overrides, "bbox_head.prior_generator.base_sizes": by_level(task.anchors, (3, 3, 3))}
        super().__init__(stock_network(config, task.classes, overrides), new_layers)
        self.head.loss_cls.loss_weight *= task.classes / 80

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        terms = super().loss(batch)
        return terms | {"loss_obj": terms["loss_obj"] * (batch.images.shape[2:].numel() / 640**2)}
