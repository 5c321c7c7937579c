"""Record the kernels that a network calls for one input shape, as a graph that can be rewritten and replayed.

`make_fx` gives such a graph too, but takes about a second for each shape, and a test set has many shapes.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor, fx, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import TreeSpec, tree_flatten, tree_map_only, tree_unflatten
from torch.utils.weak import WeakTensorKeyDictionary

aten = torch.ops.aten

_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape, torch.Tag.nondeterministic_seeded}
_LEAVES_TORCH = {Tensor.numpy, Tensor.tolist, Tensor.__array__, Tensor.__dlpack__, Tensor.data_ptr}


Casts = WeakValueDictionary[tuple[int, torch.dtype], Tensor]  # by a weight's id, so that input shapes share them


class NotStatic(Exception):
    """What the network does depends on more than its input's shape, so no one graph is the network."""


class _Watch(TorchFunctionMode):
    """Values that leave through these methods pass no kernel."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _LEAVES_TORCH:
            raise NotStatic(f"it calls Tensor.{func.__name__}")
        return func(*args, **kwargs or {})


class Tape(TorchDispatchMode):
    """A graph from one input to a flat list of outputs. Each node's `meta["value"]` has its result's shape and type."""

    def __init__(self, owner: nn.Module, network: Callable[[Tensor], Any], inputs: Tensor, casts: Casts) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.graph, self.constants = fx.Graph(), nn.Module()
        held = (
            value
            for module in owner.modules()
            for names in (module._parameters, module._buffers, vars(module))
            for value in names.values()
        )
        self._casts = casts
        self._owned = {id(value) for value in held if isinstance(value, Tensor)}
        self._nodes = WeakTensorKeyDictionary()  # a tensor -> the node that last wrote it
        self.devices: set[torch.device] = set()  # that its kernels write to
        self._note(self.graph.placeholder("inputs"), inputs)
        with _Watch(), self:
            outputs = network(inputs)
        leaves, spec = tree_flatten(outputs)
        if not all(isinstance(leaf, Tensor | int | float | str | None) for leaf in leaves):
            raise NotStatic("it returns objects other than tensors, lists and dicts")
        self.spec: TreeSpec = spec
        self.graph.output(tree_map_only(Tensor, self._node, leaves))

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if _READS_VALUES.intersection(func.tags):
            raise NotStatic(f"it calls {func}")
        if func is aten.lift_fresh.default:  # torch.tensor(...), which a replay must not change in place
            self._note(self.graph.call_function(torch.clone, (self.constant(args[0].clone()),)), args[0])
            return args[0]
        if func is aten._to_copy.default and kwargs.keys() == {"dtype"} and id(args[0]) in self._owned:
            return self._cast(args[0], kwargs["dtype"])
        places = tree_map_only(Tensor, self._node, (tuple(args), kwargs))
        if func._schema.is_mutable and any(place.op == "get_attr" for place in places[0][:1] if type(place) is fx.Node):
            raise NotStatic("it changes its own state")
        node = self.graph.call_function(func, *places)
        result = _blank(*args) if is_plain_convolution(node) and args[0].is_cpu else func(*args, **kwargs)
        if isinstance(result, Tensor):
            self._note(node, result)
        elif isinstance(result, list | tuple):
            for index, part in enumerate(result):
                if isinstance(part, Tensor):
                    self._note(self.graph.call_function(operator.getitem, (node, index)), part)
        return result

    def function(self) -> Callable[[Tensor], Any]:
        """The graph as it now stands, for inputs of the recorded shape."""
        for node in self.graph.find_nodes(op="get_attr"):
            if not node.users:
                del vars(self.constants)[node.target]
                self.graph.erase_node(node)
        code = self.graph.python_code("self")
        names = dict(code.globals)
        exec(code.src, names)  # the generated source, without a GraphModule's slow attribute look-ups
        forward, constants, spec = names["forward"], self.constants, self.spec
        return lambda inputs: tree_unflatten(forward(constants, inputs), spec)

    def constant(self, tensor: Tensor) -> fx.Node:
        name = f"constant{len(vars(self.constants))}"
        vars(self.constants)[name] = tensor
        node = self.graph.get_attr(name)
        node.meta["value"] = tensor
        return node

    def _cast(self, weight: Tensor, dtype: torch.dtype) -> Tensor:
        """Autocast would cast each weight at every call."""
        if (cast := self._casts.get((id(weight), dtype))) is None:
            cast = self._casts[id(weight), dtype] = weight.to(dtype, copy=True)
        if cast not in self._nodes:
            self._nodes[cast] = self.constant(cast)
            self._nodes[cast].meta["weight"] = id(weight)
        return cast

    def _note(self, node: fx.Node, tensor: Tensor) -> None:
        node.meta["value"] = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
        self._nodes[tensor] = node
        self.devices.add(tensor.device)

    def _node(self, tensor: Tensor) -> fx.Node:
        if tensor not in self._nodes:
            if id(tensor) not in self._owned:
                raise NotStatic("it reads a tensor that is neither its input nor its own")
            self._nodes[tensor] = self.constant(tensor)
        node: fx.Node = self._nodes[tensor]
        return node


def is_plain_convolution(node: Any) -> bool:
    """Two-dimensional, not transposed, and with fixed weights. Its output is taken to lie channels last."""
    if node.target is not aten.convolution.default or node.args[6] or node.args[1].op != "get_attr":
        return False
    weight: Tensor = node.args[1].meta["value"]
    return weight.dim() == 4 and weight.dtype in (torch.float32, torch.bfloat16)


def _blank(inputs: Tensor, weight: Tensor, _: Any, stride: Any, padding: Any, dilation: Any, *__: Any) -> Tensor:
    """Zeros in a convolution's shape. Nothing reads the values, so recording skips the arithmetic."""
    sides = [
        (side + 2 * padding[axis % len(padding)] - dilation[axis % len(dilation)] * (kernel - 1) - 1)
        // stride[axis % len(stride)]
        + 1
        for axis, (side, kernel) in enumerate(zip(inputs.shape[2:], weight.shape[2:], strict=True))
    ]
    shape = (len(inputs), len(weight), *sides)
    return torch.empty(shape, dtype=inputs.dtype, device=inputs.device, memory_format=torch.channels_last).zero_()
