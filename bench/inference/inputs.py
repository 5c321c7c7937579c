"""The one rule by which an image becomes a network's input, in training and in prediction."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from shipbench.datasets.dataset import Pixels

PADDING = (114, 114, 114)  # the grey that YOLOX's and Ultralytics' own checkpoints were trained with


def round_up(length: float, stride: int) -> int:
    return int(-(-length // stride) * stride)


def scaled_shape(height: int, width: int, size: int) -> tuple[int, int]:
    """The height and width with the longer of them at `size`."""
    scale = size / max(height, width)
    return max(1, round(height * scale)), max(1, round(width * scale))


def shrink(image: Pixels, size: int) -> Pixels:
    """Average a large image down to under 3x `size`, since bilinear scaling from afar would skip small objects."""
    factor = max(image.shape[:2]) * 2 // (3 * size)
    if factor < 2:
        return image
    height, width = scaled_shape(image.shape[0], image.shape[1], max(image.shape[:2]) // factor)
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def fit(image: Pixels, size: int, canvas: tuple[int, int]) -> Pixels:
    """Scale `image` so that its longer side is `size`, and pad it below and on the right to `canvas`."""
    height, width = scaled_shape(image.shape[0], image.shape[1], size)
    scaled = cv2.resize(shrink(image, size), (width, height), interpolation=cv2.INTER_LINEAR)
    padded = cv2.copyMakeBorder(scaled, 0, canvas[0] - height, 0, canvas[1] - width, cv2.BORDER_CONSTANT, value=PADDING)
    return np.asarray(padded, np.uint8)


def filled(window: Pixels, side: int) -> Pixels:
    """A scene that is smaller than a window is padded to a window's length, and so keeps its scale."""
    height, width = window.shape[:2]
    if max(height, width) >= side:
        return window
    below, beside = (side - height, 0) if height > width else (0, side - width)
    return np.asarray(cv2.copyMakeBorder(window, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=PADDING), np.uint8)


def sent(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """On `device`. From pinned memory, the copy to a GPU does not wait for the work that is queued there."""
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def as_input(images: Sequence[Pixels], device: torch.device) -> torch.Tensor:
    """N of [H, W, 3] bytes -> [N, 3, H, W] in 0..1, laid out channels last, as the images already are."""
    return sent(np.stack(images), device).permute(0, 3, 1, 2).float().div_(255)
