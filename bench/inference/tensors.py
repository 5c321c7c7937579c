"""From pixels to a network's input."""

from collections.abc import Sequence

import numpy as np
import torch

from shipbench.datasets.dataset import Pixels


def as_input(images: Sequence[Pixels], device: torch.device) -> torch.Tensor:
    """N of [H, W, 3] bytes -> [N, 3, H, W] in 0..1, laid out channels last, as the images already are."""
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2).float().div_(255)
