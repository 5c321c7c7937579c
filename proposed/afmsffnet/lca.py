"""Local cross-channel attention (AFMSFFNet, section 3.3)."""

import torch
from torch import Tensor, nn

from shipbench.proposed.afmsffnet.eca import neighbourhood


class LocalCrossChannelAttention(nn.Module):
    """LCA (eq. 1-4): weigh each channel by its neighbours' mean and peak response."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Conv1d(1, 1, neighbourhood(channels), padding="same", bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """[N, C, H, W] -> [N, C, H, W]."""
        mean = features.mean(dim=(2, 3)).unsqueeze(1)
        peak = _peak(features).flatten(1).unsqueeze(1)
        # Equation 3 convolves each and adds. The convolution is shared and linear, so one call does both.
        weights: Tensor = self.mix(mean + peak).sigmoid()
        return features * weights.view(*features.shape[:2], 1, 1)


def _peak(features: Tensor) -> Tensor:
    """Each channel's maximum. On a GPU, pooling gives a whole channel to one thread, and is far slower."""
    if features.is_cuda or torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return features.amax((2, 3))  # ONNX, too, pools only by a fixed size
    return nn.functional.max_pool2d(features, features.shape[2:])
