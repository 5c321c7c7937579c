"""CUDA graphs. A small network's kernels take a GPU less time than Python needs to launch them one by one."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from shipbench.inference.runtimes.tape import NotStatic, Tape

T = TypeVar("T")


def warm_up(work: Callable[[], object]) -> None:
    """Libraries choose kernels and allocate at a first call, which a graph cannot hold."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    torch.cuda.current_stream().wait_stream(stream)


def capture(work: Callable[[], T], pool: Any = None) -> tuple[torch.cuda.CUDAGraph, T]:
    """The graph of `work`, which is not yet run, and the tensors that each replay fills."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
        return graph, work()


def replay(tape: Tape, example: Tensor) -> Callable[[Tensor], Any]:
    """The recorded network, for inputs like `example`. Each call overwrites the outputs of the last."""
    if tape.devices != {example.device}:
        raise NotStatic("it computes on the CPU too")
    network, slot = tape.function(), example.clone()
    warm_up(lambda: network(slot))
    graph, outputs = capture(lambda: network(slot))

    def call(inputs: Tensor, _constants: object = network) -> Any:
        slot.copy_(inputs)
        graph.replay()
        return outputs

    return call
