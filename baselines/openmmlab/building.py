"""A config as a Detector, in one way for the catalogue's rows and the user's."""

from collections.abc import Mapping
from typing import Any

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.configs import Settings, read_config, type_of
from shipbench.baselines.openmmlab.host import on_host
from shipbench.baselines.openmmlab.networks import build_network
from shipbench.baselines.openmmlab.yolox_adapter import YOLOX
from shipbench.baselines.spec import Task

# The methods that loop over objects in Python.
LOOPS = {
    "MaxIoUAssigner": "assign",
    "GridAssigner": "assign",
    "BatchYOLOv7Assigner": "forward",
    "CenterNetHead": "get_targets",
}


def stock_detector(
    config: str, task: Task, new_layers: tuple[str, ...], overrides: Mapping[str, Any] | None = None
) -> MMDetector:
    """A row of the catalogue. The keys of `overrides` are dotted paths within the config's `model`."""
    settings = read_config(config, {f"model.{key}": value for key, value in (overrides or {}).items()})
    with workarounds.drawing_weights_once():
        return detector_of(settings, task, new_layers)


def detector_of(settings: Settings, task: Task, new_layers: tuple[str, ...]) -> MMDetector:
    network = build_network(settings, task)
    if getattr(network, "with_mask", False):
        raise ModelError(
            "it learns masks, and only boxes are given. Name its box-only config, or remove the mask head: for "
            "Mask R-CNN, with the override `model.roi_head.mask_head: null`."
        )
    for head in (part for name, part in network.named_children() if name.endswith("head")):
        for owner in head, getattr(head, "assigner", None):
            if method := LOOPS.get(type(owner).__name__):
                on_host(owner, method)
    model = network.built_from
    parts = model, model.get("bbox_head"), (model.get("train_cfg") or {}).get("assigner")
    is_yolox = [type_of(part) for part in parts] == ["YOLOX", "YOLOXHead", "SimOTAAssigner"]
    is_yolox = is_yolox and type(network.bbox_head).__module__.startswith("mmdet.")
    detector = (YOLOX if is_yolox else MMDetector)(network, new_layers)
    joined = getattr(detector.head, "featmap_strides", ())  # a YOLO's neck joins levels that must halve exactly
    detector.stride = max(detector.stride, network.data_preprocessor.pad_size_divisor, *joined)
    return detector
