"""Build a detector from its description, save and restore its weights, and join its classes to a dataset's."""

import importlib
import inspect
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from shipbench.baselines.detector import Detector
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Task
from shipbench.datasets.dataset import Ints
from shipbench.inference.devices import REDUCED
from shipbench.records.schema import Model

METADATA = "shipbench"


def build(model: Model, size: int, seed: int = 0) -> Detector:
    """A new detector on the CPU, whose random weights depend on `seed` alone."""
    module, _, name = model.factory.partition(":")
    if model.folder and model.folder not in sys.path:
        sys.path.insert(0, model.folder)
    try:
        factory = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise ModelError(f"The factory {model.factory} cannot be imported: {error}.") from error
    task = Task(len(model.classes), size, model.anchors)
    signature = inspect.signature(factory)
    try:
        signature.bind(task, **model.options)
    except TypeError as error:
        options = ", ".join(list(signature.parameters)[1:]) or "none"
        raise ModelError(f"{model.factory}(task, **options): {error}. Its options are: {options}.") from error
    torch.manual_seed(seed)
    detector = factory(task, **model.options)
    if not isinstance(detector, Detector):
        raise ModelError(
            f"{model.factory} returned {type(detector).__name__}. Return a subclass of shipbench.Detector."
        )
    if not isinstance(getattr(detector, "network", None), torch.nn.Module):
        raise ModelError(f"{model.factory}: the detector has no `network`. Keep its layers in `self.network`.")
    strays = set(detector.parameters()) - set(detector.network.parameters())
    if any(parameter.requires_grad for parameter in strays):
        raise ModelError(f"{model.factory}: weights outside `self.network` would not be saved. Move them into it.")
    return detector


def place(detector: Detector, device: torch.device, precision: str) -> Detector:
    """Move `detector` to where, and how, it is to compute."""
    detector.reduced = REDUCED[precision]
    return detector.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


def save_weights(detector: Detector, model: Model, path: Path, trained_on: Sequence[str] = ()) -> None:
    """The classes and anchors go with the weights, which mean nothing without them, as do the images that they saw."""
    state, seen = {}, set()
    for name, tensor in detector.network.state_dict().items():
        shared = tensor.untyped_storage().data_ptr() in seen  # safetensors refuses two names for one tensor
        seen.add(tensor.untyped_storage().data_ptr())
        state[name] = (tensor.clone() if shared else tensor).contiguous()
    facts = model.model_dump(mode="json", include={"classes", "anchors"}) | {"trained_on": sorted(trained_on)}
    save_file(state, path, metadata={METADATA: json.dumps(facts)})  # under one key, since their order is random
    path.chmod(path.parent.stat().st_mode & 0o666)  # safetensors writes for its owner alone, whatever the umask


def stored_with(weights: Path) -> dict[str, Any]:
    """The classes and anchors of a file that `save_weights` wrote; nothing for any other checkpoint."""
    if weights.suffix != ".safetensors":
        return {}
    try:
        with safe_open(weights, "pt") as file:
            stored = (file.metadata() or {}).get(METADATA)
    except SafetensorError as error:
        raise ModelError(f"{weights}: not a safetensors file ({error}). Copy or download it again.") from error
    if stored is None:
        return {}
    model = Model.model_validate({"factory": "", "options": {}} | json.loads(stored))
    return {"classes": model.classes, "anchors": model.anchors}


def class_map(model: Sequence[str], dataset: Sequence[str], source: object) -> Ints:
    """The dataset's index of each of the model's classes. `source` names the model's weights."""
    ours, theirs = ([name.strip().casefold() for name in names] for names in (dataset, model))
    if len(ours) == len(theirs) == 1 or ours == theirs:
        return np.arange(len(ours))
    if sorted(ours) != sorted(theirs):
        raise ModelError(
            f"{source} detects {', '.join(model)}, but the dataset has {', '.join(dataset)}. "
            "Score it on data with its own classes, or fine-tune it: `start:` in place of `checkpoint:`."
        )
    return np.array([ours.index(name) for name in theirs])
