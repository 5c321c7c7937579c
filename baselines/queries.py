"""The boxes of DETR and its heirs: centre and size, as shares of the input's sides."""

import torch
from torch import Tensor
from torchvision.ops import box_convert

from shipbench.baselines.detector import Boxes, Limits
from shipbench.baselines.suppression import suppress


def as_shares(boxes: Tensor, images: Tensor) -> Tensor:
    """Corners [M, 4] in the pixels of `images`, as a query's targets."""
    shares: Tensor = box_convert(boxes, "xyxy", "cxcywh") / _sides(images)
    return shares


def query_boxes(scores: Tensor, shares: Tensor, images: Tensor, limits: Limits) -> list[Boxes]:
    """Each image's final boxes, from its queries' `scores` [N, Q, classes] and `shares` [N, Q, 4]."""
    corners = box_convert(shares * _sides(images), "cxcywh", "xyxy")
    return [suppress(own, boxes.__getitem__, limits) for own, boxes in zip(scores, corners, strict=True)]


def _sides(images: Tensor) -> Tensor:
    """Width, height, width, height. An ONNX trace keeps them variable in this form."""
    one = images.new_ones(())
    return torch.stack([one * images.shape[3], one * images.shape[2]]).repeat(2)
