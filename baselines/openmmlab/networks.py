"""From a config to the library's own network, with fresh weights."""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any

from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.configs import find_config

with workarounds.quiet():
    from mmengine import Config, DefaultScope
    from mmengine.registry import MODELS


def sections(settings: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a nest of dicts and lists, outermost first."""
    if isinstance(settings, dict):
        yield settings
        settings = list(settings.values())
    if isinstance(settings, list | tuple):
        for inner in settings:
            yield from sections(inner)


def read_config(config: str, classes: int, overrides: Mapping[str, Any] | None = None) -> Any:
    """A config, by path or shipped name, for `classes` classes. `overrides` has dotted keys, like `--cfg-options`."""
    with workarounds.quiet():
        settings = Config.fromfile(find_config(config))
    settings.merge_from_dict(dict(overrides or {}))
    for section in sections(settings.model):
        if "num_classes" in section:
            section["num_classes"] = classes
    return settings


def build_network(settings: Any) -> Any:
    """The config's `model`, initialised as its library does it. Nothing is downloaded or logged."""
    scope = settings.get("default_scope") or "mmdet"
    with workarounds.quiet(), DefaultScope.overwrite_default_scope(scope):
        importlib.import_module(f"{scope}.models")
        network = MODELS.build(settings.model)
        workarounds.initialise(network)
    workarounds.mend(network)
    return network
