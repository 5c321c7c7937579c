"""The one image decoder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from shipbench.datasets import limits
from shipbench.datasets.dataset import Pixels
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import IMAGE_SUFFIXES, is_image, read_bytes, walk
from shipbench.datasets.headers import read_header

# OpenCV prints a warning for every GeoTIFF tag, and its errors are reported here with the file's name.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def read_image(path: Path) -> Pixels:
    """[H, W, 3] RGB, upright by its EXIF orientation, in 8 bits. Transparency is ignored."""
    read_header(path)
    pixels = decode(path, cv2.IMREAD_ANYCOLOR)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_BGR2RGB))


def decode(path: Path, mode: int) -> Pixels:
    """The pixels, in one of OpenCV's colour modes, of an image whose header is known to be within the limits."""
    content = np.frombuffer(read_bytes(path, limits.IMAGE_BYTES), np.uint8)
    is_tiff = content[:2].tobytes() in (b"II", b"MM")  # OpenCV cannot turn a float colour TIFF grey
    try:
        pixels = cv2.imdecode(content, (cv2.IMREAD_ANYCOLOR if is_tiff else mode) | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError(f"{path}: the image is truncated or damaged. Replace the file or remove it.")
    pixels = pixels if pixels.dtype == np.uint8 else _eight_bits(pixels)
    if mode == cv2.IMREAD_GRAYSCALE and pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return np.asarray(pixels, np.uint8)


def _eight_bits(pixels: NDArray[Any]) -> Pixels:
    """`headers.DEPTH_MAPPING`. Values that mark missing data take no part, and become black."""
    values = pixels.astype(np.float32)
    valid = np.abs(values) < 1e30  # false for NaN, and for the huge values that GIS tools use for "no data"
    sample = values[valid]
    low, high = np.percentile(sample[:: 1 + sample.size // 4_000_000], (0.5, 99.5)) if sample.size else (0, 0)
    if low == high and sample.size:
        low, high = sample.min(), sample.max()
    if low == high:
        return np.full(pixels.shape, 128, np.uint8)
    values[~valid] = low
    np.clip(values, low, high, out=values)
    values -= low
    values /= high - low
    values *= 255
    return np.asarray(np.rint(values, out=values), np.uint8)


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """The given files, and the images under the given folders, each once."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        images = [file for file in walk(path) if is_image(file)] if path.is_dir() else [path]
        if not images:
            raise InputError(f"{path}: holds no image ({', '.join(sorted(IMAGE_SUFFIXES))}). Check the path.")
        found += images
    return list(dict.fromkeys(found))
