"""The unit that AWF and MGA are made of."""

from mmcv.cnn import ConvModule
from torch import nn

from shipbench.baselines.activation import QuickSiLU


def conv_unit(inputs: int, outputs: int, kernel: tuple[int, int] = (1, 1), dilation: int = 1) -> nn.Module:
    """Convolution, BatchNorm and SiLU, set up and initialised as YOLOX's own. The map keeps its size."""
    padding = tuple(dilation * (side // 2) for side in kernel)
    norm = {"type": "BN", "momentum": 0.03, "eps": 0.001}
    unit = ConvModule(inputs, outputs, kernel, 1, padding, dilation, norm_cfg=norm)
    unit.activate = QuickSiLU()
    unit.conv.reset_parameters()
    layer: nn.Module = unit
    return layer
