"""SiLU, in the form that trains fastest on a CPU."""

import torch
from torch import Tensor, nn


class QuickSiLU(nn.SiLU):
    """mmcv's Swish is two kernels, and SiLU in place copies its input for the gradient. This does neither."""

    def forward(self, input: Tensor) -> Tensor:
        output = super().forward(input)
        if output.requires_grad and output.is_cpu:
            output.register_hook(_packed)
        return output


def _packed(grad: Tensor) -> Tensor:
    """A concatenation hands back a slice of its channels, on which the CPU's kernel does not vectorise."""
    return grad.contiguous(memory_format=torch.channels_last) if grad.dim() == 4 and grad.stride(1) == 1 else grad
