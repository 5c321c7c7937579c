"""The loss of Darknet's [yolo] layer, summed over each image and averaged over the batch."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torchvision.ops import box_iou, complete_box_iou_loss

from shipbench.baselines.darknet.candidates import Candidates
from shipbench.baselines.detector import Batch

# The raw offsets [P, 4], true boxes [P, 4] and places [P] of the assigned candidates -> their summed loss.
BoxLoss = Callable[[Tensor, Tensor, Tensor, Candidates], Tensor]
CIOU_WEIGHT = 3


def offset_loss(offsets: Tensor, boxes: Tensor, places: Tensor, candidates: Candidates) -> Tensor:
    """YOLOv3: the loss whose gradient is output minus target, weighted by 2 - the box's share of the image."""
    cells, anchors, strides, _ = candidates.table[places].split([2, 2, 1, 1], dim=1)
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    position = cross_entropy(offsets[:, :2], centres / strides - cells, reduction="none")
    shape = (offsets[:, 2:] - (sizes / anchors).log()).square() / 2
    weights = 2 - sizes.prod(dim=1, keepdim=True) / candidates.area
    return torch.sum(weights * (position + shape))


def ciou_loss(offsets: Tensor, boxes: Tensor, places: Tensor, candidates: Candidates) -> Tensor:
    """YOLOv4: 1 - CIoU, weighted.

    Darknet multiplies the cfg's iou_normalizer of 0.07 by a derivative in shares of the image, and applies that to the
    logits without the chain rule. For an object of 20 px, that is 1.5 times the true gradient of its size and 7 times
    that of its place.
    """
    loss: Tensor = complete_box_iou_loss(candidates.decode(offsets, places), boxes, reduction="sum")
    return CIOU_WEIGHT * loss


@dataclass(frozen=True)
class YoloLoss:
    """The fields are named as in the cfg."""

    box_loss: BoxLoss
    iou_thresh: float = 1.0  # an anchor this like an object learns it too, beside the best one
    ignore_thresh: float = 0.7  # an unassigned box this near an object is not taught to be background

    def __call__(self, outputs: Tensor, candidates: Candidates, batch: Batch) -> dict[str, Tensor]:
        """`outputs` is [N, K, 5 + classes], raw."""
        count, per_image, width = outputs.shape
        boxes, labels = torch.cat(batch.boxes), torch.cat(batch.labels)
        images = torch.cat([torch.full_like(own, image) for image, own in enumerate(batch.labels)])
        objects, places = candidates.assign(boxes, self.iou_thresh)
        rows = images[objects] * per_image + places
        flat = outputs.reshape(-1, width)

        # Objects that share a candidate each pull at its box, and it learns all of their classes.
        positives, which = rows.unique(return_inverse=True)
        classes = flat.new_zeros(len(positives), width - 5)
        classes[which, labels[objects]] = 1
        chosen = flat[positives]

        is_object = flat.new_zeros(len(flat)).index_fill_(0, positives, 1)
        counted = self._far_from_objects(outputs, candidates, batch).flatten().index_fill_(0, positives, 1)
        return {
            "box": self.box_loss(chosen[which, :4], boxes[objects], places, candidates) / count,
            "obj": cross_entropy(flat[:, 4], is_object, counted, reduction="sum") / count,
            "cls": cross_entropy(chosen[:, 5:], classes, reduction="sum") / count,
        }

    def _far_from_objects(self, outputs: Tensor, candidates: Candidates, batch: Batch) -> Tensor:
        """[N, K] of 0 or 1. One image at a time, so that a crowded one does not multiply the whole batch's memory."""
        predicted = candidates.decode(outputs.detach()[..., :4], slice(None))
        far = outputs.new_ones(outputs.shape[:2])
        for image, boxes in enumerate(batch.boxes):
            if len(boxes):
                far[image] = box_iou(boxes, predicted[image]).amax(dim=0) <= self.ignore_thresh
        return far


# yolov4-tiny.cfg sets no iou_thresh. With one anchor an object, its two coarse maps get too few positives.
YOLOV4_LOSS = YoloLoss(ciou_loss, iou_thresh=0.213)
