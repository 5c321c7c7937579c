import math
import pkgutil

import pytest
import torch
from torch import nn
from torch.nn.functional import max_pool2d

from shipbench.baselines.darknet import yolov3_tiny, yolov4, yolov4_tiny
from shipbench.baselines.darknet.catalog import MODELS
from shipbench.baselines.detector import Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Task

PUBLISHED = {  # millions of parameters for one class, and the bytes of the publisher's COCO .weights file
    "yolov3-tiny": (8.67, 35_434_956),
    "yolov4-tiny": (5.87, 24_251_276),
    "yolov4": (63.94, 257_717_640),
}


@pytest.mark.parametrize("spec", MODELS, ids=lambda spec: spec.name)
def test_sizes_are_the_published_ones(spec):
    with torch.device("meta"):
        one, coco = (pkgutil.resolve_name(spec.factory)(Task(classes)).network for classes in (1, 80))
    numbers = sum(t.numel() for key, t in coco.state_dict().items() if not key.endswith(("tracked", "anchor_sizes")))
    assert (round(sum(p.numel() for p in one.parameters()) / 1e6, 2), 20 + 4 * numbers) == PUBLISHED[spec.name]
    assert len(one.anchor_sizes) == spec.anchors == len(spec.stock_anchors)


@pytest.mark.parametrize("model", [yolov3_tiny, yolov4_tiny])
def test_fusing_keeps_the_scores(model):
    torch.manual_seed(0)
    detector, images = model.build(Task(2)), torch.rand(2, 3, 64, 96)
    with torch.no_grad():
        for _ in range(3):
            detector.confidence(images)  # moves BatchNorm's statistics off their initial values
        before = detector.eval().confidence(images)
        detector.fuse()
        torch.testing.assert_close(detector.confidence(images), before, rtol=1e-4, atol=0)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in detector.modules())


def test_a_head_with_known_outputs_predicts_the_given_anchor_in_every_cell():
    anchors = ((4, 6), (8, 12), (14, 10), (20, 20), (30, 30), (40, 40))
    detector = yolov4_tiny.build(Task(2, anchors=anchors)).eval()
    output = detector.network.head16.output
    with torch.no_grad():
        output.weight.zero_()
        output.bias.view(3, 7)[1] = torch.tensor([0, 0, 0, 0, math.log(9), -9, math.log(4)])
        (found,) = detector.predict(torch.rand(1, 3, 32, 64), Limits(score=0.5))
    assert found.boxes.tolist() == [[x - 4, y - 6, x + 4, y + 6] for y in (8, 24) for x in (8, 24, 40, 56)]
    assert found.scores.tolist() == pytest.approx([0.9 * 0.8] * 8)
    assert found.labels.tolist() == [1] * 8


def test_chained_pools_equal_the_cfgs_pyramid():
    features = torch.randn(1, 2, 15, 17)
    expected = torch.cat([max_pool2d(features, size, 1, size // 2) for size in (13, 9, 5, 1)], dim=1)
    assert torch.equal(yolov4.SpatialPyramidPooling()(features), expected)


@pytest.mark.parametrize("anchors", [[[8, 8]] * 9, [8] * 12, [[8, 0]] * 6, "10,14, 23,27", [[8, 8], [9]]])
def test_anchors_that_do_not_fit_are_refused(anchors):
    with pytest.raises(ModelError, match="takes 6 anchors"):
        yolov4_tiny.build(Task(1), anchors=anchors)


@pytest.mark.parametrize("model", [yolov3_tiny, yolov4_tiny])
def test_a_tiny_models_stock_anchors_follow_the_masks_of_its_published_weights(model):
    listed = [[10, 14], [23, 27], [37, 58], [81, 82], [135, 169], [344, 319]]
    assert model.build(Task(1)).network.anchor_sizes.tolist() == [listed[index] for index in (1, 2, 3, 3, 4, 5)]
