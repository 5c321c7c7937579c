"""A model YAML, read and changed as a row's options ask."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from shipbench.baselines.errors import ModelError
from shipbench.baselines.ultralytics.catalog import model_file
from shipbench.baselines.ultralytics.workarounds import tasks, yaml_model_load

Layout = dict[str, Any]
Layer = list[Any]  # from, repeats, module, arguments


def read_layout(model: str, classes: int) -> Layout:
    """The parsed model file for a name such as yolo11n, or for a path."""
    if "://" in model or model.endswith(".pt"):
        raise ModelError(
            f"{model}: give an Ultralytics model's name (yolo11n) or a local YAML file. Weights go under `start`."
        )
    try:
        if file := model_file(model):  # the library's own search would also drop a size from a folder's name
            layout: Layout = dict(yaml.safe_load(file.read_bytes()))
            layout["scale"] = tasks.guess_model_scale(model) or layout.get("scale")
        else:
            layout = yaml_model_load(model if Path(model).suffix in (".yaml", ".yml") else f"{model}.yaml")
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise ModelError(f"{model} is no model file: {error}. Correct its YAML.") from error
    except FileNotFoundError:
        raise ModelError(
            f"{model} is neither an Ultralytics model nor a YAML file. Names look like yolov8n, yolo11s or yolo26n."
        ) from None
    if not all(isinstance(layout.get(section), list) and layout[section] for section in ("backbone", "head")):
        raise ModelError(f"{model} is no model file: it needs `backbone` and `head`, each a list of layers.")
    for index, layer in enumerate(layers_of(layout)):
        match layer:
            case [int() | list(), int(), str(module), list(arguments)]:
                if module == "TorchVision":
                    arguments[2:3] = [None]  # its default is to download ImageNet weights
            case _:
                raise ModelError(f"{model}: layer {index} is {layer}. Write [from, repeats, module, [arguments]].")
    if len(scales := layout.get("scales") or {}) == 1:
        layout["scale"] = next(iter(scales))
    elif scales and layout["scale"] not in scales:
        raise ModelError(f"{model} names no size. Add one of {', '.join(scales)} to the name (yolo11n) or as `scale`.")
    return layout | {"nc": classes}


def layers_of(layout: Layout) -> list[Layer]:
    return [*layout["backbone"], *layout["head"]]


def replace_modules(layout: Layout, changes: Mapping[str, Any]) -> None:
    """Each module's layers become identities (None), another module's, or [module, [arguments]]. No index moves."""
    layers = layers_of(layout)
    if unknown := sorted(changes.keys() - {layer[2] for layer in layers}):
        used = ", ".join(dict.fromkeys(layer[2] for layer in layers))
        raise ModelError(f"`replace` names {unknown[0]}, which no layer of the model file is. It has: {used}.")
    for layer in layers:
        match changes.get(layer[2], layer[2]):
            case None if isinstance(layer[0], int):
                layer[1:] = 1, "nn.Identity", []
            case str(module):
                layer[2] = module
            case [str(module), list(arguments)]:
                layer[2:] = module, list(arguments)
            case other:
                raise ModelError(
                    f"`replace` gives {layer[2]} the value {other!r}. Give a module's name, [module, [arguments]], or, "
                    "for a layer with one input, null."
                )


def graft_head(layout: Layout, other: Layout, strides: list[float], other_strides: list[float]) -> None:
    """Put `other`'s neck and head on `layout`'s backbone, where they read the last layer of each stride.

    The strides are those of each backbone's layers.
    """
    last = {stride: index for index, stride in enumerate(strides)}

    def moved(source: int, index: int) -> int:
        place = source if source >= 0 else index + source
        if place >= len(other_strides):
            return source if source < 0 else source + len(strides) - len(other_strides)
        if other_strides[place] not in last:
            raise ModelError(f"`head` reads a map of stride {other_strides[place]:g}, and this backbone gives none.")
        return last[other_strides[place]]

    layout["head"] = [
        [moved(sources, index) if isinstance(sources, int) else [moved(source, index) for source in sources], *rest]
        for index, (sources, *rest) in enumerate(other["head"], len(other_strides))
    ]
