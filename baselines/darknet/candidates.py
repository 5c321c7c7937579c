"""The candidate boxes of Darknet's [yolo] layers: where each sits, how it is decoded, and which object it learns."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from shipbench.baselines.darknet.layers import ANCHORS_PER_CELL

_LOG_SIZE_LIMIT = 8.0  # keeps exp() finite, and a box's sides apart, in fp32


@dataclass(frozen=True)
class Level:
    """One [yolo] layer."""

    stride: int
    scale_xy: float = 1.0  # stretches the sigmoid, so that a centre can reach its cell's edge (YOLOv4, section 4.3)


class Candidates:
    """The K candidates for inputs of one size: level by level from the finest, then by row, column and anchor."""

    def __init__(self, levels: Sequence[Level], anchors: Tensor, height: int, width: int) -> None:
        """`anchors` is [levels * 3, 2], in pixels."""
        self.anchors, self.area = anchors, height * width
        tables, slots, start = [], [], 0
        for level, sizes in zip(levels, anchors.split(ANCHORS_PER_CELL), strict=True):
            rows, columns = height // level.stride, width // level.stride
            across, down = (torch.arange(side, device=anchors.device).to(anchors.dtype) for side in (columns, rows))
            fields = across[:, None], down[:, None, None], *sizes.T, level.stride, level.scale_xy
            blank = anchors.new_zeros(rows, columns, ANCHORS_PER_CELL)
            tables.append(torch.stack([blank + field for field in fields], dim=3).flatten(0, 2))
            slots += [(start + slot, level.stride, columns, rows) for slot in range(ANCHORS_PER_CELL)]
            start += len(tables[-1])
        self.table = torch.cat(tables)  # [K, 6]: column, row, anchor width and height, stride, scale_xy
        self.slots = torch.tensor(slots, device=anchors.device)  # for each anchor: first place, stride, columns, rows

    def decode(self, offsets: Tensor, places: Tensor | slice) -> Tensor:
        """The raw x, y, w, h [..., M, 4] of the candidates at `places` -> left, top, right, bottom."""
        cells, anchors, strides, scales = self.table[places].split([2, 2, 1, 1], dim=1)
        centres = (cells + 0.5 + scales * (offsets[..., :2].sigmoid() - 0.5)) * strides
        halves = anchors / 2 * offsets[..., 2:].clamp(-_LOG_SIZE_LIMIT, _LOG_SIZE_LIMIT).exp()
        return torch.cat([centres - halves, centres + halves], dim=-1)

    def assign(self, boxes: Tensor, also_above: float) -> tuple[Tensor, Tensor]:
        """[T, 4] -> P pairs, as indices into `boxes` and places.

        An object is learnt in the cell of its centre: by the anchor nearest to it in shape, and by every other whose
        IoU with it exceeds `also_above`.
        """
        sizes = (boxes[:, 2:] - boxes[:, :2])[:, None]
        shared = torch.minimum(sizes, self.anchors).prod(dim=2)
        iou = shared / (sizes.prod(dim=2) + self.anchors.prod(dim=1) - shared)
        objects, anchors = ((iou == iou.amax(dim=1, keepdim=True)) | (iou > also_above)).nonzero(as_tuple=True)
        starts, strides, grids = self.slots[anchors].split([1, 1, 2], dim=1)
        centres = (boxes[objects, :2] + boxes[objects, 2:]) / 2
        columns, rows = (centres / strides).long().clamp(min=0).minimum(grids - 1).unbind(dim=1)
        return objects, starts[:, 0] + (rows * grids[:, 0] + columns) * ANCHORS_PER_CELL
