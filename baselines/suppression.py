"""Class-wise non-maximum suppression under a study's limits, with no time limit and no cap on candidates."""

from collections.abc import Callable

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from shipbench.baselines.detector import Boxes, Limits


def suppress(scores: Tensor, decode: Callable[[Tensor], Tensor], limits: Limits, *, nms: bool = True) -> Boxes:
    """One image's final boxes, from the scores [K, classes] of its K candidates.

    `decode` maps candidate indices [M] to boxes [M, 4]. Greedy NMS never lets a weaker box change a stronger one's
    fate, so it stops at the shortest run of best candidates that fills the limit, and only those are decoded.
    """
    places, labels = (scores > limits.score).nonzero(as_tuple=True)
    ranked, order = scores[places, labels].sort(descending=True, stable=True)
    count = 4 * limits.detections if nms else limits.detections
    while True:
        best = order[:count]
        boxes = decode(places[best])
        kept = torch.arange(len(best), device=best.device)
        if nms:
            # Ranks stand in for scores, so that ties fall the same way in every pass and on every device.
            kept = batched_nms(boxes, -kept.float(), labels[best], limits.nms_iou)[: limits.detections]
        if len(kept) == limits.detections or count >= len(order):
            return Boxes(boxes[kept], ranked[kept], labels[best[kept]])
        count *= 4
