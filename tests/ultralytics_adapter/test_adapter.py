"""The adapter against the library's own inference and loss."""

import copy

import pytest
import torch
from torch import nn
from torchvision.ops import box_convert

from shipbench.baselines.detector import Batch, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Task
from shipbench.baselines.ultralytics.adapter import build
from shipbench.baselines.ultralytics.catalog import MODELS, spec_for

IMAGES = torch.rand(2, 3, 96, 160, generator=torch.Generator().manual_seed(0))
BOXES = [torch.zeros(0, 4), torch.tensor([[16.0, 24, 64, 48], [80, 12, 144, 84]])]
LABELS = [torch.zeros(0, dtype=torch.int64), torch.tensor([2, 0])]


def lively(model, **options):
    """A random model whose BatchNorm has seen the images, so that its outputs depend on them."""
    torch.manual_seed(0)
    detector = build(Task(3), model, **options)
    for layer in detector.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        detector.loss(Batch(IMAGES, BOXES, LABELS))
    return detector.eval()


@pytest.mark.parametrize(("spec", "millions"), list(zip(MODELS[:3], [3.01, 11.14, 2.59], strict=True)))
def test_rows_have_the_papers_sizes(spec, millions):
    assert round(sum(p.numel() for p in build(Task(1), **spec.options).parameters()) / 1e6, 2) == millions


@torch.no_grad()
@pytest.mark.parametrize(
    ("model", "nms"),
    [("yolov8n", True), ("yolov3-tiny", True), ("yolo11n", True), ("yolo26n", True), ("yolo26n", False)],
)
def test_the_boxes_are_the_librarys(model, nms):
    from ultralytics.utils.nms import non_max_suppression

    detector = lively(model, nms=nms)
    detector.fuse()
    expected = non_max_suppression(detector.network(IMAGES), 0.001, 0.5, multi_label=True, max_det=30)
    for found, own in zip(detector.predict(IMAGES, Limits(detections=30)), expected, strict=True):
        assert len(own) > 5
        ours = torch.cat([found.boxes, found.scores[:, None], found.labels[:, None]], dim=1)
        torch.testing.assert_close(ours, own, rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize(("model", "epochs_done"), [("yolov8n", 0), ("yolo26n", 0), ("yolo26n", 66)])
def test_the_loss_and_its_gradient_are_the_librarys_for_one_image(model, epochs_done):
    detector = lively(model).train()
    stock = copy.deepcopy(detector.network)
    stock.criterion = stock.init_criterion()
    for _ in range(epochs_done):
        stock.criterion.update()
    # The last box is smaller than a cell, and the assigner looks around it.
    boxes, classes = [BOXES[0], torch.cat([BOXES[1], torch.tensor([[8.0, 72, 12, 75]])])], torch.tensor([2, 0, 1])
    labels = {
        "img": IMAGES,
        "batch_idx": torch.ones(3),
        "cls": classes.float(),
        "bboxes": box_convert(boxes[1], "xyxy", "cxcywh") / torch.tensor([160, 96, 160, 96]),
    }
    terms = detector.loss(Batch(IMAGES, boxes, [LABELS[0], classes], progress=epochs_done / 99))
    found, expected = torch.stack(list(terms.values())), stock(labels)[0] / 2
    torch.testing.assert_close(found, expected)
    (found.sum() + expected.sum()).backward()
    ours, theirs = (
        torch.cat([weight.grad.flatten() for weight in network.parameters() if weight.grad is not None])
        for network in (detector, stock)
    )
    assert (ours - theirs).norm() < 1e-4 * theirs.norm()


@pytest.mark.parametrize("model", ["yolov8n", "yolo11n"])
def test_a_small_object_teaches_its_box_from_the_first_step(model):
    """From the library's own start, a 12 px object has an IoU of 0.01, and a weight under a millionth."""
    torch.manual_seed(0)
    batch = Batch(IMAGES, [torch.tensor([[30.0, 30, 42, 42]])] * 2, [torch.tensor([1])] * 2)
    assert build(Task(3), model).train().loss(batch)["box"] > 0.5


def test_a_batch_with_no_object_teaches_background_alone():
    terms = lively("yolov8n").train().loss(Batch(IMAGES, [BOXES[0]] * 2, [LABELS[0]] * 2))
    assert terms["box"] == terms["dfl"] == 0 < terms["cls"]


@torch.no_grad()
def test_boxes_are_decoded_in_fp32_from_reduced_weights():
    detector = lively("yolov8n")
    detector.fuse()
    detector.reduced = torch.bfloat16
    for layer in detector.modules():
        if isinstance(layer, nn.Conv2d):
            layer.bfloat16()
    boxes = detector.predict(IMAGES[:1], Limits())[0].boxes
    assert boxes.dtype == torch.float32
    assert (boxes != boxes.bfloat16()).float().mean() > 0.9


def test_a_model_file_is_built_without_fetching_its_backbone(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(
        "nc: 80\nbackbone:\n- [-1, 1, TorchVision, [576, mobilenet_v3_small, DEFAULT, True, 2]]\n"
        "head:\n- [[0], 1, Detect, [nc]]\n"
    )
    detector = build(Task(2), str(path))
    assert detector.network.yaml["backbone"][0][3][2] is None
    assert detector.eval().confidence(IMAGES).shape == (2, 3 * 5)
    assert (spec_for(str(path)).name, spec_for(str(path)).coco) == ("mine", None)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("yolo11n-seg", "Segment head"),
        ("yolov8n-cls", "Classify head"),
        ("yolo11", "names no size"),
        ("yolo99n", "neither an Ultralytics model nor"),
        ("yolov8n.pt", "Weights go under `start`"),
    ],
)
def test_what_is_no_detection_model_is_refused(model, message):
    with pytest.raises(ModelError, match=message):
        build(Task(1), model)


@pytest.mark.parametrize(
    "model", ["yolov8x", "yolo11n", "yolo12s", "yolo26n", "yolov9t", "yolov10b", "yolov5n6", "rtdetr-l"]
)
def test_checkpoint_addresses_name_files_that_the_library_lists(model):
    from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES

    assert spec_for(model).coco.rpartition("/")[2] in GITHUB_ASSETS_NAMES
