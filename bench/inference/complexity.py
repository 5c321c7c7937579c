"""A network's size and arithmetic."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from shipbench.baselines.detector import Detector, Limits
from shipbench.inference.predictor import canvas


def count_parameters(detector: Detector) -> int:
    """Learned weights, frozen or not. BatchNorm's running statistics are not parameters."""
    return sum(parameter.numel() for parameter in detector.network.parameters())


@torch.no_grad()
def count_gflops(detector: Detector, size: int, device: torch.device) -> float:
    """Convolutions and matrix products for one square image; a multiply-add counts as two."""
    image = torch.rand(1, 3, *canvas(detector, size, size, size), generator=torch.Generator().manual_seed(0))
    with FlopCounterMode(display=False) as counter:
        detector.eval().requires_grad_(False).predict(image.to(device, memory_format=torch.channels_last), Limits())
    return float(counter.get_total_flops()) / 1e9
