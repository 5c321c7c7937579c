"""Assigners that loop over objects in Python. They would wait for a GPU at every object, so they run on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from shipbench.baselines.openmmlab import workarounds

with workarounds.quiet():
    from mmdet.models.task_modules import AssignResult
    from mmengine.structures import InstanceData


def on_host(owner: Any, method: str) -> None:
    """Make a method that needs no gradients take and return tensors on any device, and compute on the CPU."""
    setattr(owner, method, partial(_call, getattr(owner, method)))


@torch.no_grad()
def _call(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    first = tree_leaves(args)[0]
    device = (first.values()[0] if isinstance(first, InstanceData) else first).device
    if device.type == "cpu":
        return method(*args, **kwargs)
    args, kwargs = tree_map(partial(_moved, torch.device("cpu")), (args, kwargs))
    return tree_map(partial(_moved, device), method(*args, **kwargs))


def _moved(device: torch.device, value: Any) -> Any:
    if isinstance(value, AssignResult):
        vars(value).update(tree_map(partial(_moved, device), vars(value)))
    if isinstance(value, Tensor | InstanceData):
        return value.to(device, non_blocking=device.type != "cpu")
    return value
