"""Fit the checkpoint of one YOLO to another: layers that have moved, a wider class branch, an SPPF of another form."""

import re
from collections import defaultdict
from typing import Any

from torch import Tensor, nn

from shipbench.baselines.weights.checkpoints import LINEAR_SPPF

State = dict[str, Tensor]
_KEY = re.compile(r"model\.(\d+)\.(.+)")
_STEM = "model.0.conv.weight"


def renumbered(state: State, network: Any) -> State:
    """`state`, with each layer under the index of its counterpart in `network`, and those with none under `parent.`."""
    theirs: dict[int, State] = defaultdict(dict)
    for key, tensor in state.items():
        if parts := _KEY.fullmatch(key):
            theirs[int(parts[1])][parts[2]] = tensor
    stem = state.get(_STEM), network.state_dict().get(_STEM)
    # In a model twice as wide, each layer has the shape of a later one of ours, and is no counterpart of it.
    if not theirs or (stem[0] is not None and stem[1] is not None and len(stem[0]) != len(stem[1])):
        return state
    *body, head = sorted(theirs)
    ours = {index: own for index, layer in enumerate(network.model[:-1]) if (own := layer.state_dict())}
    places = _aligned({index: theirs[index] for index in body}, ours) | {head: len(network.model) - 1}
    return {
        f"model.{places[index]}.{key}" if index in places else f"parent.{index}.{key}": tensor
        for index, layer in theirs.items()
        for key, tensor in layer.items()
    }


def _aligned(theirs: dict[int, State], ours: dict[int, State]) -> dict[int, int]:
    """The pairs of layers, in their order, that share the most weights: a longest common subsequence.

    A pair must share half of the smaller layer. Of equal choices, the earliest layers win.
    """
    best: list[tuple[int, dict[int, int]]] = [(0, {})] * (len(ours) + 1)  # with the first 0, 1, ... of ours
    for source, saved in theirs.items():
        before, best = best, best[:1]
        for place, (index, own) in enumerate(ours.items()):
            shared = sum(own[key].numel() for key in own.keys() & saved.keys() if own[key].shape == saved[key].shape)
            choices = [best[-1], before[place + 1]]
            if 2 * shared >= min(sum(map(Tensor.numel, layer.values())) for layer in (own, saved)):
                choices.append((before[place][0] + shared, before[place][1] | {source: index}))
            best.append(max(choices, key=lambda choice: choice[0]))
    return best[-1][1]


def take_form(network: Any, state: State) -> State:
    """Change `network` where the library would keep the form of the checkpoint. Returns what is left to load."""
    _fit_class_branches(network.model[-1], state)
    state = dict(state)
    for name, layer in network.named_modules():
        # The mark is then saved with our weights too, so that they load into the same network.
        if (key := f"{name}.{LINEAR_SPPF}") in state and not hasattr(layer, LINEAR_SPPF):
            if type(layer).__name__ == "SPPF" and not isinstance(layer.cv1.act, nn.Identity):
                layer.cv1.act = nn.Identity()
                layer.register_buffer(LINEAR_SPPF, state[key].clone())
            else:
                del state[key]
    return state


def _fit_class_branches(head: Any, state: State) -> None:
    """A YAML's class branch is as wide as its classes, up to 100. When the library fine-tunes, it stays as COCO's."""
    for name in ("cv3", "one2one_cv3"):
        branch, prefix = getattr(head, name, None), f"model.{head.i}.{name}"
        if branch is None or any(f"{prefix}.{key}" not in state for key, _ in branch.named_parameters()):
            continue
        levels = [
            [(layer, state[f"{prefix}.{index}.{key}.weight"]) for key, layer in level.named_modules() if _sized(layer)]
            for index, level in enumerate(branch)
        ]
        if all(_inputs(*level[0]) == level[0][0].in_channels for level in levels):
            for *hidden, (last, saved) in levels:
                for layer, weight in hidden:
                    _resize(layer, _inputs(layer, weight), len(weight))
                bias = last.bias  # the prior of an object, for our classes
                _resize(last, saved.shape[1], last.out_channels)
                last.bias = bias


def _sized(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Conv2d | nn.BatchNorm2d)


def _inputs(layer: Any, weight: Tensor) -> int:
    return weight.shape[1] if getattr(layer, "groups", 0) == 1 else len(weight)


def _resize(layer: Any, inputs: int, outputs: int) -> None:
    if (_inputs(layer, layer.weight), len(layer.weight)) == (inputs, outputs):
        return
    fresh: nn.Module
    if isinstance(layer, nn.BatchNorm2d):
        fresh = nn.BatchNorm2d(outputs, layer.eps, layer.momentum)
    else:
        geometry = layer.kernel_size, layer.stride, layer.padding, layer.dilation, 1 if layer.groups == 1 else outputs
        fresh = nn.Conv2d(inputs, outputs, *geometry, bias=layer.bias is not None)
    vars(layer).update(vars(fresh.to(layer.weight.device).train(layer.training)))
