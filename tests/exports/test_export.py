"""Exports, each run by its own library in a process of its own."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import shipbench
from shipbench.baselines.errors import ModelError
from shipbench.baselines.trial import example_batch
from shipbench.datasets.dataset import corners
from shipbench.exports.check import Mismatch, agreement
from shipbench.exports.graph import fitted
from shipbench.inference.inputs import fit, scaled_shape
from shipbench.inference.model import build, save_weights
from shipbench.inference.seams import ImageDetections
from shipbench.records.folder import write
from shipbench.records.schema import Model, RunRecord
from shipbench.studies.catalog import CATALOG, torchvision
from shipbench.studies.recipe import Recipe

CLASSES = ("barge", "tug")
SIZE = 192
OPTIONS = {"fasterrcnn_mobilenet_v3_large_fpn": {"rpn_post_nms_top_n_test": 20}}


@pytest.fixture(scope="module")
def images(draw_shapes, tmp_path_factory):
    return draw_shapes(tmp_path_factory.mktemp("shapes"), 2, CLASSES, (250, 170)) / "JPEGImages"


@pytest.fixture
def run(tmp_path):
    """The record of a random model whose outputs depend on the image."""

    @torch.no_grad()
    def make(name):
        spec = CATALOG.get(name) or torchvision.spec_for(name)
        anchors = tuple((14.0 + 5 * index, 20.0 + 3 * index) for index in range(spec.anchors)) or None
        options = {**spec.options, **OPTIONS.get(name, {})}
        model = Model(factory=spec.factory, options=options, classes=CLASSES, anchors=anchors)
        detector = build(model, SIZE)
        for layer in detector.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
                layer.weight.fill_(0.3)
                layer.bias.uniform_(0, 0.5)
            elif isinstance(layer, torch.nn.Conv2d) and layer.bias is not None:
                layer.weight.normal_(0, layer.weight[0].numel() ** -0.5)
                starts_with_no_size = name == "centernet" and layer.out_channels == 2
                layer.bias.clamp_(min=-2).add_(2 * starts_with_no_size)
        detector.loss(example_batch(detector, SIZE))
        (folder := tmp_path / "runs" / "run").mkdir(parents=True)
        save_weights(detector, model, folder / "weights.safetensors")
        recipe = Recipe(size=SIZE, scale=None, whole_up_to=0, overlap=0, precision="fp32")
        facts = {"key": "run", "seed": 0, "dataset": "", "label_set": "", "simulated": True, "split": ""}
        write(RunRecord(**facts, start="scratch", model=model, recipe=recipe), folder / "run.json")
        return folder

    return make


def slow(*cases):
    return [pytest.param(*case, marks=pytest.mark.slow) for case in cases]


MMDET = ("yolov3", "yolov6-n", "yolov7-tiny", "ssd", "fcos", "retinanet", "rtmdet-tiny", "faster-rcnn-fpn", "detr")
OTHERS = ("yolov4-tiny", "efficientdet-d0", "yolo11-n", "rt-detr-l", "d-fine-s", "fasterrcnn_mobilenet_v3_large_fpn")


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("yolov8-n", "ultralytics"),
        *slow(("yolo11-n", "ultralytics"), ("rt-detr-l", "ultralytics")),
        *slow(*((name, "mmdet") for name in (*MMDET, "centernet"))),
        *slow(*((name, "onnx") for name in ("afmsffnet", *MMDET, *OTHERS))),
    ],
)
def test_a_model_exports(run, images, tmp_path, name, format):
    out = tmp_path / {"ultralytics": "model.pt", "mmdet": "model", "onnx": "model.onnx"}[format]
    done = shipbench.export(run(name), format, out, images=images)
    print(done.text())
    assert done.agreement.boxes >= 40
    assert out.exists()
    assert not done.notes


def in_own_process(script, *arguments):
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return np.array(json.loads(done.stdout.splitlines()[-1]))


def assert_predicted(found, folder, image):
    """`found` has rows of left, top, right, bottom and score."""
    ours = shipbench.predict(folder, image, score=0.001, device="cpu")[:10]
    np.testing.assert_allclose(found[:10, :4], corners(np.array(ours["bbox"].tolist())), atol=0.5)
    np.testing.assert_allclose(found[:10, 4], ours["score"], atol=0.01)


MMDETECTION = """
import sys
import shipbench.baselines.openmmlab.workarounds  # the ops that mmcv-lite lacks
sys.modules.update({name: None for name in sys.modules if name.startswith("shipbench")})
from mmdet.apis import inference_detector, init_detector

model = init_detector(sys.argv[1] + "/config.py", sys.argv[1] + "/checkpoint.pth", device="cpu")
assert model.dataset_meta["classes"] == ("barge", "tug")
found = inference_detector(model, sys.argv[2]).pred_instances
print([[*box, score] for box, score in zip(found.bboxes.tolist(), found.scores.tolist())])
"""


@pytest.mark.slow
def test_afmsffnet_gives_our_boxes_in_mmdetection_from_a_folder_that_has_moved(run, images, tmp_path):
    folder = run("afmsffnet")
    moved = shipbench.export(folder, "mmdet", tmp_path / "export", images=images).path.rename(tmp_path / "moved")
    found = in_own_process(MMDETECTION, moved, images / "000.png")
    found[:, :4] = found[:, :4].clip(0, [250, 170] * 2)  # it keeps the boxes that lie in the padding
    assert_predicted(found[(found[:, 2:4] > found[:, :2]).all(axis=1)], folder, images / "000.png")


def test_the_onnx_graph_gives_our_boxes_for_an_image_of_another_size_and_shape(run, images, tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime, folder = pytest.importorskip("onnxruntime"), run("yolov8-n")
    done = shipbench.export(folder, "onnx", tmp_path / "model.onnx", images=images)
    session = onnxruntime.InferenceSession(done.path)
    image = np.array(Image.open(images / "001.png").resize((411, 903)))
    assert_predicted(np.column_stack(session.run(None, {"image": image})), folder, image)
    assert (json.loads(session.get_modelmeta().custom_metadata_map["classes"]), done.notes) == (list(CLASSES), ())


@pytest.mark.parametrize("shape", [(333, 500), (50, 37), (192, 100), (384, 384), (700, 1001), (1, 300)])
def test_the_graph_scales_an_image_as_opencv_does(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    differences = np.abs(fitted(torch.tensor(image), SIZE).numpy() - fit(image, SIZE, scaled_shape(*shape, SIZE)))
    assert differences.max() <= 1
    assert differences.mean() < 0.01


@pytest.mark.parametrize("change", [[0.6, 0, 0, 0, 0, 0], [0, 0, 0, 0, -0.02, 0], [0, 0, 0, 0, 0, 1], "more", "fewer"])
def test_the_check_fails_for_one_box_that_differs(change):
    stock = np.array([[10.0 * n, 5, 10 * n + 8, 20, 0.9 - n / 20, 0] for n in range(10)])
    ours = ImageDetections(stock[:, :4] - np.pad(stock[:, :2], ((0, 0), (2, 0))), stock[:, 4], stock[:, 5])
    images, wrong = [np.zeros((100, 100, 3))], stock.copy()
    assert agreement([ours], [stock + np.array([0.4, 0, 0, 0, 0.005, 0])], images).pixels == pytest.approx(0.4)
    if isinstance(change, list):
        wrong[3] += change
    else:
        wrong = np.vstack([stock, [50, 50, 60, 60, 0.7, 0]]) if change == "more" else stock[1:]
    with pytest.raises(Mismatch):
        agreement([ours], [wrong], images)


def test_nothing_is_written_or_replaced_where_an_export_fails(run, images, tmp_path, monkeypatch):
    folder = run("yolov8-n")
    (tmp_path / "mine.pt").write_text("mine")
    for format, name, message in [
        ("ultralytics", "mine.pt", "is never replaced"),
        ("ultralytics", "model.pth", r"Give NAME\.pt"),
        ("mmdet", "model", "none of MMDetection's"),
    ]:
        with pytest.raises(shipbench.InputError, match=message):
            shipbench.export(folder, format, tmp_path / name, images=images)
    with pytest.raises(shipbench.InputError, match="Give --images"):
        shipbench.export(folder, "ultralytics", tmp_path / "model.pt")
    monkeypatch.setattr("shipbench.commands.export.stock_boxes", lambda *given: [np.zeros((0, 6))] * len(given[2]))
    with pytest.raises(ModelError, match="was not written"):
        shipbench.export(folder, "ultralytics", tmp_path / "model.pt", images=images)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.pt", "runs"]
