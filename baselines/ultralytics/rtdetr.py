"""The library's RT-DETR (Zhao et al., 2024) as a Detector."""

from typing import Any

import torch
from torch import Tensor

from shipbench.baselines.detector import Batch, Boxes, Limits
from shipbench.baselines.queries import as_shares, query_boxes
from shipbench.baselines.ultralytics.base import LayerList


class RTDETR(LayerList):
    """Its decoder refines boxes layer by layer, so it stays in fp32."""

    min_size = 64

    def __init__(self, network: Any) -> None:
        super().__init__(network)
        network.nc = self.head.nc
        self.new_layers = tuple(f"model.{self.head.i}.{name}.*" for name in ("*score_head", "denoising_class_embed"))

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        truth = {
            "img": batch.images,
            "cls": torch.cat(batch.labels),
            "bboxes": as_shares(torch.cat(batch.boxes), batch.images),
            "batch_idx": torch.cat([torch.full_like(labels, image) for image, labels in enumerate(batch.labels)]),
            "gt_groups": [len(labels) for labels in batch.labels],
        }
        total, _ = self.network.loss(truth, self.head(self.run(self.levels, batch.images), truth))
        return {"detection": total}

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        shares, logits = self.run(self._queries, images)
        return query_boxes(logits.sigmoid(), shares, images, limits)

    def _queries(self, images: Tensor) -> tuple[Tensor, Tensor]:
        levels = [level.float() for level in self.levels(images)]
        with torch.autocast(images.device.type, enabled=False):
            _, (shares, logits, *_) = self.head(levels)
        return shares[-1], logits[-1]
