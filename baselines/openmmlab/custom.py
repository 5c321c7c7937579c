"""The user's own MMDetection or MMYOLO config as a row."""

from collections.abc import Mapping
from typing import Any

import torch

from shipbench.baselines.detector import ANY_LAYER
from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.building import detector_of
from shipbench.baselines.openmmlab.configs import blaming, read_config
from shipbench.baselines.spec import Task
from shipbench.baselines.trial import smallest_input

# Those of the catalogue's networks, which do the same work for every input of one shape.
STATIC_BACKBONES = {"CSPDarknet", "CSPNeXt", "Darknet", "HourglassNet", "ResNet", "SSDVGG"}
STATIC_BACKBONES |= {"YOLOv5CSPDarknet", "YOLOv6EfficientRep", "YOLOv7Backbone"}
STATIC_NECKS = {"CSPNeXtPAFPN", "ChannelMapper", "FPN", "NoneType", "SSDNeck", "YOLOV3Neck", "YOLOXPAFPN"}
STATIC_NECKS |= {"YOLOv5PAFPN", "YOLOv6RepPAFPN", "YOLOv7PAFPN"}
KNOWN_PACKAGES = {"torch", "mmcv", "mmdet", "mmengine", "mmyolo", "shipbench"}


def build(task: Task, config: str, overrides: Mapping[str, Any] | None = None) -> MMDetector:
    """A box detector, by its config's path or shipped name. `overrides` has dotted keys, like `--cfg-options`.

    It is tried out first, so that a config that cannot train or predict here is refused.
    """
    with blaming(config), workarounds.quiet():
        detector = detector_of(read_config(config, overrides or {}), task, ANY_LAYER)
        detector.min_size = smallest_input(detector.to(memory_format=torch.channels_last))
    network = detector.network
    detector.replayable = (
        type(network.backbone).__name__ in STATIC_BACKBONES
        and type(getattr(network, "neck", None)).__name__ in STATIC_NECKS
        and {type(layer).__module__.partition(".")[0] for layer in network.modules()} <= KNOWN_PACKAGES
    )
    return detector
