"""Class-wise non-maximum suppression under a study's limits, with no time limit and no cap on candidates."""

from collections.abc import Callable

import torch
import torchvision
from torch import Tensor
from torchvision.ops import batched_nms

from shipbench.baselines.detector import Boxes, Limits


def suppress(scores: Tensor, decode: Callable[[Tensor], Tensor], limits: Limits, *, nms: bool = True) -> Boxes:
    """One image's final boxes, from the scores [K, classes] of its K candidates.

    `decode` maps candidate indices [M] to boxes [M, 4]. Greedy NMS never lets a weaker box change a stronger one's
    fate, so it stops at the shortest run of best candidates that fills the limit, and only those are decoded.
    """
    places, labels = (scores > limits.score).nonzero(as_tuple=True)
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return _in_one_pass(scores[places, labels], places, labels, decode, limits, nms)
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


def _in_one_pass(
    scores: Tensor, places: Tensor, labels: Tensor, decode: Callable[[Tensor], Tensor], limits: Limits, nms: bool
) -> Boxes:
    """The same boxes with no loop, for an exported graph. ONNX's sort is stable."""
    ranked, order = scores.sort(descending=True)
    boxes, labels, kept = decode(places[order]), labels[order], torch.ones_like(order).cumsum(0) - 1
    if nms:
        apart = labels[:, None] * (2 * torch.cat([boxes.flatten().abs(), boxes.new_ones(1)]).max())
        kept = torchvision.ops.nms(boxes + apart, -kept.float(), limits.nms_iou)
    kept = kept[: limits.detections]
    return Boxes(boxes[kept], ranked[kept], labels[kept])
