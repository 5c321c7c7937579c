"""AFMSFFNet's neck: YOLOX's PAFPN with attention, AWF and MGA set into it (sections 3.2 to 3.4)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from shipbench.proposed.afmsffnet.awf import AdaptiveWeightedFusion
from shipbench.proposed.afmsffnet.cbam import ConvolutionalBlockAttention
from shipbench.proposed.afmsffnet.conv import conv_unit
from shipbench.proposed.afmsffnet.eca import EfficientChannelAttention
from shipbench.proposed.afmsffnet.lca import LocalCrossChannelAttention
from shipbench.proposed.afmsffnet.mga import MultiScaleGlobalAttention
from shipbench.proposed.afmsffnet.se import SqueezeExcitation

ATTENTION: dict[str | None, Callable[[int], nn.Module]] = {
    "lca": LocalCrossChannelAttention,
    "se": SqueezeExcitation,
    "eca": EfficientChannelAttention,
    "cbam": ConvolutionalBlockAttention,
    None: nn.Identity,
}


class Neck(nn.Module):
    """Takes over a PAFPN's layers under their own names, so that YOLOX's checkpoints load."""

    def __init__(self, pafpn: Any, attention: str | None, awf: bool, mga: bool) -> None:
        super().__init__()
        channels, attend = pafpn.in_channels, ATTENTION[attention]
        self.upsample = pafpn.upsample
        self.reduce_layers, self.top_down_blocks = pafpn.reduce_layers, pafpn.top_down_blocks
        self.downsamples, self.bottom_up_blocks = pafpn.downsamples, pafpn.bottom_up_blocks
        self.out_convs = pafpn.out_convs  # the head's stems, which MMDetection keeps in the neck

        self.attend_inputs = nn.ModuleList(attend(width) for width in channels)
        self.attend_upsampled = nn.ModuleList(attend(width) for width in reversed(channels[:-1]))
        self.awf = AdaptiveWeightedFusion(channels) if awf else nn.Identity()
        self.mga = nn.ModuleList(MultiScaleGlobalAttention(width) if mga else nn.Identity() for width in channels)
        if mga:
            widths: list[Any] = [block.out_channels for block in self.mga]
            self.out_convs = nn.ModuleList(conv_unit(width, pafpn.out_channels) for width in widths)

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """C3, C4 and C5 -> the head's three inputs."""
        *finer, level = (attend(features) for attend, features in zip(self.attend_inputs, inputs, strict=True))
        laterals = []
        for reduce, attend, merge in zip(self.reduce_layers, self.attend_upsampled, self.top_down_blocks, strict=True):
            laterals.append(reduce(level))
            level = merge(torch.cat([attend(self.upsample(laterals[-1])), finer.pop()], dim=1))
        levels = [level]
        for downsample, merge in zip(self.downsamples, self.bottom_up_blocks, strict=True):
            levels.append(merge(torch.cat([downsample(levels[-1]), laterals.pop()], dim=1)))
        fused = self.awf(levels)
        return tuple(stem(mga(level)) for stem, mga, level in zip(self.out_convs, self.mga, fused, strict=True))


def from_config(pafpn: dict[str, Any], attention: str | None, awf: bool, mga: bool) -> Neck:
    """The neck as a section of an MMDetection config."""
    return Neck(MODELS.build(pafpn), attention, awf, mga)
