"""TIFFs, read by window through GDAL."""

import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from shipbench.datasets.dataset import Flags, Pixels
from shipbench.datasets.errors import InputError
from shipbench.datasets.windows import Window

# Only the file itself is read: a side file is no part of a dataset's fingerprint, and may name a place on the network.
SETTINGS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": "NO"}
CACHE_BYTES = 128 << 20
UNSUPPORTED = re.compile(r"missing codec|not configured|not implemented|unsupported|not supported", re.IGNORECASE)
_OPENING = threading.Lock()  # Python has one list of warning filters for all threads


@contextmanager
def _gdal(path: Path, cache: int = CACHE_BYTES) -> Iterator[None]:
    try:
        with rasterio.Env(**SETTINGS, GDAL_CACHEMAX=cache):
            yield
    except (RasterioError, CRSError, UnicodeError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if UNSUPPORTED.search(str(cause)):
            reason = str(cause).rpartition(f"{path.name}:")[2].strip(" .")
            raise InputError(f"{path}: GDAL cannot read this kind of TIFF ({reason}). Save it with Deflate.") from error
        raise InputError(f"{path}: the image is truncated or damaged. Replace the file or remove it.") from error


class Raster:
    """The bands of an open TIFF. An alpha band is not one of them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _OPENING, _gdal(path), warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            self.file = file = rasterio.open(path.absolute(), driver="GTiff")
            kinds = file.colorinterp
            self._numbers = [n for n, kind in enumerate(kinds, 1) if kind != ColorInterp.alpha] or [1]
            self.height, self.width = file.shape
            self.names: list[str | None] = [file.descriptions[number - 1] for number in self._numbers]
            self.dtype = np.dtype("complex64" if file.dtypes[0] == "complex_int16" else file.dtypes[0])
            # A row of blocks must fit, or a file that is one compressed strip would be decoded for every window.
            self._row_bytes = file.block_shapes[0][0] * self.width * file.count * self.dtype.itemsize
            self.nodata: float | None = file.nodata
            self.palette = self._palette(kinds[0] == ColorInterp.palette)
            # In a photograph, alpha is transparency and is ignored. In a map it marks where there is data.
            flags = file.mask_flag_enums[0]
            is_map = bool(file.crs or file.gcps[1]) or self.dtype != np.uint8
            self._masked = MaskFlags.per_dataset in flags and (is_map or MaskFlags.alpha not in flags)

    def _palette(self, listed: bool) -> Pixels | None:
        """[values, 3]: the colour of each value, where values are not brightness in 8 bits or more."""
        if listed:
            colours = self.file.colormap(1)
            table = np.zeros((np.iinfo(self.dtype).max + 1, 3), np.uint8)
            table[list(colours)] = [colour[:3] for colour in colours.values()]
            return table
        bits = int(self.file.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))
        if bits < 8 and len(self.names) == 1:
            return np.repeat((np.arange(256) * 255 // (2**bits - 1)).astype(np.uint8)[:, None], 3, axis=1)
        return None

    def read(self, bands: Sequence[int], window: Window) -> tuple[NDArray[Any], Flags | None]:
        """[bands, H, W] for band indices from 0, and [H, W] where the file's mask says that there is no data."""
        span = (window.top, window.bottom), (window.left, window.right)
        with _gdal(self.path, CACHE_BYTES + self._row_bytes):
            samples = self.file.read([self._numbers[band] for band in bands], window=span)
            return samples, self.file.read_masks(1, window=span) == 0 if self._masked else None

    def close(self) -> None:
        self.file.close()
