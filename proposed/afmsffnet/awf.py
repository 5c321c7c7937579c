"""Adaptive weighted fusion (AFMSFFNet, section 3.3)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shipbench.proposed.afmsffnet.conv import conv_unit

FIRST_SHARE = 0.1  # of each other level; a level's own weight starts at 1, so training starts near plain YOLOX


class AdaptiveWeightedFusion(nn.Module):
    """AWF (eq. 5-7): each output level is a sum of all the input levels, with learned, unnormalised weights."""

    def __init__(self, channels: Sequence[int]) -> None:
        """`channels` runs from the finest level; each level is half the size of the one before."""
        super().__init__()
        levels = range(len(channels))
        # Both are flat, in the order of the equations. As a matrix, the weights would suffer weight decay.
        self.align = nn.ModuleList(_aligner(channels, source, target) for target in levels for source in levels)
        self.weights = nn.Parameter(torch.eye(len(channels)).clamp(min=FIRST_SHARE).flatten())

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        """[N, C_i, H_i, W_i] for each level -> the same shapes."""
        count = len(levels)
        terms = [align(levels[i % count]) * self.weights[i] for i, align in enumerate(self.align)]
        return [sum(terms[i + 1 : i + count], terms[i]) for i in range(0, len(terms), count)]


def _aligner(channels: Sequence[int], source: int, target: int) -> nn.Module:
    """Give one level another's width and size. The convolution runs on the smaller of the two maps."""
    if source == target:
        return nn.Identity()
    conv, factor = conv_unit(channels[source], channels[target]), 2 ** abs(source - target)
    if source < target:
        return nn.Sequential(nn.MaxPool2d(factor), conv)
    return nn.Sequential(conv, nn.Upsample(scale_factor=factor))
