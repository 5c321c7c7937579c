"""The adapter against the library's own models."""

import pytest
import timm
import torch
from torchvision.models import detection, get_model, get_model_weights, list_models

from shipbench.baselines.detector import Batch, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start, Task
from shipbench.baselines.torchvision.adapter import build
from shipbench.baselines.torchvision.catalog import NAMES, spec_for
from shipbench.baselines.weights.loading import load_start

IMAGES = torch.rand(2, 3, 96, 128, generator=torch.Generator().manual_seed(0))
BOXES = [torch.zeros(0, 4), torch.tensor([[16.0, 24, 64, 48], [70, 12, 120, 84]])]
LABELS = [torch.zeros(0, dtype=torch.int64), torch.tensor([2, 0])]
LIGHT = "fasterrcnn_mobilenet_v3_large_fpn"
EVERY = [name if name == LIGHT else pytest.param(name, marks=pytest.mark.slow) for name in NAMES]


def test_the_catalogue_has_the_librarys_box_detectors_and_their_addresses():
    assert set(NAMES) == {name for name in list_models(detection) if not name.startswith(("mask", "keypoint"))}
    for name in NAMES:
        assert spec_for(name).coco == get_model_weights(name).COCO_V1.url
    assert spec_for(LIGHT).imagenet == get_model_weights("mobilenet_v3_large").IMAGENET1K_V1.url


@torch.no_grad()
@pytest.mark.parametrize("name", EVERY)
def test_the_loss_and_the_boxes_are_the_librarys(name):
    options = {"box_batch_size_per_image": 8, "rpn_post_nms_top_n_test": 20} if "rcnn" in name else {}
    images = IMAGES
    if "ssd" in name:
        images = torch.rand(2, 3, 128, 128)
    else:
        options |= {"min_size": 96, "max_size": 128}
    detector = build(Task(3), name, **options)
    prefix = "box_" if "rcnn" in name else ""
    options |= {f"{prefix}score_thresh": 0.0, f"{prefix}nms_thresh": 0.5, f"{prefix}detections_per_img": 10**6}
    stock = get_model(name, weights_backbone=None, num_classes=4, **options)
    stock.topk_candidates, stock.transform.torch_choice = 10**6, min  # its choice of one size draws a random number
    stock.load_state_dict(detector.network.state_dict())
    for layer in (*detector.modules(), *stock.modules()):
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0

    torch.manual_seed(0)
    expected = stock(list(images), [{"boxes": b, "labels": n + 1} for b, n in zip(BOXES, LABELS, strict=True)])
    torch.manual_seed(0)
    torch.testing.assert_close(detector.loss(Batch(images, BOXES, LABELS)), expected)
    [found], [own] = detector.eval().predict(images[:1], Limits(score=0, detections=30)), stock.eval()([images[0]])
    objects = own["labels"] > 0
    assert len(found.boxes) > 3
    torch.testing.assert_close(found.boxes, own["boxes"][objects][:30])
    torch.testing.assert_close(found.labels, own["labels"][objects][:30] - 1)


@pytest.mark.parametrize("name", EVERY)
def test_a_coco_checkpoint_gives_all_but_the_class_layers_and_anchors_are_the_tasks(name, tmp_path):
    torch.save(get_model(name, weights_backbone=None).state_dict(), tmp_path / "coco.pth")
    anchors = tuple((4.0 + index, 6.0 + 2 * index) for index in range(spec_for(name).anchors))
    detector = build(Task(1, anchors=anchors or None), name)
    loaded = load_start(detector, Start("file", str(tmp_path / "coco.pth")))
    assert all("cls_logits" in layer or "box_predictor" in layer or "classification" in layer for layer in loaded.new)
    assert loaded.parameters > 0.95 * loaded.total
    if anchors:
        cells = torch.cat(getattr(detector.network, "rpn", detector.network).anchor_generator.cell_anchors)
        torch.testing.assert_close((cells[:, 2:] - cells[:, :2])[: len(anchors)], torch.tensor(anchors))


@pytest.mark.parametrize("name", [LIGHT, pytest.param("retinanet_resnet50_fpn", marks=pytest.mark.slow)])
def test_an_imagenet_classifier_fills_the_whole_backbone(name, tmp_path):
    classifier = get_model("mobilenet_v3_large") if name == LIGHT else timm.create_model("resnet50")
    torch.save(classifier.state_dict(), tmp_path / "classifier.pth")
    detector = build(Task(1), name)
    loaded = load_start(detector, Start("imagenet", str(tmp_path / "classifier.pth")))
    assert loaded.parameters == sum(weight.numel() for weight in detector.backbone().parameters())
    assert torch.equal(next(detector.parameters()), next(classifier.parameters()))


def test_a_misspelt_model_or_option_is_refused():
    with pytest.raises(ModelError, match="Did you mean fcos_resnet50_fpn"):
        spec_for("fcos_resnet50")
    with pytest.raises(ModelError, match="takes no option box_batch_size"):
        build(Task(1), LIGHT, box_batch_size=4)
