"""An MMDetection or MMYOLO network as a Detector."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from shipbench.baselines.detector import Detector
from shipbench.baselines.openmmlab import workarounds

with workarounds.quiet():
    from mmcv.cnn import ConvModule


class MMDetector(Detector):
    """The library's own network, loss, assigner and decoding."""

    network: Any
    gain: Tensor
    shift: Tensor

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        stock = network.data_preprocessor
        mean, std = getattr(stock, "mean", torch.zeros(1, 1, 1)), getattr(stock, "std", torch.ones(1, 1, 1))
        self.register_buffer("gain", 255 / std, persistent=False)
        self.register_buffer("shift", -mean / std, persistent=False)
        self.takes_bgr = not stock._channel_conversion  # the libraries decode to BGR

    def normalise(self, images: Tensor) -> Tensor:
        """RGB in 0..1 -> the channel order, mean and spread that the config asks for."""
        return torch.addcmul(self.shift, images.flip(1) if self.takes_bgr else images, self.gain)

    def fuse(self) -> None:
        for module in list(self.network.modules()):
            if isinstance(module, ConvModule) and isinstance(module.norm, nn.BatchNorm2d):
                module.conv = fuse_conv_bn_eval(module.conv, module.norm)
                setattr(module, module.norm_name, nn.Identity())

    def backbone(self) -> nn.Module:
        layers: nn.Module = self.network.backbone
        return layers
