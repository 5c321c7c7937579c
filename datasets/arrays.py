"""Images that a program hands over as NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.errors import InputError

MOST_BANDS = 16


def as_image(array: NDArray[Any], name: str) -> NDArray[Any]:
    """[H, W] or [H, W, bands], from those or from rasterio's and PyTorch's [bands, H, W]."""
    if array.ndim == 3 and array.shape[0] <= 4 < array.shape[2]:
        array = np.moveaxis(array, 0, 2)
    is_shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= MOST_BANDS)
    if not (is_shaped and array.size and array.dtype.kind in "iufc"):
        raise InputError(
            f"{name}: {array.dtype} of shape {array.shape} is not an image. Give numbers as [H, W], as [H, W, bands], "
            "or as [bands, H, W] with up to 4 bands; and give several images as a list."
        )
    return _in_bytes(array)


def _in_bytes(array: NDArray[Any]) -> NDArray[Any]:
    """An 8-bit picture that was only cast, or divided by 255, is no measurement and must not be stretched."""
    if array.dtype in (np.uint8, np.uint16, np.int16) or array.dtype.kind == "c":
        return array
    for factor in (1, 255):
        if all(_are_levels(np.asarray(row, np.float32) * factor) for row in array):
            return np.asanyarray((array * (255 if array.max() <= 1 else 1)).round(), np.uint8)
    return array


def _are_levels(values: NDArray[np.float32]) -> bool:
    return bool((np.abs(values - values.round().clip(0, 255)) < 1e-3).all())
