"""The libraries' first weights suit a pretrained backbone, or hundreds of epochs. These changes suit a few minutes."""

import math
from typing import Any

import torch
from torch import nn

from shipbench.baselines.residuals import damp_branches

FIRST_REACH = 2.0  # strides from a cell to each side of its box


@torch.no_grad()
def ease_start(network: Any) -> None:
    damp_branches(network)
    for module in network.modules():
        kinds = {kind.__name__ for kind in type(module).__mro__}
        # RTMDet's boxes start with no size. One that turns inside out has IoU 0, which is also its loss's weight.
        if hasattr(module, "rtm_reg") and not getattr(module, "exp_on_reg", False):
            for layer in module.rtm_reg:
                layer.bias.fill_(FIRST_REACH)
        elif type(module).__name__ == "FCOSHead" and not module.norm_on_bbox:  # its own start 2 px wide
            module.conv_reg.bias.fill_(math.log(FIRST_REACH * module.strides[0]))
        elif "SSDHead" in kinds:
            for level in (*module.cls_convs, *module.reg_convs):
                level[-1].weight.mul_(0.1)
        elif "SSDVGG" in kinds:
            _near_identity(module.features)


def _near_identity(layers: nn.Sequential) -> None:
    """VGG has neither shortcuts nor BatchNorm. This keeps each layer's gain, and lets the image through all of them."""
    for layer in layers:
        if isinstance(layer, nn.Conv2d) and layer.in_channels > 3 and layer.kernel_size == (3, 3):
            filters = torch.arange(layer.out_channels, device=layer.weight.device)
            layer.weight.normal_(std=0.5 * math.sqrt(2 / (9 * layer.out_channels)))  # half of Kaiming's
            layer.weight[filters, filters % layer.in_channels, 1, 1] += 0.85
