"""A model YAML with the user's layers, and its start from the stock model's checkpoint."""

import copy
from pathlib import Path

import pytest
import torch
import yaml
from torch import nn

from shipbench.baselines.detector import Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start, Task
from shipbench.baselines.trial import example_batch
from shipbench.baselines.ultralytics.adapter import build
from shipbench.baselines.ultralytics.catalog import described, spec_for
from shipbench.baselines.ultralytics.layout import read_layout
from shipbench.baselines.ultralytics.workarounds import DetectionModel, tasks, yaml_model_load
from shipbench.baselines.weights.loading import load_exact, load_start
from shipbench.inference.model import save_weights
from shipbench.records.schema import Model

LAYERS = """
import torch
from torch import nn
from ultralytics.nn.modules import CBAM, Detect
from ultralytics.nn.modules import C2f as Stock

class Same(nn.Module):
    def __init__(self, *arguments):
        super().__init__()
        self.arguments = arguments
        self.gain = nn.Parameter(torch.ones(()))

    def forward(self, features):
        return features * self.gain

class Sum(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.fit = nn.ModuleList(nn.Conv2d(width, outputs, 1) for width in inputs)

    def forward(self, maps):
        return sum(fit(features) for fit, features in zip(self.fit, maps))

class MyC2f(Stock):
    pass

class MyDetect(Detect):
    pass
"""
IMAGES = torch.rand(1, 3, 64, 96, generator=torch.Generator().manual_seed(0))


def stock_layout(name="yolov8n"):
    return {key: yaml_model_load(f"{name}.yaml")[key] for key in ("nc", "scales", "backbone", "head")}


def inserted(layout, place, layer):
    """As a user would: the layer goes in, and every later index moves up."""
    layers, count = copy.deepcopy(layout["backbone"] + layout["head"]), len(layout["backbone"])
    for old in layers[place:]:
        if isinstance(old[0], list):
            old[0] = [source + (source >= place - 1) for source in old[0]]
    layers.insert(place, layer)
    count += place <= count
    return layout | {"backbone": layers[:count], "head": layers[count:]}


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "layers.py").write_text(LAYERS)

    def make(layout, classes=80, **options):
        (tmp_path / "yolov8-mine.yaml").write_text(yaml.safe_dump(layout))
        return build(Task(classes), str(tmp_path / "yolov8n-mine.yaml"), modules=str(tmp_path / "layers.py"), **options)

    return make


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """A COCO model as the library saves it, with outputs that depend on every layer."""
    torch.manual_seed(0)
    network, path = DetectionModel("yolov8n.yaml", verbose=False), tmp_path_factory.mktemp("parent") / "yolov8n.pt"
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network(torch.rand(2, 3, 64, 96))
    torch.save({"model": network}, path)
    return network.eval(), Start("file", str(path))


def assert_same_outputs(detector, stock):
    with torch.no_grad():
        torch.testing.assert_close(detector.eval().network(IMAGES)[0], stock(IMAGES)[0])


def test_arguments_arrive_as_written_and_the_library_is_left_alone(mine):
    names = set(vars(tasks))
    arguments = [512, "same", "None", [3, 5], {"k": 1}, "c1", "width(512)", "width(4096)", "nc", "n"]
    detector = mine(inserted(stock_layout(), 10, [-1, 6, "Same", arguments]), classes=3)
    assert detector.network.model[10].arguments == (512, "same", None, [3, 5], {"k": 1}, 256, 128, 256, 3, 2)
    assert set(vars(tasks)) == names
    assert not detector.replayable


def test_the_layer_after_one_with_several_inputs_gets_the_channels_that_it_really_gives(mine):
    layout = stock_layout()
    layout["head"][1] = [[-1, 6], 1, "Sum", ["c1", 40]]
    detector = mine(inserted(layout, 10, [-1, 1, "CBAM", ["c1"]]), classes=2)
    assert [fit.in_channels for fit in detector.network.model[12].fit] == [256, 128]
    assert detector.network.model[13].cv1.conv.in_channels == 40
    sum(detector.loss(example_batch(detector)).values()).backward()
    assert all(weight.grad.any() for layer in detector.network.model[10:13] for weight in layer.parameters())


def test_a_copy_of_the_librarys_layers_is_the_librarys_model(mine, parent):
    layout = stock_layout()
    for layer in layout["backbone"] + layout["head"]:
        if layer[2] == "C2f":
            layer[2:] = "MyC2f", ["c1", f"width({layer[3][0]})", "n", *layer[3][1:]]
    layout["head"][-1][2:] = "MyDetect", ["nc", 16, False, "c1"]
    detector, plain = mine(layout), build(Task(80), "yolov8n")
    for each in detector, plain:
        load_exact(each, Path(parent[1].source))
    assert_same_outputs(detector, parent[0])
    batch = example_batch(plain, 64)
    torch.testing.assert_close(detector.train().loss(batch), plain.loss(batch))


def test_a_parent_fills_every_layer_that_insertions_moved(mine, parent):
    layout = inserted(inserted(stock_layout(), 16, [-1, 1, "Same", []]), 5, [-1, 1, "Same", []])
    detector = mine(layout)
    loaded = load_start(detector, parent[1])
    assert (loaded.new, loaded.unused, loaded.total - loaded.parameters) == (("model.5", "model.17"), (), 2)
    assert_same_outputs(detector, parent[0])


def test_switching_the_users_layers_off_gives_the_stock_model(mine, parent):
    layout = inserted(stock_layout(), 10, [-1, 1, "CBAM", ["c1"]])
    layout["head"][1] = [[-1, 6], 1, "Sum", ["c1", 40]]
    loaded = load_start(mine(layout), parent[1])
    assert str(loaded).endswith("New: model.10, model.12, model.13.cv1.")

    detector = mine(layout, replace={"CBAM": None}, head="yolov8n")
    assert load_start(detector, parent[1]).new == ()
    assert_same_outputs(detector, parent[0])


@pytest.mark.parametrize("model", ["yolov8n", "yolo11n"])
def test_a_coco_start_keeps_what_the_library_keeps(tmp_path, model):
    coco, tuned = (DetectionModel(f"{model}.yaml", nc=classes, verbose=False) for classes in (80, 1))
    torch.save({"model": coco}, tmp_path / "coco.pt")
    tuned.load(coco, verbose=False)
    detector = build(Task(1), model)
    loaded = load_start(detector, Start("file", str(tmp_path / "coco.pt")))
    assert [layer.split(".", 2)[2] for layer in loaded.new] == ["cv3.0.2", "cv3.1.2", "cv3.2.2"]
    for key, tensor in tuned.state_dict().items():
        if not (key.startswith(loaded.new) and key.endswith("weight")):
            assert torch.equal(detector.network.state_dict()[key], tensor) or "cv2" in key, key


def test_a_checkpoint_whose_sppf_has_no_activation_keeps_that_form_through_our_own_file(parent, tmp_path):
    stock = copy.deepcopy(parent[0])
    stock.model[9].cv1.act = nn.Identity()  # as Ultralytics 8.4.0 to 8.4.120 built it
    torch.save({"model": stock}, tmp_path / "best.pt")
    first, second = build(Task(80), "yolov8n"), build(Task(80), "yolov8n")
    load_exact(first, tmp_path / "best.pt")
    save_weights(first, Model(factory="", options={}, classes=()), tmp_path / "weights.safetensors")
    load_exact(second, tmp_path / "weights.safetensors")
    assert_same_outputs(second, stock)
    assert not torch.allclose(stock(IMAGES)[0], parent[0](IMAGES)[0])


def test_the_checkpoint_of_another_size_is_refused(mine, tmp_path):
    torch.save({"model": DetectionModel("yolov8s.yaml", verbose=False)}, tmp_path / "s.pt")
    with pytest.raises(ModelError, match="does not fit the model: it gives only"):
        load_start(mine(stock_layout()), Start("file", str(tmp_path / "s.pt")))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ([-1, 1, "Sane", []], "layer 10 is Sane.*Did you mean Same"),
        ([-1, 1, "CBAM", [1024]], r"layer 10, CBAM with the arguments \[1024\], fails.*c1 stands for"),
        ([-1, 1, "Same"], r"Write \[from, repeats"),
    ],
)
def test_a_wrong_layer_is_named(mine, layer, message):
    with pytest.raises(ModelError, match=message):
        mine(inserted(stock_layout(), 10, layer))


def test_a_model_file_has_the_parent_that_its_name_begins_with_and_the_kind_that_it_ends_in(tmp_path):
    assert spec_for("nets/yolov8n-ship_v2.yaml").coco == spec_for("yolov8n").coco
    assert spec_for("yolov3-tiny-se.yaml").coco.endswith("/yolov3-tinyu.pt")
    (tmp_path / "yolov8-mine.yaml").write_text("head:\n  - [[15, 18, 21], 1, RTDETRDecoder, [nc]]\n")
    assert described(spec_for(str(tmp_path / "yolov8n-mine.yaml"))).kind == "transformer"


def test_rt_detr_has_the_librarys_loss_and_boxes(mine):
    layout = stock_layout()
    layout["head"][-1][2:] = "RTDETRDecoder", ["nc", 32, 20, 2, 2, 2, 32]
    detector = mine(layout, classes=3)
    stock, batch = copy.deepcopy(detector.network), example_batch(detector)
    truth = {"img": batch.images, "batch_idx": torch.arange(2), "cls": torch.zeros(2)}
    torch.manual_seed(0)
    expected = stock(truth | {"bboxes": torch.tensor([[48, 56, 64, 80]] * 2) / 128})[0]
    torch.manual_seed(0)
    torch.testing.assert_close(detector.loss(batch)["detection"], expected)
    with torch.no_grad():
        [found], own = detector.eval().predict(IMAGES, Limits(0, 1, 10)), stock.eval()(IMAGES)[0][0, :10]
    torch.testing.assert_close(found.scores, own[:, 4])
    torch.testing.assert_close(found.boxes[:, 2:] - found.boxes[:, :2], own[:, 2:4] * torch.tensor([96, 64]))


@pytest.mark.parametrize(
    ("name", "more", "encoding"), [("yolov8s-a.yaml", {}, "utf-16"), ("yolov8-a.yaml", {"scale": "s"}, "utf-8-sig")]
)
def test_a_model_file_is_found_at_its_size_in_any_folder_and_as_windows_saves_it(tmp_path, name, more, encoding):
    (folder := tmp_path / "2024ships").mkdir()
    (folder / "yolov8-a.yaml").write_text(yaml.safe_dump(stock_layout() | more), encoding, newline="\r\n")
    assert read_layout(str(folder / name), 1) == stock_layout() | {"nc": 1, "scale": "s"}
