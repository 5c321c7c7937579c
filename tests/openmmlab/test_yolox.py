import pytest
import torch

from shipbench.baselines.detector import Limits
from shipbench.baselines.openmmlab import simota
from shipbench.baselines.openmmlab.adapter import MMDetector


@pytest.mark.parametrize(("classes", "longest", "spread"), [(1, 4, 0.0), (1, 10, 0.3), (3, 60, 0.5), (5, 90, 1.0)])
def test_batched_simota_assigns_exactly_as_mmdetection_does(row, batch, classes, longest, spread):
    """Small boxes, and predictions with no spread, make costs tie."""
    from mmengine.structures import InstanceData

    head = row("yolox-tiny", classes, device="meta").head
    priors = torch.cat(head.prior_generator.grid_priors([(12, 12), (6, 6), (3, 3)], device="cpu", with_stride=True))
    centred = torch.cat([priors[:, :2] + priors[:, 2:] / 2, priors[:, 2:]], dim=1)
    counts = torch.randint(12, (40,))
    given = batch(counts.tolist(), classes, longest=longest)
    boxes = head._bbox_decode(priors, torch.randn(40, len(priors), 4) * spread + 0.4)
    scores = (torch.randn(40, len(priors), classes) * spread).sigmoid()

    truths, labels, images = torch.cat(given.boxes), torch.cat(given.labels), torch.repeat_interleave(counts)
    places, owners, ious = simota.assign(head.assigner, priors, boxes, scores, truths, labels, images)

    stock = [
        head.assigner.assign(
            InstanceData(bboxes=boxes[i], scores=scores[i], priors=centred),
            InstanceData(bboxes=given.boxes[i], labels=given.labels[i]),
        )
        for i in range(40)
    ]
    numbers = torch.cat([result.gt_inds for result in stock])  # from 1 in each image, and 0 for none
    assert torch.equal(places, numbers.nonzero()[:, 0])
    assert torch.equal(owners - (counts.cumsum(0) - counts)[images[owners]], numbers[places] - 1)
    assert torch.equal(ious, torch.cat([result.max_overlaps for result in stock])[places])


@pytest.mark.parametrize(("counts", "progress"), [([3, 0, 1], 0.0), ([2, 5], 0.96), ([0, 0], 0.96)])
def test_the_loss_and_its_gradient_are_those_of_the_librarys_head(row, batch, counts, progress):
    detector, given = row("yolox-tiny", classes=3), batch(counts, progress=progress)
    ours, theirs = detector.loss(given), MMDetector.loss(detector, given)
    assert ("loss_l1" in ours) == (progress > 0.95)
    torch.testing.assert_close(ours, theirs)
    weights = list(detector.head.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(sum(terms.values()), weights) for terms in (ours, theirs)))


def test_a_diverged_network_gives_a_loss_that_is_not_finite(row, batch):
    given = batch([2, 1])
    given.images[0, 0, 0, 0] = torch.nan
    assert not sum(row("yolox-tiny", classes=3).loss(given).values()).isfinite()


def test_confidence_is_the_score_of_predict_and_depends_on_every_heat_layer(row, lively):
    images = torch.rand(1, 3, 64, 96)
    detector, maps = lively(row("yolox-tiny", classes=3), images), []
    for layer in detector.heat_layers():
        layer.register_forward_hook(lambda module, inputs, output: maps.append(output))
    confidence = detector.confidence(images)
    assert [bool(grad.any()) for grad in torch.autograd.grad(confidence.sum(), maps)] == [True] * 3
    (found,) = detector.predict(images, Limits(score=0, nms_iou=1.0, detections=1000))
    torch.testing.assert_close(found.scores, confidence[0].sort(descending=True).values, rtol=1e-4, atol=0)
