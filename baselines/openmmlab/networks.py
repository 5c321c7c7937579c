"""From a config to the library's own network, with fresh weights that all learn."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import nn

from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.configs import find_config

with workarounds.quiet():
    from mmengine import DefaultScope
    from mmengine.registry import MODELS

# What timm's ImageNet weights expect, in the units of a config.
IMAGENET_INPUT = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375], "bgr_to_rgb": True}


def stock_network(config: str, classes: int, overrides: Mapping[str, Any] | None = None) -> Any:
    """The network of a catalogue row. The keys of `overrides` are dotted paths within the config's `model`."""
    settings = read_config(config, {f"model.{key}": value for key, value in (overrides or {}).items()})
    with workarounds.drawing_weights_once():
        return build_network(settings, classes)


def read_config(config: str, overrides: Mapping[str, Any]) -> Any:
    """A config, by path or shipped name. `overrides` has dotted keys, like the libraries' `--cfg-options`."""
    settings = workarounds.load_config(find_config(config))
    settings.merge_from_dict(dict(overrides))
    return settings


def build_network(settings: Any, classes: int) -> Any:
    """The config's `model`, initialised as its library does it. Nothing is downloaded, frozen or logged."""
    with workarounds.quiet(), DefaultScope.overwrite_default_scope(settings.get("default_scope") or "mmdet"):
        model = settings.model.to_dict()
        for section in _sections(model):
            _adapt(section, classes)
        network = MODELS.build(type(settings.model)(model))
        workarounds.initialise(network)
        for module in network.modules():
            # Some backbones freeze BatchNorm unless told otherwise, and then overflow from random weights.
            if hasattr(module, "norm_eval"):
                module.norm_eval = False
            if isinstance(module, nn.BatchNorm2d):
                module.requires_grad_()
    workarounds.mend(network)
    network.stock_epochs = (settings.get("train_cfg") or {}).get("max_epochs", 300)
    return network.train()


def _sections(settings: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a nest of dicts and lists, outermost first."""
    if isinstance(settings, dict):
        yield settings
        settings = list(settings.values())
    if isinstance(settings, list | tuple):
        for inner in settings:
            yield from _sections(inner)


def _adapt(section: dict[str, Any], classes: int) -> None:
    """The task sets the classes, and the study's recipe the starting weights, freezing and augmentation."""
    ours = {"num_classes": classes, "frozen_stages": -1, "pretrained": None, "batch_augments": None}
    section.update({key: value for key, value in ours.items() if key in section})
    if any("checkpoint" in step for step in _sections(section.get("init_cfg"))):
        section["init_cfg"] = None
    if str(section.get("type")).endswith(("SyncBN", "SyncBatchNorm")):
        section["type"] = "BN"  # a run has one device
