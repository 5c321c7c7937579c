"""A study's limits in place of each config's own score floor, NMS and number of detections."""

import sys
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from shipbench.baselines.detector import Boxes, Limits
from shipbench.baselines.suppression import suppress


def limited(stock: Any, limits: Limits, most: int) -> Any:
    """A copy of a head's `test_cfg` under `limits`. `most` is how many boxes a head with no NMS can give."""
    settings = stock.copy()
    if "nms" in stock:
        settings.update(score_thr=limits.score, conf_thr=limits.score, max_per_img=limits.detections)
        # No cap before NMS: YOLOv3 applies its cap by class score alone, which with one class drops boxes at random.
        settings.nms_pre = sys.maxsize
        settings.nms = {"type": _shared_nms, "limits": limits, "split_thr": sys.maxsize}
    else:
        for key in {"topk", "max_per_img"}.intersection(stock):
            settings[key] = max(stock[key], min(most, limits.detections))
    return settings


def final_boxes(found: Any, limits: Limits, suppressed: bool, classes: int) -> Boxes:
    """One image's results under `limits`. Some heads lower scores after their floor, and some have no floor or NMS."""
    boxes, scores, labels = found.bboxes, found.scores, found.labels.long()
    by_class = (labels[:, None] == torch.arange(classes, device=labels.device)) * scores[:, None]
    return suppress(by_class, boxes.__getitem__, limits, nms=not suppressed)


def _shared_nms(boxes: Tensor, scores: Tensor, limits: Limits) -> tuple[Tensor, Tensor]:
    """The NMS of every other row, as mmcv calls and returns one. It has already moved the classes apart."""
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        order = scores.argsort(descending=True).flip(0)  # ONNX's sort is stable, but cannot be asked to be
    else:
        order = scores.argsort(stable=True, descending=True).flip(0)
    ranks = torch.ones_like(scores).cumsum(0) - 1  # as scores, they say which were kept
    kept = order[suppress(ranks[:, None], boxes[order].__getitem__, replace(limits, score=-1)).scores.long()]
    return torch.cat([boxes[kept], scores[kept, None]], dim=1), kept
