"""Efficient channel attention (Wang et al., 2020)."""

import math

from torch import Tensor, nn


def neighbourhood(channels: int) -> int:
    """ECA's kernel size: (log2(C) + 1) / 2, rounded down, then up to an odd number."""
    return int((math.log2(channels) + 1) / 2) | 1


class EfficientChannelAttention(nn.Module):
    """ECA: weigh each channel by its neighbours' mean response."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Conv1d(1, 1, neighbourhood(channels), padding="same", bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """[N, C, H, W] -> [N, C, H, W]."""
        weights: Tensor = self.mix(features.mean(dim=(2, 3)).unsqueeze(1)).sigmoid()
        return features * weights.view(*features.shape[:2], 1, 1)
