"""YOLOX (Ge et al., 2021), from MMDetection."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.detector import Batch, Boxes, Limits
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.networks import build_network, read_config
from shipbench.baselines.spec import Task

L1_FROM = 285 / 300  # the stock schedule adds the L1 loss for its last 15 epochs


class YOLOX(MMDetector):
    new_layers: tuple[str, ...] = ("bbox_head.multi_level_conv_cls.*",)

    def maps(self, images: Tensor) -> Any:
        return self.run(self.network._forward, self.normalise(images))

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        from mmengine.structures import InstanceData

        head = self.network.bbox_head
        head.use_l1 = batch.progress >= L1_FROM
        truths = [InstanceData(bboxes=b, labels=c) for b, c in zip(batch.boxes, batch.labels, strict=True)]
        return dict(head.loss_by_feat(*self.maps(batch.images), truths, [{}] * len(truths)))

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        from mmengine import ConfigDict

        cfg = ConfigDict(score_thr=limits.score, nms={"type": "nms", "iou_threshold": limits.nms_iou})
        found = self.network.bbox_head.predict_by_feat(*self.maps(images), [{}] * len(images), cfg)
        return [Boxes(*(t[: limits.detections] for t in (f.bboxes, f.scores, f.labels))) for f in found]

    def heat_layers(self) -> Sequence[nn.Module]:
        return tuple(self.network.neck.out_convs)

    def confidence(self, images: Tensor) -> Tensor:
        classes, _, objects = self.maps(images)
        return torch.cat(
            [(c.amax(1).sigmoid() * o[:, 0].sigmoid()).flatten(1) for c, o in zip(classes, objects, strict=True)], 1
        )


def tiny(task: Task) -> YOLOX:
    return YOLOX(build_network(read_config("mmdet::yolox/yolox_tiny_8xb8-300e_coco.py", task.classes)))


def extra_large(task: Task) -> YOLOX:
    return YOLOX(build_network(read_config("mmdet::yolox/yolox_x_8xb8-300e_coco.py", task.classes)))
