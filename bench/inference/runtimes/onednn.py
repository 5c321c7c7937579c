"""Replay a recorded network on an x86 CPU, with oneDNN's fused kernels and without Python's modules around them."""

import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx

from shipbench.inference.runtimes.tape import Tape, is_plain_convolution

aten = torch.ops.aten

# The kernel -> oneDNN's name for it as a convolution's last step.
ACTIVATIONS = {
    overload: name
    for kernel, name in {"silu": "swish", "relu": "relu", "leaky_relu": "leaky_relu", "hardswish": "hardswish"}.items()
    for overload in (getattr(aten, kernel).default, getattr(aten, f"{kernel}_").default)
}
Packed = dict[tuple[int, bytes], Tensor]  # by a weight's id and a layout, so that input shapes share what they can


def available(device: torch.device) -> bool:
    return device.type == "cpu" and platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()


def replay(tape: Tape, packed: Packed) -> Callable[[Tensor], Any]:
    """The recorded network, for inputs of the recorded shape."""
    graph = tape.graph
    for node in list(filter(is_plain_convolution, graph.nodes)):
        _fuse_convolution(tape, node, packed)
    for node in graph.find_nodes(op="call_function", target=aten.max_pool2d_with_indices.default):
        _drop_indices(graph, node)
    return tape.function()


def _fuse_convolution(tape: Tape, node: Any, packed: Packed) -> None:
    """Lay the weights out once and not at every call, and activate each output while it is still in a register."""
    inputs, weight, bias, stride, padding, dilation, _, _, groups = node.args
    kernel = weight.meta["value"]
    geometry = [*([*values, *values][:2] for values in (padding, stride, dilation)), groups]
    # The best layout depends on the input's shape, and with any other a call is several times slower.
    laid_out = torch.ops.mkldnn._reorder_convolution_weight(kernel, *geometry, list(inputs.meta["value"].shape))
    layout = torch.ops.mkldnn._get_mkldnn_serialized_md(laid_out).numpy().tobytes()
    laid_out = packed.setdefault((weight.meta.get("weight", id(kernel)), layout), laid_out)
    last, name, scalars = node, "none", []
    if len(node.users) == 1 and (user := next(iter(node.users))).target in ACTIVATIONS:
        last, name = user, ACTIVATIONS[user.target]
        scalars = list(user.args[1:] or [0.01]) if name == "leaky_relu" else []
    with tape.graph.inserting_before(node):
        arguments = (inputs, tape.constant(laid_out), bias, *geometry, name, scalars, "")
        fused = tape.graph.call_function(torch.ops.mkldnn._convolution_pointwise.default, arguments)
    fused.meta = last.meta
    last.replace_all_uses_with(fused)
    for replaced in dict.fromkeys([last, node]):
        tape.graph.erase_node(replaced)


def _drop_indices(graph: fx.Graph, node: Any) -> None:
    """PyTorch's pooling always tracks where each maximum lay, which only training needs."""
    values, indices = sorted(node.users, key=lambda user: user.args[1])
    defaults: list[Any] = [None, None, [], [0], [1], False]
    _, kernel, stride, padding, dilation, ceil = [*node.args, *defaults[len(node.args) :]]  # type: ignore[misc]
    if indices.users or ceil or set(dilation) != {1} or 1 in kernel or node.args[0].meta["value"].dim() != 4:
        return
    pairs = [[*sizes, *sizes][:2] for sizes in (kernel, stride or kernel, padding)]
    with graph.inserting_before(node):
        pooled = graph.call_function(_max_pool, (node.args[0], *pairs))
    pooled.meta = values.meta
    values.replace_all_uses_with(pooled)
    for replaced in (values, indices, node):
        graph.erase_node(replaced)


def _max_pool(maps: Tensor, kernel: list[int], stride: list[int], padding: list[int]) -> Tensor:
    """One axis at a time, by windows that double: 8 elementwise maxima for a 13 x 13 window, in place of 169."""
    if any(padding):
        maps = torch.constant_pad_nd(maps, [padding[1], padding[1], padding[0], padding[0]], -torch.inf)
    for axis, size, step in zip((2, 3), kernel, stride, strict=True):
        covered = 1
        while covered < size:
            shift = min(covered, size - covered)
            covered += shift
            skip = step if covered == size else 1
            maps = torch.maximum(aten.slice(maps, axis, 0, -shift, skip), aten.slice(maps, axis, shift, None, skip))
    return maps
