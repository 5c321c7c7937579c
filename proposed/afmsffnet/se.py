"""Squeeze-and-excitation (Hu et al., 2018)."""

from torch import Tensor, nn


class SqueezeExcitation(nn.Module):
    """SE: weigh each channel by a two-layer perceptron's reading of all the channels' means."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(channels // reduction, 1)
        self.squeeze = nn.Linear(channels, hidden, bias=False)
        self.excite = nn.Linear(hidden, channels, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """[N, C, H, W] -> [N, C, H, W]."""
        weights: Tensor = self.excite(self.squeeze(features.mean(dim=(2, 3))).relu()).sigmoid()
        return features * weights[:, :, None, None]
