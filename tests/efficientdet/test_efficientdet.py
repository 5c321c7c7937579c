"""The adapter against effdet's own training and prediction benches, at a size that those can take."""

import copy

import pytest
import torch
from torch import nn

from shipbench.baselines.detector import Batch, Limits
from shipbench.baselines.efficientdet.adapter import build
from shipbench.baselines.efficientdet.workarounds import anchor_boxes
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Task

BOXES = [torch.tensor([[10.0, 20, 60, 50], [130, 8, 240, 120]]), torch.zeros(0, 4)]
LABELS = [torch.tensor([2, 0]), torch.zeros(0, dtype=torch.int64)]


@pytest.fixture(scope="module")
def pair():
    """Our detector and effdet's own network, with the same weights; images; and those images normalised."""
    import effdet

    torch.manual_seed(0)
    detector, images = build(Task(3)), torch.rand(2, 3, 128, 256)
    for name, parameter in detector.named_parameters():
        if name.endswith("edge_weights"):
            nn.init.uniform_(parameter, 0.2, 2)
    for layer in detector.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        detector.confidence(torch.cat([images, torch.rand_like(images)]))
    config = effdet.get_efficientdet_config("efficientdet_d0")
    config.update(num_classes=3, image_size=(128, 256))
    stock = effdet.EfficientDet(config, pretrained_backbone=False)
    stock.load_state_dict(detector.network.state_dict())
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return detector.eval(), stock.eval(), images, (images - mean) / std


def test_it_has_the_papers_size():
    with torch.device("meta"):
        detector = build(Task(1))
    assert sum(parameter.numel() for parameter in detector.parameters()) == pytest.approx(3.84e6, rel=0.01)


@torch.no_grad()
def test_the_loss_is_effdets(pair):
    import effdet

    detector, stock, images, normalised = pair
    targets = {"bbox": [boxes[:, [1, 0, 3, 2]] for boxes in BOXES], "cls": [labels + 1 for labels in LABELS]}
    bench = effdet.DetBenchTrain(stock)
    expected = bench(normalised, targets)
    found = detector.loss(Batch(images, BOXES, LABELS))
    assert found["cls"].item() == pytest.approx(expected["class_loss"].item(), rel=1e-3)
    assert sum(found.values()).item() == pytest.approx(expected["loss"].item(), rel=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("fused", [False, True])
def test_the_boxes_are_effdets(pair, fused):
    import effdet

    detector, stock, images, normalised = pair
    if fused:
        detector = copy.deepcopy(detector)
        detector.fuse()
        assert not any(isinstance(layer, nn.BatchNorm2d) for layer in detector.backbone().modules())
    expected = effdet.DetBenchPredict(stock)(normalised)[:, :10]
    for found, own in zip(detector.predict(images, Limits(detections=10)), expected, strict=True):
        torch.testing.assert_close(found.boxes, own[:, :4], rtol=5e-3, atol=0.1)
        torch.testing.assert_close(found.scores, own[:, 4], rtol=5e-3, atol=0)
        assert (found.labels + 1).tolist() == own[:, 5].tolist()


def test_sides_need_not_be_multiples_of_128_and_clustered_anchors_are_used():
    anchors = tuple((4.0 + step, 6.0 + step) for step in range(9))
    detector = build(Task(1, anchors=anchors))
    detector.reduced = torch.bfloat16
    terms = detector.loss(Batch(torch.rand(2, 3, 160, 128), [torch.zeros(0, 4)] * 2, [LABELS[1]] * 2))
    assert terms["box"] == 0 < terms["cls"]
    reloaded = build(Task(1)).network
    reloaded.load_state_dict(detector.network.state_dict())
    boxes = anchor_boxes(reloaded.anchor_sizes, [torch.empty(0, 0, 2, 3), torch.empty(0, 0, 1, 2)], 8)
    assert boxes[9].tolist() == [4 - 3, 12 - 2, 4 + 3, 12 + 2]
    assert boxes[-1].tolist() == [8 - 14, 24 - 12, 8 + 14, 24 + 12]


def test_imagenet_weights_fill_the_whole_backbone_or_are_refused():
    import timm

    detector, state = build(Task(1)), timm.create_model("efficientnet_b0").state_dict()
    detector.load_imagenet(state)
    assert all(torch.equal(tensor, state[key]) for key, tensor in detector.backbone().state_dict().items())
    del state["blocks.3.0.conv_dw.weight"]
    with pytest.raises(ModelError, match=r"blocks\.3\.0\.conv_dw\.weight"):
        detector.load_imagenet(state)


def test_a_box_that_is_centred_on_its_anchor_is_still_taught_its_centre(pair):
    detector, _, images, _ = pair
    terms = detector.loss(Batch(images[:1], [torch.tensor([[10.0, 10, 30, 30]])], [torch.tensor([0])]))
    (gradient,) = torch.autograd.grad(terms["box"], detector.network.box_net.predict.conv_pw.bias)
    assert gradient.count_nonzero() == 4  # one anchor: y, x, height, width
