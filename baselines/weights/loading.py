"""Fill a Detector from a checkpoint. Whatever does not fit is an error, never a silent start from scratch."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from torch import Tensor, nn

from shipbench.baselines.detector import Detector
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start
from shipbench.baselines.weights.checkpoints import read_checkpoint, read_safetensors
from shipbench.baselines.weights.sources import locate

_ANCHORS = "anchor_sizes"  # saved with the weights of a model that takes clustered anchors
# Keys that no prediction depends on: counters, and what older OpenMMLab releases saved beside the weights.
_BOOKKEEPING = ("*num_batches_tracked", "ema_*", "data_preprocessor.*")


def load_start(detector: Detector, start: Start) -> None:
    """Begin from `start`. Only `detector.new_layers` may keep their initial values; anchors stay those of the task."""
    if start.kind == "scratch":
        return
    path = locate(start)
    if start.kind == "imagenet":
        detector.load_imagenet(read_safetensors(path))
        return
    network, new = detector.network, (*detector.new_layers, _ANCHORS)
    state = read_checkpoint(path, network, start.trust).state
    # A new layer with any tensor of another shape is left whole: half of one is worse than none.
    resized = {key.rpartition(".")[0] for key in _resized(network, state) if _matches(key, new)}
    state = {
        key: tensor
        for key, tensor in state.items()
        if key != _ANCHORS and not (key.rpartition(".")[0] in resized and _matches(key, new))
    }
    remedy = "Use a checkpoint of this model, or start from scratch."
    missing, _ = _fill(network, state, path, remedy)
    _refuse(path, [key for key in missing if not _matches(key, new)], "missing", remedy)


def load_exact(detector: Detector, path: Path, trust: bool = False) -> tuple[str, ...] | None:
    """Take every weight from a checkpoint of this very model, and return the class names that it records, if any."""
    path = locate(Start("file", str(path)))
    checkpoint = read_checkpoint(path, detector.network, trust)
    remedy = "To score a checkpoint, name the model, number of classes and kind of anchors that it was trained with."
    missing, unused = _fill(detector.network, checkpoint.state, path, remedy)
    _refuse(path, missing, "missing", remedy)
    _refuse(path, unused, "not part of this model", remedy)
    return checkpoint.classes


def _fill(network: nn.Module, state: dict[str, Tensor], path: Path, remedy: str) -> tuple[list[str], list[str]]:
    """The keys that were missing, and those left unused, once the library's own hooks have renamed its old ones."""
    try:
        missing, unused = network.load_state_dict(state, strict=False)
    except RuntimeError as error:
        own = network.state_dict()
        shapes = [f"{key} is {list(state[key].shape)}, not {list(own[key].shape)}" for key in _resized(network, state)]
        _refuse(path, shapes, "of another shape", remedy)
        raise ModelError(f"{path} does not fit the model: {error} {remedy}") from error
    return (
        [key for key in missing if not _matches(key, _BOOKKEEPING)],
        [key for key in unused if not _matches(key, _BOOKKEEPING)],
    )


def _resized(network: nn.Module, state: dict[str, Tensor]) -> list[str]:
    return [key for key, own in network.state_dict().items() if key in state and state[key].shape != own.shape]


def _matches(key: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns)


def _refuse(path: Path, keys: list[str], fault: str, remedy: str) -> None:
    if keys:
        others = f", and {len(keys) - 1} more" if len(keys) > 1 else ""
        raise ModelError(f"{path} does not fit the model. Weights {fault}: {keys[0]}{others}. {remedy}")
