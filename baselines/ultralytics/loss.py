"""The library's detection loss, from its own assigner and terms, with gradients only for the cells that learn a box.

Its `v8DetectionLoss` decodes every cell's box with gradients, though nearly all of those are zero.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from shipbench.baselines.detector import Batch
from shipbench.baselines.ultralytics.workarounds import dist2bbox


class Cells(NamedTuple):
    """The K cells of all levels."""

    points: Tensor  # [K, 2]: centres, in strides
    strides: Tensor  # [K, 1]


def decode(distances: Tensor, points: Tensor) -> Tensor:
    """[..., 4 * bins] -> boxes [..., 4] in strides. A side is its distribution's mean (DFL), or is given outright."""
    if (bins := distances.shape[-1] // 4) > 1:
        values = torch.arange(bins, dtype=distances.dtype, device=distances.device)
        distances = distances.unflatten(-1, (4, bins)).softmax(dim=-1) @ values
    boxes: Tensor = dist2bbox(distances, points, xywh=False)
    return boxes


def branch_loss(stock: Any, distances: Tensor, logits: Tensor, cells: Cells, batch: Batch) -> Tensor:
    """The three terms of `stock`, for one image, from `distances` [N, K, 4 * bins] and `logits` [N, K, classes]."""
    truths, labels = (pad_sequence(values, batch_first=True) for values in (batch.boxes, batch.labels))
    with torch.no_grad():
        boxes = _near_objects(distances, cells, truths, stock.assigner.stride_val)
        real = truths.sum(dim=2, keepdim=True).gt_(0)
        _, targets, qualities, assigned, _ = stock.assigner(
            logits.sigmoid(), boxes, cells.points * cells.strides, labels[..., None].float(), truths, real
        )
    total = qualities.sum().clamp(min=1)
    images, places = assigned.nonzero(as_tuple=True)
    chosen, points, strides = distances[images, places][None], cells.points[places], cells.strides[places]
    box, distribution = stock.bbox_loss(
        chosen,
        decode(chosen, points),
        points,
        targets[images, places][None] / strides,
        qualities[images, places][None],
        total,
        torch.ones_like(places, dtype=torch.bool)[None],
        batch.images.shape[2:],
        strides,
    )
    classes = stock.bce(logits, qualities).sum() / total
    return torch.stack([box * stock.hyp.box, classes * stock.hyp.cls, distribution * stock.hyp.dfl])


def _near_objects(distances: Tensor, cells: Cells, truths: Tensor, least: int) -> Tensor:
    """Boxes [N, K, 4] in pixels. The assigner reads only the cells inside an object, grown to `least` if smaller."""
    if distances.is_cuda:  # where choosing would cost more than decoding all
        return decode(distances, cells.points) * cells.strides
    middles, reach = (truths[..., :2] + truths[..., 2:]) / 2, (truths[..., 2:] - truths[..., :2]).clamp(min=least) / 2
    centres = cells.points * cells.strides
    across, down = (
        (centres[:, axis] - middles[..., axis, None]).abs() <= reach[..., axis, None] + 1 for axis in (0, 1)
    )
    images, places = (across & down).any(dim=1).nonzero(as_tuple=True)
    boxes = distances.new_zeros(*distances.shape[:2], 4)
    boxes[images, places] = decode(distances[images, places], cells.points[places]) * cells.strides[places]
    return boxes
