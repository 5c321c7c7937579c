"""A training step's forward and backward pass. On a GPU, a `replayable` network runs from two CUDA graphs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from shipbench.baselines.detector import Batch, Detector, Network
from shipbench.inference.runtimes.cuda_graphs import capture, warm_up


class Replay:
    """For batches of one shape, and for as long as the same weights learn."""

    def __init__(self, detector: Detector, device: torch.device) -> None:
        self.detector = detector
        self.enabled = detector.replayable and device.type == "cuda"
        self.graphs: _Graphs | None = None

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        if not self.enabled:
            return self.detector.loss(batch)
        calls = 0

        def run(plain: Network, inputs: Tensor, _: object) -> Any:
            nonlocal calls
            calls += 1
            if calls > 1:  # a head, which may depend on the boxes
                return plain(inputs)
            self.graphs = self.graphs or _Graphs(self.detector, plain, inputs)
            return self.graphs.forward(inputs)

        self.detector.run_backend = run
        try:
            return self.detector.loss(batch)
        finally:
            self.detector.run_backend = None

    def backward(self, loss: Tensor) -> None:
        loss.backward()
        if self.graphs:
            self.graphs.backward()


class _Graphs:
    """`make_graphed_callables` would move BatchNorm's statistics, and pass each gradient through autograd again."""

    def __init__(self, owner: nn.Module, network: Network, example: Tensor) -> None:
        self.slot = example.clone()
        weights = [parameter for parameter in owner.parameters() if parameter.requires_grad]

        def gradients(outputs: list[Tensor], seeds: list[Tensor]) -> dict[Tensor, Tensor]:
            found = torch.autograd.grad(outputs, weights, seeds, allow_unused=True) if outputs else ()
            return {
                weight: _like(weight, grad) for weight, grad in zip(weights, found, strict=False) if grad is not None
            }

        def both_ways() -> None:
            learnt = _learnt(tree_flatten(network(self.slot))[0])
            gradients(learnt, list(map(torch.zeros_like, learnt)))

        with _untouched(owner):
            warm_up(both_ways)
        self.ahead, (outputs, self.spec) = capture(lambda: tree_flatten(network(self.slot)))
        self.seeds = list(map(torch.zeros_like, _learnt(outputs)))
        self.back, self.grads = capture(lambda: gradients(_learnt(outputs), self.seeds), self.ahead.pool())
        self.outputs = [output.detach().requires_grad_(output.requires_grad) for output in outputs]

    def forward(self, inputs: Tensor) -> Any:
        self.slot.copy_(inputs)
        self.ahead.replay()
        return tree_unflatten(self.outputs, self.spec)

    def backward(self) -> None:
        for output, seed in zip(_learnt(self.outputs), self.seeds, strict=True):
            seed.zero_() if output.grad is None else seed.copy_(output.grad)
            output.grad = None
        self.back.replay()
        for weight, grad in self.grads.items():
            weight.grad = grad if weight.grad is None else weight.grad.add_(grad)


def _learnt(outputs: list[Tensor]) -> list[Tensor]:
    return [output for output in outputs if output.requires_grad]


def _like(weight: Tensor, grad: Tensor) -> Tensor:
    """Fused optimisers need a gradient to be laid out as its weight is."""
    return grad if grad.stride() == weight.stride() else torch.empty_like(weight).copy_(grad)


@contextmanager
def _untouched(owner: nn.Module) -> Iterator[None]:
    """Undo what a trial pass does to BatchNorm's statistics and to dropout's generator."""
    buffers, random = {buffer: buffer.clone() for buffer in owner.buffers()}, torch.cuda.get_rng_state()
    yield
    torch.cuda.set_rng_state(random)
    for buffer, before in buffers.items():
        buffer.copy_(before)
