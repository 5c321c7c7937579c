import pytest
import torch
from torchvision.ops import nms

from shipbench.baselines.detector import Limits
from shipbench.baselines.suppression import suppress


@pytest.mark.parametrize("limits", [Limits(), Limits(0.9, 0.3, 5), Limits(0.2, 0.1, 20), Limits(0.5, 0.7, 5000)])
@pytest.mark.parametrize("spread", [15, 300])
def test_stopping_early_equals_full_nms_of_each_class(limits, spread):
    torch.manual_seed(0)
    corners = torch.rand(600, 2) * spread
    boxes = torch.cat([corners, corners + 20 + torch.rand(600, 2) * 20], dim=1)
    scores = torch.rand(600, 3)
    expected = sorted(
        (
            (scores[place, label].item(), label, boxes[place].tolist())
            for label in range(3)
            for place in nms(boxes, scores[:, label], limits.nms_iou)
            if scores[place, label] > limits.score
        ),
        reverse=True,
    )[: limits.detections]
    found = suppress(scores, boxes.__getitem__, limits)
    assert list(zip(found.scores.tolist(), found.labels.tolist(), found.boxes.tolist(), strict=True)) == expected


def test_nothing_above_the_floor_gives_no_boxes():
    found = suppress(torch.zeros(5, 2), torch.ones(5, 4).__getitem__, Limits())
    assert (found.boxes.shape, found.scores.shape, found.labels.dtype) == ((0, 4), (0,), torch.int64)
