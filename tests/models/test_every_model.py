"""What must hold for every model in the catalogue."""

import os

import numpy as np
import pytest
import torch
import yaml

from shipbench import Limits
from shipbench.baselines.anchors import cluster_anchors
from shipbench.baselines.weights.loading import load_exact
from shipbench.datasets.images import read_image
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.windows import Framing
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import score
from shipbench.inference.devices import precisions
from shipbench.inference.model import build, place, save_weights
from shipbench.inference.predictor import Predictor
from shipbench.records.schema import Model
from shipbench.studies.catalog import CATALOG, torchvision, ultralytics
from shipbench.studies.recipe import Recipe, box_sizes
from shipbench.training.loop import Checkpoints, Trainer

CPU = torch.device("cpu")
PRECISION = precisions(CPU)[0]
CLASSES = ("barge", "ferry", "tug")
SIZE = 96
SEED = int(os.environ.get("TEST_SEED", 0))  # to check that a margin holds across seeds
# At 96 px, YOLOv8's first boxes are so much larger than the objects that its assigner may never take one up.
OVERFIT_SIZES = {"yolov8-n": 128, "yolov8-s": 128, "yolo11-n": 128, "d-fine-s": 128}
OPTIONS = {"faster-rcnn": {"sampled_proposals": 16, "test_proposals": 100}}
# Steps, optimiser and learning rate to overfit with. Between them, the light models cover every adapter.
LIGHT = dict.fromkeys(
    ("afmsffnet", "efficientdet-d0", "yolov6-n", "yolov7-tiny", "yolov8-n", "yolov8-s", "yolox-tiny"),
    (160, "muon", 6e-3),
)
LIGHT |= dict.fromkeys(("rtmdet-tiny", "yolo11-n"), (160, "muon", 6e-3))
# One anchor learns each object, so these take longer.
LIGHT |= dict.fromkeys(("i-yolov4-tiny", "i-yolov4-tiny-se", "yolov3-tiny", "yolov4-tiny"), (260, "muon", 6e-3))
HEAVY = {
    "centernet": (60, "adamw", 5e-4),
    "detr": (160, "muon", 4e-4),
    "faster-rcnn": (120, "adamw", 5e-4),
    "d-fine-s": (100, "muon", 1e-3),
    "faster-rcnn-fpn": (80, "muon", 1.5e-3),
    "retinanet": (80, "muon", 1.5e-3),
    "rt-detr-l": (100, "muon", 1e-3),
    "fcos": (80, "adamw", 5e-4),
    "ssd": (100, "adamw", 2e-4),
    "yolov3": (80, "adamw", 1e-3),
    "yolov4": (80, "adamw", 1e-3),
    "yolov5-x": (120, "adamw", 1e-3),
    "yolox-x": (100, "adamw", 1e-3),
}
# One of each kind of head that only a user's row reaches.
TORCHVISION = {
    "fasterrcnn_mobilenet_v3_large_fpn": (100, "muon", 1.5e-3),
    "fcos_resnet50_fpn": (80, "muon", 1.5e-3),
    "retinanet_resnet50_fpn": (80, "muon", 1.5e-3),
    "ssdlite320_mobilenet_v3_large": (100, "muon", 3e-3),
}
OPTIONS["fasterrcnn_mobilenet_v3_large_fpn"] = {"box_batch_size_per_image": 32}


@pytest.fixture(scope="module")
def samples(draw_shapes, tmp_path_factory):
    dataset = open_dataset(draw_shapes(tmp_path_factory.mktemp("shapes"), 4, CLASSES, (128, 128)))
    assert dataset.classes == CLASSES
    return dataset.splits["train"]


def trainer_of(name, samples, steps, optimizer, lr, size=SIZE):
    spec = CATALOG.get(name) or torchvision.spec_for(name)
    anchors = cluster_anchors(box_sizes(samples, size), spec.anchors) if spec.anchors else None
    model = Model(
        factory=spec.factory, options={**spec.options, **OPTIONS.get(name, {})}, classes=CLASSES, anchors=anchors
    )
    # On images that never move, a YOLO's assigner can leave an object without a candidate for good.
    jitter = 1.15 if name in LIGHT else 1
    still = {"crop": None, "scale_jitter": jitter, "gain_jitter": 0, "flips": "none", "mosaic": 0, "on_clutter": 0}
    recipe = Recipe(images=steps * len(samples), batch=len(samples), size=size, optimizer=optimizer, lr=lr, **still)
    detector = place(build(model, size, SEED), CPU, PRECISION)
    # With dropout, DETR's identical queries get by as a hundred random guesses for thousands of steps.
    for module in detector.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
        elif isinstance(module, torch.nn.MultiheadAttention):
            module.dropout = 0
    return Trainer(detector, samples, (), recipe, SEED, CPU), model


def trained(*settings):
    trainer, model = trainer_of(*settings)
    trainer.train()
    return trainer.detector, model


def test_the_lists_above_hold_the_whole_catalogue():
    assert sorted([*LIGHT, *HEAVY]) == sorted(CATALOG)


def slow_but(default):
    return [
        name if name in default else pytest.param(name, marks=pytest.mark.slow) for name in LIGHT | HEAVY | TORCHVISION
    ]


@pytest.mark.parametrize("name", slow_but([*LIGHT, "detr"]))
def test_a_model_trains_predicts_and_comes_back_from_its_file(name, samples, tmp_path):
    detector, model = trained(name, samples, 1, "adamw", 1e-4)
    if name == "centernet":  # its boxes start with no size, and one under 0.01 px is no detection
        detector.head.wh_head[-1].bias.data.fill_(4)
    save_weights(detector, model, tmp_path / "weights.safetensors")
    loaded = build(model, SIZE, SEED + 1)
    load_exact(loaded, tmp_path / "weights.safetensors")
    (tmp_path / "weights.safetensors").unlink()
    first, second = (
        Predictor(place(network, CPU, PRECISION), SIZE, Limits(score=0, detections=20), CPU).detect(samples[:1])
        for network in (detector, loaded)
    )
    assert 0 < len(first.scores) <= 20
    np.testing.assert_array_equal(first.boxes, second.boxes)
    np.testing.assert_array_equal(first.scores, second.scores)


@pytest.mark.parametrize("name", slow_but(["yolox-tiny"]))
def test_a_model_gives_each_window_of_a_scene_the_scores_of_that_window_alone(name, samples):
    predictor = Predictor(trained(name, samples, 1, "adamw", 1e-4)[0], Framing(SIZE, 0.75), Limits(0, 0.5, 5), CPU)
    image = read_image(samples[0].path)
    [alone], [found] = (
        predictor([image]),
        predictor.find([np.pad(np.tile(image, (3, 3, 1)), [(128, 0), (0, 0), (0, 0)])]),
    )
    assert (found.boxes[:, 1] >= 128).all()
    assert len(found.scores) == 9 * len(alone.scores)
    assert found.scores.max(initial=0) == pytest.approx(alone.scores.max(initial=0), rel=0.1)


@pytest.mark.parametrize("name", slow_but(["yolov8-n"]))  # tests/sweep trains through every adapter
def test_a_model_overfits_three_images_of_three_classes(name, samples):
    size = OVERFIT_SIZES.get(name, SIZE)
    detector, _ = trained(name, samples, *(LIGHT | HEAVY | TORCHVISION)[name], size)
    scores = score(match(Predictor(detector, size, Limits(), CPU).detect(samples), samples, CLASSES))
    print(f"{name}: AP50 {scores.AP50:.3f}, AP {scores.AP:.3f}")
    assert scores.AP50 >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fasterrcnn_mobilenet_v3_large_fpn", "rtmdet-tiny", "d-fine-s", "rt-detr-l"])
def test_a_resumed_model_ends_with_the_weights_of_an_unbroken_one(name, samples, tmp_path, monkeypatch):
    monkeypatch.setenv("SHIPBENCH_CHECKPOINT_SECONDS", "0")
    checkpoints = Checkpoints(tmp_path / "checkpoint.pt")
    unbroken, resumed = (trainer_of(name, samples, 3, "muon", 1e-3)[0] for _ in range(2))
    unbroken.train(lambda trainer: trainer.done == 1 and checkpoints.save_if_due(trainer))
    checkpoints.resume(resumed)
    assert resumed.done == 1
    resumed.train()
    torch.testing.assert_close(resumed.detector.state_dict(), unbroken.detector.state_dict(), rtol=0, atol=0)


@pytest.mark.slow
def test_a_small_rt_detr_of_the_users_own_overfits(samples, tmp_path, monkeypatch):
    from shipbench.baselines.ultralytics.layout import read_layout

    layout = read_layout("yolov8n", len(CLASSES))
    layout["head"][-1][2:] = "RTDETRDecoder", ["nc", 64, 30, 4, 4, 2, 128]
    (tmp_path / "small.yaml").write_text(yaml.safe_dump(layout))
    monkeypatch.setitem(CATALOG, "small", ultralytics.spec_for(str(tmp_path / "small.yaml")))
    detector, _ = trained("small", samples, 120, "muon", 2e-3)
    scores = score(match(Predictor(detector, SIZE, Limits(), CPU).detect(samples), samples, CLASSES))
    print(f"RT-DETR: AP50 {scores.AP50:.3f}, AP {scores.AP:.3f}")
    assert scores.AP50 >= 0.9
