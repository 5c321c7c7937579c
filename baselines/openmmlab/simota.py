"""SimOTA (YOLOX's assigner) for a whole batch at once. It assigns as MMDetection's does, image by image."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

OUTSIDE = 100000.0  # the cost of a cell that is not both in the box and near its centre


@torch.no_grad()
def assign(
    stock: Any, priors: Tensor, boxes: Tensor, scores: Tensor, truths: Tensor, labels: Tensor, images: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Choose the cells that learn each object, with the settings of the library's assigner `stock`.

    The P cells of N images have `priors` [P, 4] (corner and strides), `boxes` [N, P, 4] and `scores` [N, P, C].
    The G objects have `truths` [G, 4], `labels` [G] and `images` [G].
    Returns, for each chosen cell, its index among the N * P, its object, and its IoU with that object.
    """
    count, cells = len(truths), len(priors)
    centres = priors[:, :2] + priors[:, 2:] * 0.5
    middles, reach = (truths[:, None, :2] + truths[:, None, 2:]) / 2, stock.center_radius * priors[:, 2:]
    inside = _between(truths[:, None, :2], centres, truths[:, None, 2:])  # [G, P], like all that follows
    central = _between(middles - reach, centres, middles + reach)
    candidate = _by_image((inside | central).float(), images, len(boxes), "amax", 0)[images] > 0

    ious = stock.iou_calculator(truths[:, None], boxes[images])[:, 0] * candidate
    absent = binary_cross_entropy(scores, torch.zeros_like(scores), reduction="none")
    present = binary_cross_entropy(scores, torch.ones_like(scores), reduction="none")
    class_costs = (absent.sum(dim=2, keepdim=True) - absent + present)[images, :, labels]
    costs = class_costs * stock.cls_weight - (ious + 1e-7).log() * stock.iou_weight + ~(inside & central) * OUTSIDE
    costs.masked_fill_(~candidate, torch.inf)

    wanted = ious.topk(min(stock.candidate_topk, cells)).values.sum(dim=1).long().clamp(min=1)
    chosen = _cheapest(costs, wanted, min(stock.candidate_topk, cells), candidate)

    # A cell that several objects chose goes to the object of its image that it costs least, chosen or not.
    claims = _by_image(chosen.long(), images, len(boxes), "sum", 0)
    cheapest = costs == _by_image(costs, images, len(boxes), "amin", torch.inf)[images]
    claimants = torch.where(claims[images] > 1, cheapest, chosen)
    objects = torch.arange(count, device=images.device)[:, None].where(claimants, count)
    owners = _by_image(objects, images, len(boxes), "amin", count).flatten()
    places = (owners < count).nonzero()[:, 0]
    return places, owners[places], ious[owners[places], places % cells]


def _between(low: Tensor, points: Tensor, high: Tensor) -> Tensor:
    within = (points > low) & (points < high)
    return within[..., 0] & within[..., 1]


def _by_image(values: Tensor, images: Tensor, count: int, how: str, start: float) -> Tensor:
    """[G, P] -> [N, P]: reduce over each image's objects."""
    result = values.new_full((count, values.shape[1]), start)
    return result.scatter_reduce_(0, images[:, None].expand_as(values), values, how)


def _cheapest(costs: Tensor, wanted: Tensor, most: int, candidate: Tensor) -> Tensor:
    """Mark the `wanted` cheapest candidates in each row, which are at most `most`."""
    dearest = costs.topk(most, largest=False).values.gather(1, wanted[:, None] - 1)
    chosen = (costs <= dearest) & candidate
    # Adding OUTSIDE rounds costs to 1/128, so ties happen. Only the library's own call breaks them as it does.
    for row in (chosen.sum(dim=1) > wanted).nonzero()[:, 0].tolist():
        places = candidate[row].nonzero()[:, 0]
        chosen[row] = False
        chosen[row, places[costs[row, places].topk(int(wanted[row]), largest=False).indices]] = True
    return chosen
