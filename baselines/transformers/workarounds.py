"""transformers' detectors, built without a download and with every weight free to learn."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from torch import Tensor, nn

from shipbench.baselines.errors import ModelError

try:
    from transformers import CONFIG_MAPPING, MODEL_FOR_OBJECT_DETECTION_MAPPING
    from transformers.utils import logging
except ImportError as error:
    raise ModelError(
        f'transformers cannot be imported ({error}). In a clone of shipbench, run: pip install ".[transformers]"'
    ) from error

# A config may fix its positions for one size of input, and ours differ from image to image.
_ANY_SIZE = {"anchor_image_size": None, "eval_size": None}


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def build_network(settings: Mapping[str, Any], overrides: Mapping[str, Any], classes: int) -> Any:
    """With fresh weights. `overrides` has the config's own keys; dots lead into its backbone's."""
    kind = settings.get("model_type")
    if kind not in CONFIG_MAPPING or CONFIG_MAPPING[kind] not in MODEL_FOR_OBJECT_DETECTION_MAPPING:
        raise ModelError(f"transformers has no object detector of the type {kind}. Name one such as DETR or D-FINE.")
    with _quiet():
        config = CONFIG_MAPPING[kind].from_dict(deepcopy(dict(settings)) | {"use_pretrained_backbone": False})
        fixed = {key: value for key, value in _ANY_SIZE.items() if hasattr(config, key)}
        for dotted, value in (fixed | dict(overrides) | {"num_labels": classes}).items():
            owner, *inner = config, *dotted.split(".")
            for name in inner[:-1]:
                owner = getattr(owner, name, None)
            if not hasattr(owner, inner[-1]):
                raise ModelError(f"{type(config).__name__} has no setting {dotted}. Correct the row's options.")
            setattr(owner, inner[-1], value)
        network = MODEL_FOR_OBJECT_DETECTION_MAPPING[type(config)](config)
    _thaw(network)
    return network.train()


def _thaw(network: Any) -> None:
    """A frozen BatchNorm lets a random backbone overflow or die. The state dict keeps its keys."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer).__name__.endswith("FrozenBatchNorm2d"):
                setattr(parent, name, nn.BatchNorm2d(len(layer.weight)))
    if backbone := backbone_of(network):
        backbone.requires_grad_()


def backbone_of(network: Any) -> nn.Module | None:
    return getattr(network.base_model, "backbone", None)


def renamed(network: Any, state: dict[str, Tensor]) -> dict[str, Tensor]:
    """The library renames the keys of a saved model as it loads it, and only `from_pretrained` knows how."""
    if state.keys() >= network.state_dict().keys():
        return state
    with _quiet():
        loaded, report = type(network).from_pretrained(
            None,
            config=deepcopy(network.config),
            state_dict=dict(state),
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    # Tied weights have several keys, of which the report names one.
    weights = loaded.state_dict()
    fresh = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    places = {weights[key].data_ptr() for key in fresh}
    unused = {key: state[key] for key in report["unexpected_keys"] if key in state}
    return {key: tensor for key, tensor in weights.items() if tensor.data_ptr() not in places} | unused
