"""From a config to the library's own network, with fresh weights that all learn."""

from copy import deepcopy
from typing import Any

from torch import nn

from shipbench.baselines.anchors import by_level
from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.configs import Settings, sections, type_of
from shipbench.baselines.openmmlab.first_weights import ease_start
from shipbench.baselines.openmmlab.priors import generator_of
from shipbench.baselines.spec import Anchors, Task

with workarounds.quiet():
    from mmengine import ConfigDict, DefaultScope
    from mmengine.registry import MODELS

    from shipbench.baselines.openmmlab.portable import PredictingSSDHead, resized_anchors


def build_network(settings: Settings, task: Task) -> Any:
    """The config's `model`, with first weights for a short schedule. Nothing is downloaded, frozen or logged.

    It keeps the config as `settings`, and as `built_from` the `model` that the task made of it.
    """
    model = deepcopy(settings["model"])
    for section in sections(model):
        _adapt(section, task.classes)
    if task.anchors:
        _place_anchors(model, task.anchors)
    with workarounds.quiet(), DefaultScope.overwrite_default_scope(settings.get("default_scope") or "mmdet"):
        network = MODELS.build(ConfigDict(deepcopy(model)))
        workarounds.initialise(network)
        for module in network.modules():
            # Some backbones freeze BatchNorm unless told otherwise, and then overflow from random weights.
            if hasattr(module, "norm_eval"):
                module.norm_eval = False
            if isinstance(module, nn.BatchNorm2d):
                module.requires_grad_()
    ease_start(network)
    workarounds.mend(network)
    network.settings, network.built_from, network.classes = settings, model, task.classes
    return network.train()


def _adapt(section: dict[str, Any], classes: int) -> None:
    """The task sets the classes, and the study's recipe the starting weights, freezing and augmentation."""
    if type_of(section) in ("YOLOv5Head", "YOLOv7Head") and "loss_cls" in section:
        # The class loss is a mean over the classes, so the configs weigh it by their number.
        share = classes / section["head_module"]["num_classes"]
        section["loss_cls"]["loss_weight"] = share * section["loss_cls"].get("loss_weight", 1)
    ours = {"num_classes": classes, "frozen_stages": -1, "pretrained": None, "batch_augments": None}
    section.update({key: value for key, value in ours.items() if key in section})
    if any("checkpoint" in step for step in sections(section.get("init_cfg"))):
        section["init_cfg"] = None
    if type_of(section) in ("SyncBN", "SyncBatchNorm"):
        section["type"] = "BN"  # a run has one device
    elif type_of(section) == "SSDHead":
        section["type"] = PredictingSSDHead


def _place_anchors(model: dict[str, Any], anchors: Anchors) -> None:
    generator, counts = generator_of(model)
    strides = generator.get("strides", ())
    # The cells of SSD's coarser levels are too far apart to match small boxes, so they keep their own anchors.
    sizes = by_level(anchors, counts, 0 if type_of(generator) == "SSDAnchorGenerator" else len(strides))
    if type_of(generator) == "YOLOAnchorGenerator":
        generator["base_sizes"] = [sizes[sorted(strides).index(stride)] for stride in strides]
    else:
        stock = dict(generator)
        generator.clear()
        generator.update(type=resized_anchors, generator=stock, sizes=sizes)
