"""Muon (Jordan et al., 2024) for kernels and matrices. torch.optim.Muon takes only matrices, and one at a time."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.detector import Detector
from shipbench.baselines.trial import example_batch, undisturbed

# The authors' quintic. It trades exactness for slope: singular values end between about 0.7 and 1.2.
QUINTIC = (3.4445, -4.7750, 2.0315)
ROUNDS = 4
# The work grows with the square of a matrix's rows, and on a CPU a wide layer's would cost more than its backward
# pass. So filters are made orthogonal within blocks of at most this many.
BLOCK = 96
CACHED = 2**19  # the weights that a CPU updates together: its cache then holds them through all the passes
ADAM_RMS = 0.2  # the usual size of an AdamW update's elements
LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d)


def orthogonalize(matrices: Tensor) -> Tensor:
    """[B, M, N] -> the same singular vectors with singular values near 1, by Newton-Schulz iteration.

    Each round multiplies X by a polynomial in X X^T. So several rounds are worked out on that small matrix alone, and
    the long X is multiplied once. In bf16 its rounding errors grow too fast for more than two.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    together = 2 if matrices.dtype is torch.bfloat16 else ROUNDS
    gram = matrices @ matrices.mT
    squares = gram.diagonal(dim1=1, dim2=2).sum(dim=1, dtype=torch.float32).clamp(min=1e-24)[:, None, None]
    x = (_rounds((gram / squares).to(gram.dtype), together) * squares.rsqrt()).to(gram.dtype) @ matrices
    for _ in range(together, ROUNDS, together):
        x = _rounds(x @ x.mT, together) @ x
    return x


def _rounds(gram: Tensor, count: int) -> Tensor:
    """What `count` rounds multiply X by, if `gram` is X X^T."""
    a, b, c = QUINTIC
    factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal(dim1=1, dim2=2).add_(a)
    return factor if count == 1 else _rounds(factor @ gram @ factor, count - 1) @ factor


def hidden_kernels(detector: Detector, side: int) -> set[Tensor]:
    """The weights that Muon moves, in training on `side` px. Its authors leave embeddings and output layers to AdamW.

    Nor does it take the layer on the image, a depthwise one, or one with a few outputs: no subspace to even out.
    """
    layers = [layer for layer in detector.modules() if isinstance(layer, LAYERS)]
    kernels = {layer.weight for layer in layers} - {layer.weight for layer in _output_layers(detector, layers, side)}
    for attention in (layer for layer in detector.modules() if isinstance(layer, nn.MultiheadAttention)):
        kernels.update(weight for name, weight in attention.named_parameters() if name.endswith("weight"))
    return {kernel for kernel in kernels if min(kernel.shape[:2]) >= 8}


def _output_layers(detector: Detector, layers: list[Any], side: int) -> set[Any]:
    """Those whose result reaches the loss through no other of `layers`. No name or size would tell them apart."""
    makers: dict[object, nn.Module] = {}

    def note(layer: nn.Module, _: object, output: object) -> None:
        makers[getattr(output, "grad_fn", None)] = layer

    hooks = [layer.register_forward_hook(note) for layer in layers]
    try:
        with undisturbed(detector), torch.enable_grad():
            waiting = [term.grad_fn for term in detector.train().loss(example_batch(detector, side)).values()]
    finally:
        for hook in hooks:
            hook.remove()
    reached = set()
    while waiting:
        if (step := waiting.pop()) is not None and step not in reached:
            reached.add(step)
            waiting += [] if step in makers else [source for source, _ in step.next_functions]
    return {makers[step] for step in reached if step in makers}


class Muon(torch.optim.AdamW):
    """AdamW, except that a `hidden` group follows its Nesterov momentum, made orthogonal and scaled to AdamW's size."""

    def __init__(self, groups: list[dict[str, Any]], lr: float, betas: tuple[float, float], dtype: torch.dtype) -> None:
        super().__init__(groups, lr, betas, fused=True)
        self.dtype = dtype
        self._step_supports_amp_scaling = False  # so that fp16's loss scaler skips an overflowed step for us

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            alike = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None and group["hidden"]:
                    alike[parameter.shape].append(parameter)
            for kernels in alike.values():
                together = max(1, CACHED // kernels[0].numel()) if kernels[0].is_cpu else len(kernels)
                for first in range(0, len(kernels), together):
                    self._move(kernels[first : first + together], group)
        return super().step(closure)

    def _move(self, kernels: list[Tensor], group: dict[str, Any]) -> None:
        """Update kernels of one shape together, and take their gradients away so that AdamW passes over them."""
        momentum = group["betas"][0]
        # The order of a matrix's columns is free, so it is the one that channels_last has in memory.
        directions = kernels[0].new_empty(len(kernels), *kernels[0].movedim(1, -1).shape, dtype=self.dtype)
        grads = [kernel.grad for kernel in kernels if kernel.grad is not None]
        for kernel in kernels:
            kernel.grad = None
            if not self.state[kernel]:
                self.state[kernel] = {"step": torch.zeros(()), "velocity": torch.zeros_like(kernel)}
        velocities = [self.state[kernel]["velocity"] for kernel in kernels]
        torch._foreach_lerp_(velocities, grads, 1 - momentum)
        torch._foreach_lerp_(grads, velocities, momentum)
        torch._foreach_copy_(directions.movedim(-1, 2).unbind(), grads)
        filters = len(kernels[0])
        rows = next((rows for rows in range(BLOCK, 7, -1) if filters % rows == 0), filters)
        matrices = directions.view(-1, rows, kernels[0][0].numel())
        updates = orthogonalize(matrices).reshape(directions.shape).movedim(-1, 2)
        torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
        rate = ADAM_RMS * group["lr"] * max(matrices.shape[1:]) ** 0.5
        torch._foreach_add_(kernels, updates.to(kernels[0].dtype).unbind(), alpha=-rate)
