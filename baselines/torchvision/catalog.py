"""What is known of torchvision's detectors without importing it."""

from dataclasses import replace
from difflib import get_close_matches

from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import ModelSpec, Rates

_MODELS = "https://download.pytorch.org/models"
_RESNET_50, _MOBILENET = "timm/resnet50.a1_in1k", f"{_MODELS}/mobilenet_v3_large-8738ca79.pth"
# The rates are those of the library's reference scripts.
_RCNN, _DENSE, _ADAMW = Rates("sgd", 0.02, 16, 1e-4), Rates("sgd", 0.01, 16, 1e-4), Rates("adamw", 1e-4, 16, 0.05)
# Clustered anchors, the backbone's weights, the end of the COCO checkpoint's name, and the rates.
_KNOWN = {
    "fasterrcnn_resnet50_fpn": (9, _RESNET_50, "_coco-258fb6c6", _RCNN),
    "fasterrcnn_resnet50_fpn_v2": (9, _RESNET_50, "_coco-dd69338a", _RCNN),
    "fasterrcnn_mobilenet_v3_large_fpn": (15, _MOBILENET, "-fb6a3cc7", _RCNN),
    "fasterrcnn_mobilenet_v3_large_320_fpn": (15, _MOBILENET, "-907ea3f9", _RCNN),
    "retinanet_resnet50_fpn": (9, _RESNET_50, "_coco-eeacb38b", _DENSE),
    "retinanet_resnet50_fpn_v2": (9, _RESNET_50, "_coco-5905b1c5", _ADAMW),
    "fcos_resnet50_fpn": (0, _RESNET_50, "_coco-99b0c9b7", _DENSE),
    "ssd300_vgg16": (0, None, "_coco-b556d3b4", Rates("sgd", 0.002, 32, 5e-4)),
    "ssdlite320_mobilenet_v3_large": (0, None, "_coco-a79551df", Rates("sgd", 0.15, 192, 4e-5)),
}
NAMES = tuple(_KNOWN)


def spec_for(name: str) -> ModelSpec:
    if name not in _KNOWN:
        close = get_close_matches(name.lower(), NAMES, n=1)
        remedy = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(NAMES)}."
        raise ModelError(f"{name} is none of torchvision's box detectors. {remedy}")
    anchors, imagenet, ending, rates = _KNOWN[name]
    spec = ModelSpec(
        name, name, "shipbench.baselines.torchvision.adapter:build", "torchvision", {"model": name}, anchors
    )
    coco = f"{_MODELS}/{name}{ending}.pth"
    return replace(spec, imagenet=imagenet, coco=coco, kind="classic", whole_images="ssd" in name, rates=rates)
