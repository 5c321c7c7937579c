"""The convolutional block attention module (Woo et al., 2018)."""

import torch
from torch import Tensor, nn


class ConvolutionalBlockAttention(nn.Module):
    """CBAM: weigh the channels by their mean and peak over the map, then the places by theirs over the channels."""

    def __init__(self, channels: int, reduction: int = 16, kernel_size: int = 7) -> None:
        super().__init__()
        hidden = max(channels // reduction, 1)
        self.channel = nn.Sequential(
            nn.Linear(channels, hidden, bias=False), nn.ReLU(), nn.Linear(hidden, channels, bias=False)
        )
        self.spatial = nn.Conv2d(2, 1, kernel_size, padding=kernel_size // 2, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """[N, C, H, W] -> [N, C, H, W]."""
        channels: Tensor = self.channel(features.mean(dim=(2, 3))) + self.channel(features.amax(dim=(2, 3)))
        features = features * channels.sigmoid()[:, :, None, None]
        places: Tensor = self.spatial(torch.stack([features.mean(dim=1), features.amax(dim=1)], dim=1))
        return features * places.sigmoid()
