"""Fill a Detector from a checkpoint. What does not fit is an error, or is reported as new: never random in silence."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from torch import Tensor, nn

from shipbench.baselines.detector import Detector
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Loaded, Start
from shipbench.baselines.weights.checkpoints import read_checkpoint
from shipbench.baselines.weights.sources import locate

_ANCHORS = "anchor_sizes"  # saved with the weights of a model that takes clustered anchors
# Keys that no prediction depends on: counters, and what older OpenMMLab releases saved beside the weights.
_BOOKKEEPING = ("*num_batches_tracked", "ema_*", "data_preprocessor.*")
# Of the smaller of two networks. Another size of the same family shares a few percent, and a new backbone leaves 40%.
_LEAST_SHARED = 0.25


def load_start(detector: Detector, start: Start) -> Loaded | None:
    """Begin from `start`, with the task's own anchors. None for a start from scratch."""
    if start.kind == "scratch":
        return None
    path, network = locate(start), detector.network
    state = read_checkpoint(path, network, start.trust).state
    if start.kind == "imagenet":
        return _load_backbone(detector, state, path)
    state, new = detector.own_keys(state), (*detector.new_layers, _ANCHORS)
    # A new layer with any tensor of another shape is left whole, with its BatchNorm: half of one is worse than none.
    resized = {key.rpartition(".")[0] for key in _resized(network, state) if _matches(key, new)}
    resized |= {f"{layer.removesuffix('conv')}bn" for layer in resized if layer.endswith(".conv")}
    fitting = {
        key: tensor
        for key, tensor in state.items()
        if key != _ANCHORS and not (key.rpartition(".")[0] in resized and _matches(key, new))
    }
    remedy = "Use a checkpoint of this model, or of the one that it was made from, or start from scratch."
    missing, unused = _fill(network, fitting, path, remedy)
    _refuse(path, [key for key in missing if not _matches(key, new)], "missing", remedy)
    loaded = _report(network, set(missing), _layers(state, set(unused)))
    if loaded.parameters < _LEAST_SHARED * min(loaded.total, sum(map(Tensor.numel, state.values()))):
        raise ModelError(
            f"{path} does not fit the model: it gives only {loaded.parameters:,} of its {loaded.total:,} parameters. "
            + remedy
        )
    return loaded


def _load_backbone(detector: Detector, state: dict[str, Tensor], path: Path) -> Loaded:
    network, backbone = detector.network, set((detector.backbone() or nn.Module()).parameters())
    writes = {key: weight._version for key, weight in network.named_parameters()}
    detector.load_imagenet(state)
    new = {key: weight for key, weight in network.named_parameters() if weight._version == writes[key]}
    missing = [key for key, weight in new.items() if weight in backbone]
    remedy = "Name the weights of this backbone, or start from scratch."
    if len(missing) > (1 - _LEAST_SHARED) * len(backbone):
        _refuse(path, missing, "missing", remedy)
    _refuse(path, [key for key in missing if not _matches(key, detector.new_layers)], "missing", remedy)
    return _report(network, set(new))


def load_exact(detector: Detector, path: Path, trust: bool = False) -> tuple[str, ...] | None:
    """Take every weight from a checkpoint of this very model, and return the class names that it records, if any."""
    path = locate(Start("file", str(path)))
    checkpoint = read_checkpoint(path, detector.network, trust)
    remedy = "To score a checkpoint, name the model, number of classes and kind of anchors that it was trained with."
    missing, unused = _fill(detector.network, detector.own_keys(checkpoint.state), path, remedy)
    _refuse(path, missing, "missing", remedy)
    _refuse(path, unused, "not part of this model", remedy)
    return checkpoint.classes


def _report(network: nn.Module, new: set[str], unused: tuple[str, ...] = ()) -> Loaded:
    sizes = {key: weight.numel() for key, weight in network.named_parameters()}
    loaded = sum(size for key, size in sizes.items() if key not in new)
    return Loaded(loaded, sum(sizes.values()), _layers(sizes, new), unused)


def _layers(keys: Iterable[str], chosen: Collection[str], depth: int = 1) -> tuple[str, ...]:
    """The outermost layers of which every key is chosen."""
    groups = defaultdict(list)
    for key in keys:
        if not _matches(key, _BOOKKEEPING):
            groups[".".join(key.split(".")[:depth])].append(key)
    layers: list[str] = []
    for layer, inside in groups.items():
        if all(key in chosen for key in inside):
            layers.append(layer)
        elif any(key in chosen for key in inside):
            layers += _layers(inside, chosen, depth + 1)
    return tuple(layers)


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
