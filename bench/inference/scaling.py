"""The one rule by which an image becomes a network's input, in training and in prediction."""

import cv2
import numpy as np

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
