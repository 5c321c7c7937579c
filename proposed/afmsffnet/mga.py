"""Multi-scale global attention (AFMSFFNet, section 3.4)."""

import torch
from torch import Tensor, nn

from shipbench.proposed.afmsffnet.conv import conv_unit


class MultiScaleGlobalAttention(nn.Module):
    """MGA: the input, its global mean, and three dilated branches that see 3, 9 and 15 cells, concatenated."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.out_channels = 2 * channels + 3 * half

        def branch(*kernels: tuple[int, int], dilation: int) -> nn.Module:
            middle = [conv_unit(half, half, kernel) for kernel in kernels]
            return nn.Sequential(conv_unit(channels, half), *middle, conv_unit(half, half, (3, 3), dilation))

        # No BatchNorm here: an image gives it one value a channel, so a batch of one could not train.
        self.context = nn.Sequential(nn.Conv2d(channels, channels, 1), nn.SiLU())
        self.branches = nn.ModuleList(
            [branch(dilation=1), branch((1, 3), (3, 1), dilation=3), branch((3, 3), (3, 3), dilation=5)]
        )

    def forward(self, features: Tensor) -> Tensor:
        """[N, C, H, W] -> [N, 3.5 C, H, W]."""
        context = self.context(features.mean(dim=(2, 3), keepdim=True)).expand_as(features)
        parts = [features, context, *(branch(features) for branch in self.branches)]
        # Joined along the last axis: `cat` takes the broadcast context for channels-first, and would copy all to that.
        return torch.cat([part.permute(0, 2, 3, 1) for part in parts], dim=3).permute(0, 3, 1, 2)
