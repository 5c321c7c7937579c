"""Darknet's [yolo] layer against hand calculations, and against the same rules written as plain loops."""

import math
from itertools import product

import pytest
import torch

from shipbench.baselines.darknet.candidates import Candidates, Level
from shipbench.baselines.darknet.loss import YoloLoss, ciou_loss, offset_loss
from shipbench.baselines.darknet.stock import TINY_ANCHORS
from shipbench.baselines.detector import Batch

HEIGHT, WIDTH = 64, 96


def candidates(scale=1.0):
    return Candidates([Level(16, scale), Level(32, scale)], torch.tensor(TINY_ANCHORS).float(), HEIGHT, WIDTH)


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def entropy(logit, target):
    return -target * math.log(sigmoid(logit)) - (1 - target) * math.log(1 - sigmoid(logit))


def iou(a, b):
    """Of boxes given as centre and size."""
    shared = 1
    for axis in (0, 1):
        high = min(box[axis] + box[axis + 2] / 2 for box in (a, b))
        shared *= max(0, high - max(box[axis] - box[axis + 2] / 2 for box in (a, b)))
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def ciou(a, b):
    diagonal = sum(max(abs(a[i] - b[i]) + (a[i + 2] + b[i + 2]) / 2, a[i + 2], b[i + 2]) ** 2 for i in (0, 1))
    v = 4 / math.pi**2 * (math.atan(a[2] / a[3]) - math.atan(b[2] / b[3])) ** 2
    return iou(a, b) - math.dist(a[:2], b[:2]) ** 2 / diagonal - v * v / (1 - iou(a, b) + v)


def looped_loss(outputs, truths, scale, iou_thresh, use_ciou):
    """One image's terms, and how many candidates were ignored."""
    terms, ignored, rows = {"box": 0, "obj": 0, "cls": 0}, 0, iter(outputs.tolist())
    for stride, mask in [(16, (0, 1, 2)), (32, (3, 4, 5))]:
        for row, column, anchor in product(range(HEIGHT // stride), range(WIDTH // stride), mask):
            x, y, w, h, objectness, *classes = next(rows)
            aw, ah = TINY_ANCHORS[anchor]
            centre = [(cell + sigmoid(t) * scale - (scale - 1) / 2) * stride for cell, t in [(column, x), (row, y)]]
            box = (*centre, aw * math.exp(w), ah * math.exp(h))
            labels = set()
            for truth, label in truths:
                fits = [iou((0, 0, *truth[2:]), (0, 0, *size)) for size in TINY_ANCHORS]
                here = (truth[0] // stride, truth[1] // stride) == (column, row)
                if not here or (fits[anchor] < max(fits) and fits[anchor] <= iou_thresh):
                    continue
                labels.add(label)
                position = entropy(x, truth[0] / stride - column) + entropy(y, truth[1] / stride - row)
                shape = ((w - math.log(truth[2] / aw)) ** 2 + (h - math.log(truth[3] / ah)) ** 2) / 2
                weight = 2 - truth[2] * truth[3] / HEIGHT / WIDTH
                terms["box"] += 3 * (1 - ciou(box, truth)) if use_ciou else weight * (position + shape)
            if labels:
                terms["obj"] += entropy(objectness, 1)
                terms["cls"] += sum(entropy(logit, label in labels) for label, logit in enumerate(classes))
            elif any(iou(box, truth) > 0.7 for truth, _ in truths):
                ignored += 1
            else:
                terms["obj"] += entropy(objectness, 0)
    return terms, ignored


def batch_of(images):
    boxes = [[[x - w / 2, y - h / 2, x + w / 2, y + h / 2] for (x, y, w, h), _ in truths] for truths in images]
    return Batch(
        torch.zeros(len(images), 3, HEIGHT, WIDTH),
        [torch.tensor(own).view(-1, 4) for own in boxes],
        [torch.tensor([label for _, label in truths], dtype=torch.int64) for truths in images],
    )


@pytest.mark.parametrize(
    ("box_loss", "scale", "iou_thresh"), [(offset_loss, 1.0, 1.0), (ciou_loss, 1.05, 1.0), (ciou_loss, 1.2, 0.213)]
)
def test_the_loss_equals_plain_loops(box_loss, scale, iou_thresh):
    images = [
        [((20, 21, 12, 15), 0), ((22, 23, 10, 13), 2), ((63, 31, 64, 60), 1)],  # the first two share a candidate
        [],
        [((47, 33, 38, 58), 1), ((90, 58, 10, 8), 0), ((31, 15, 24, 28), 2)],
    ]
    outputs = torch.randn(3, 90, 8, generator=torch.Generator().manual_seed(0))
    outputs[..., 2:4] *= 0.1
    outputs[2, :, :2] = 3  # toward the cells' far corners, so that neighbours overlap an object
    looped = [
        looped_loss(own, truths, scale, iou_thresh, box_loss is ciou_loss)
        for own, truths in zip(outputs, images, strict=True)
    ]
    assert sum(ignored for _, ignored in looped) > 0
    found = YoloLoss(box_loss, iou_thresh)(outputs, candidates(scale), batch_of(images))
    assert {name: term.item() for name, term in found.items()} == pytest.approx(
        {name: sum(terms[name] for terms, _ in looped) / 3 for name in found}, rel=1e-5
    )


def test_decoding_by_hand():
    # Place 86: the stride-32 level starts at 72; row 1, column 1, anchor (344, 319). sigmoid(ln 3) = 0.75.
    offsets = torch.tensor([[math.log(3), 0, math.log(0.25), 0]])
    x, y = (1 + 0.75 * 1.2 - 0.1) * 32, 1.5 * 32
    box = candidates(1.2).decode(offsets, torch.tensor([86]))
    assert box[0].tolist() == pytest.approx([x - 43, y - 159.5, x + 43, y + 159.5], abs=1e-4)


def test_an_object_goes_to_its_best_anchor_and_to_those_above_the_threshold():
    # 23 x 27 in cell (2, 1): IoU 0.225, 1 and 0.289 with the first three anchors, and 0.093 with the fourth.
    box = torch.tensor([[30.0, 10, 53, 37]])
    assert candidates().assign(box, 1.0)[1].tolist() == [25]
    assert candidates().assign(box, 0.25)[1].tolist() == [25, 26]
    assert candidates().assign(box, 0.213)[1].tolist() == [24, 25, 26]


@pytest.mark.parametrize("box_loss", [offset_loss, ciou_loss])
@pytest.mark.parametrize("truths", [[], [((20, 21, 12, 15), 0)]])
@pytest.mark.parametrize("logit", [-200.0, 200.0])
def test_wild_outputs_and_empty_batches_keep_the_gradient_finite(box_loss, truths, logit):
    outputs = torch.full((1, 90, 6), logit, requires_grad=True)
    total = sum(YoloLoss(box_loss)(outputs, candidates(), batch_of([truths])).values())
    total.backward()
    assert total.isfinite()
    assert outputs.grad.isfinite().all()
