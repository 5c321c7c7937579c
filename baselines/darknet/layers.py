"""Darknet's layers. Every network registers its convolutions in the cfg's order, which is a .weights file's."""

import math
from collections import OrderedDict

import torch
from torch import nn

ANCHORS_PER_CELL = 3


class Conv(nn.Sequential):
    """[convolutional] with batch_normalize=1, and a leaky or Mish activation."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, *, mish: bool = False) -> None:
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv=nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
            norm=nn.BatchNorm2d(outputs),
            act=nn.Mish() if mish else nn.LeakyReLU(0.1, inplace=True),
        )
        super().__init__(layers)


class Head(nn.Sequential):
    """A 3x3 convolution, then the linear one that [yolo] reads: x, y, w, h, objectness and classes for each anchor."""

    hidden: Conv
    output: nn.Conv2d

    def __init__(self, inputs: int, width: int, classes: int, stride: int) -> None:
        super().__init__()
        self.hidden = Conv(inputs, width, 3)
        self.output = nn.Conv2d(width, ANCHORS_PER_CELL * (5 + classes), 1)
        nn.init.normal_(self.output.weight, std=0.01)
        # Darknet starts from zero biases, and spends its first thousand steps learning that most cells are empty.
        objectness = 8 / (640 / stride) ** 2 / ANCHORS_PER_CELL  # eight objects in a 640 px image
        priors = [0.0] * 4 + [_logit(objectness)] + [_logit(min(1 / classes, 0.99))] * classes
        self.output.bias = nn.Parameter(torch.tensor(priors * ANCHORS_PER_CELL))


def upsampling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Conv(inputs, outputs, 1), nn.Upsample(scale_factor=2.0))


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
