"""A built-in row, and the same network as an `mmdet:` row."""

import pytest
import torch

from shipbench.baselines.openmmlab import centernet, faster_rcnn, fcos, ssd, yolov5
from shipbench.baselines.openmmlab.catalog import MODELS
from shipbench.inference.model import build
from shipbench.records.schema import Model
from shipbench.studies.catalog import CATALOG, described
from shipbench.studies.row import Row

CONFIGS = {
    "yolox-tiny": ("yolox_tiny_8xb8-300e_coco", {}),
    "yolox-x": ("yolox_x_8xb8-300e_coco", {}),
    "yolov3": ("yolov3_d53_8xb8-ms-608-273e_coco", {}),
    "yolov5-x": ("yolov5_x-v61_syncbn_fast_8xb16-300e_coco", yolov5.OVERRIDES),
    "yolov6-n": ("yolov6_n_syncbn_fast_8xb32-400e_coco", {}),
    "yolov7-tiny": ("yolov7_tiny_syncbn_fast_8x16b-300e_coco", {}),
    "ssd": ("ssd300_coco", ssd.OVERRIDES),
    "fcos": ("fcos_r50-caffe_fpn_gn-head_1x_coco", fcos.OVERRIDES),
    "centernet": ("centernet_r18_8xb16-crop512-140e_coco", centernet.OVERRIDES),
    "faster-rcnn": ("faster-rcnn_r50-caffe_c4-1x_coco", faster_rcnn.OVERRIDES),
    "faster-rcnn-fpn": ("faster-rcnn_r50_fpn_1x_coco", {}),
    "retinanet": ("retinanet_r50_fpn_1x_coco", {}),
    "rtmdet-tiny": ("rtmdet_tiny_8xb32-300e_coco", {}),
    "detr": ("detr_r50_8xb2-150e_coco", {}),
}


def as_config(name):
    config, overrides = CONFIGS[name]
    options = {f"model.{key}": value for key, value in overrides.items()}
    return described(Row.model_construct(name=name, mmdet=config, options=options))


@pytest.mark.parametrize("spec", MODELS, ids=lambda spec: spec.name)
def test_a_config_tells_what_the_catalogue_states(spec):
    found = as_config(spec.name)
    for fact in "anchors", "kind", "whole_images", "rates":
        assert getattr(found, fact) == getattr(spec, fact), fact
    assert spec.coco in (found.coco, None)
    assert spec.imagenet in (found.imagenet, None)


@pytest.mark.parametrize(
    "name", [name if name == "yolov7-tiny" else pytest.param(name, marks=pytest.mark.slow) for name in CONFIGS]
)
@torch.no_grad()
def test_both_give_the_same_loss(name, batch):
    anchors = tuple((4.0 + 3 * index, 6.0 + 2 * index) for index in range(CATALOG[name].anchors)) or None
    built_in, own = (
        build(Model(factory=spec.factory, options=dict(spec.options), classes=("a", "b", "c"), anchors=anchors), 128)
        for spec in (CATALOG[name], as_config(name))
    )
    own.load_state_dict(built_in.state_dict())
    given, losses = batch([3, 1], size=128), []
    for detector in built_in, own:
        torch.manual_seed(0)
        losses.append(detector.to(memory_format=torch.channels_last).loss(given))
    torch.testing.assert_close(*losses, rtol=0, atol=0)
    assert (type(own), own.stride, own.replayable) == (type(built_in), built_in.stride, built_in.replayable)
