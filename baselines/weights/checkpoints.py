"""Each library's checkpoint layout, read as one state dict and the class names that it records."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from shipbench.baselines.errors import ModelError
from shipbench.baselines.weights.darknet import read_darknet
from shipbench.baselines.weights.sources import HUB_WEIGHTS
from shipbench.baselines.weights.unpickling import unpickle

# Where the weights are, averaged ones first: Ultralytics, then timm and effdet, then the rest. mmengine saves its
# averaged weights as "state_dict", and the raw ones as "ema_state_dict".
_PLACES = ("ema", "state_dict_ema", "state_dict", "model", "model_state_dict")
_WRAPPERS = ("module.", "_orig_mod.", "model.")  # DistributedDataParallel, torch.compile, effdet's training bench
# Ultralytics 8.4.0 to 8.4.120 built every SPPF without its first activation, which only the pickled layers show. This
# key marks such a layer.
LINEAR_SPPF = "first_is_linear"


@dataclass(frozen=True)
class Checkpoint:
    state: dict[str, Tensor]
    classes: tuple[str, ...] | None = None


def read_checkpoint(path: Path, network: nn.Module, trust: bool) -> Checkpoint:
    """The file's tensors, under the keys that `network` would give them."""
    if path.suffix.lower() == ".weights":
        return Checkpoint(read_darknet(path, network))
    contents = read_safetensors(path) if path.suffix.lower() == ".safetensors" else unpickle(path, trust)
    weights = contents
    if isinstance(contents, Mapping):
        weights = next((contents[place] for place in _PLACES if contents.get(place) is not None), contents)
    entries = weights.items() if isinstance(weights, Mapping) and not _is_module(weights) else _module_state(weights)
    state = {str(key): value.detach() for key, value in entries if isinstance(value, Tensor)}
    if not state:
        raise ModelError(f"{path} holds no weights, neither at its top nor under {', '.join(_PLACES)}.")
    return Checkpoint(_unwrapped(state, network), _class_names(contents, weights) or _names_beside(path))


def read_safetensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path} is not a whole safetensors file ({error}). Delete or replace it.") from error


def _is_module(thing: Any) -> bool:
    return "_modules" in getattr(thing, "__dict__", ())


def _module_state(module: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The state dict of a pickled module, or of its stand-in, from its attributes alone."""
    if not _is_module(module):
        return
    fields = vars(module)
    for name, tensor in (fields["_parameters"] | fields["_buffers"]).items():
        if name not in fields.get("_non_persistent_buffers_set", ()):
            yield prefix + name, tensor
    if type(module).__name__ == "SPPF" and type(_child(_child(module, "cv1"), "act")).__name__ == "Identity":
        yield prefix + LINEAR_SPPF, torch.tensor(True)
    for name, child in fields["_modules"].items():
        yield from _module_state(child, f"{prefix}{name}.")


def _child(module: Any, name: str) -> Any:
    return vars(module)["_modules"].get(name) if _is_module(module) else None


def _unwrapped(state: dict[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    own = network.state_dict().keys()
    for wrapper in _WRAPPERS:
        inside = {key.removeprefix(wrapper): value for key, value in state.items() if key.startswith(wrapper)}
        if inside and own.isdisjoint(state) and not any(key.startswith(wrapper) for key in own):
            state = inside
    return state


def _names_beside(path: Path) -> tuple[str, ...] | None:
    """transformers keeps them in its config, where LABEL_0 stands for a class with no name."""
    config = path.with_name("config.json")
    if path.name != HUB_WEIGHTS or not config.is_file():
        return None
    labels = json.loads(config.read_bytes()).get("id2label") or {}
    names = tuple(labels[index] for index in sorted(labels, key=int))
    return names if names and names[0] != "LABEL_0" else None


def _class_names(contents: Any, weights: Any) -> tuple[str, ...] | None:
    names = getattr(weights, "names", None)  # Ultralytics
    if isinstance(contents, Mapping) and isinstance(meta := contents.get("meta"), Mapping):
        dataset = meta.get("dataset_meta") or meta  # mmengine, or mmcv before it
        names = dataset.get("classes") or dataset.get("CLASSES")
    if isinstance(names, str):  # `classes=("ship")`, a common slip in configs
        names = [names]
    if isinstance(names, Mapping):
        names = [names[index] for index in sorted(names)]
    found = tuple(str(name) for name in names or ())
    # Ultralytics numbers the classes of a model that has seen no dataset.
    return None if found == tuple(str(index) for index in range(len(found))) else found
