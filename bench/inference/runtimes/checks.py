"""Signs that one recorded graph is not the whole of a detector's network. Each check raises NotStatic."""

from collections.abc import Hashable
from types import FunctionType, MethodType
from typing import Any

from torch import Tensor, nn
from torch.utils._pytree import tree_flatten

from shipbench.inference.runtimes.tape import NotStatic

Scalar = str | int | float | None
# The norm of an output's error over the output's own. Fused kernels round less often than plain ones.
TOLERANCES = {"fp32": 1e-3, "fp16": 0.02, "bf16": 0.05}


def identity(layers: Any) -> Hashable:
    """What `Detector.run` was given besides its inputs, in a form that is equal only where the work is the same."""
    if isinstance(layers, nn.Module | Scalar):
        return layers
    if isinstance(layers, tuple):
        return tuple(map(identity, layers))
    if isinstance(layers, MethodType):
        return layers.__func__, identity(layers.__self__)
    if isinstance(layers, FunctionType):
        held = [cell.cell_contents for cell in layers.__closure__ or ()]
        defaults = [*(layers.__defaults__ or ()), *(layers.__kwdefaults__ or {}).values()]
        return layers.__code__, identity((*held, *defaults))
    raise NotStatic(f"its layers read a {type(layers).__name__} besides the images")


def python_state(owner: nn.Module) -> list[object]:
    """Every attribute of every module, in a form that compares unequal once one has changed."""

    def plain(value: Any) -> object:
        if isinstance(value, Tensor):
            return _Held(value, 0 if value.is_inference() else value._version)
        return value if isinstance(value, Scalar) and value == value else _Held(value, 0)

    return [list(map(plain, tree_flatten(vars(module))[0])) for module in owner.modules()]


class _Held:
    """An object by its identity, which it keeps from passing to another."""

    def __init__(self, value: object, version: int) -> None:
        self.value, self.version = value, version

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Held) and other.value is self.value and other.version == self.version


def require_no_hooks(owner: nn.Module) -> None:
    if any(module._forward_hooks or module._forward_pre_hooks for module in owner.modules()):
        raise NotStatic("it has forward hooks, which a graph would skip")


def require_close(fast: Any, plain: Any, precision: str) -> None:
    (ours, layout), (theirs, plain_layout) = tree_flatten(fast), tree_flatten(plain)

    def close(one: Any, other: Any) -> bool:
        if not isinstance(other, Tensor):
            return bool(one == other)
        error = (one.double() - other.double()).norm() if one.shape == other.shape else None
        return error is not None and bool(error <= TOLERANCES[precision] * other.double().norm())

    if layout != plain_layout or not all(map(close, ours, theirs)):
        raise NotStatic("its compiled network gave other outputs than PyTorch")
