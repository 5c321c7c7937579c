"""From pixels to a network's input."""

from collections.abc import Sequence

import numpy as np
import torch

from shipbench.datasets.dataset import Pixels


def sent(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """On `device`. From pinned memory, the copy to a GPU does not wait for the work that is queued there."""
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def as_input(images: Sequence[Pixels], device: torch.device) -> torch.Tensor:
    """N of [H, W, 3] bytes -> [N, 3, H, W] in 0..1, laid out channels last, as the images already are."""
    return sent(np.stack(images), device).permute(0, 3, 1, 2).float().div_(255)
