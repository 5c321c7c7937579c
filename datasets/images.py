"""The one image reader: any file or array as 8-bit RGB, whole or by window."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from shipbench.datasets import limits
from shipbench.datasets.dataset import Pixels
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import IMAGE_SUFFIXES, is_image, read_bytes, walk
from shipbench.datasets.headers import is_tiff, read_header, tiff_orientation
from shipbench.datasets.stretch import BLOCK, Curve, Stretch, Values, as_values, fit
from shipbench.datasets.windows import Bands, Window

if TYPE_CHECKING:
    from shipbench.datasets.rasters import Raster

# OpenCV's errors are reported here, with the file's name.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

AT_ONCE = 4_000_000  # pixels that are held as floats; also the most that a stretch is fitted to
SAMPLED_STRIPS = 32
RUN_PIXELS = 4_000_000  # of neighbouring windows that are read together; larger buffers fragment the heap


class Array:
    """The bands of an image in memory, [H, W] or [H, W, bands]."""

    nodata = palette = None

    def __init__(self, samples: NDArray[Any]) -> None:
        self.samples = np.atleast_3d(samples)
        self.height, self.width, count = self.samples.shape
        self.names: list[str | None] = [None] * count
        self.dtype = samples.dtype

    def read(self, bands: Sequence[int], window: Window) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        part = np.moveaxis(self.samples[window.slices], 2, 0)[list(bands)]
        masked = isinstance(part, np.ma.MaskedArray)
        return np.asarray(part), np.asarray(np.ma.getmaskarray(part).any(axis=0)) if masked else None


class Reader:
    """An open image. One band is grey, two are red and green with their mean as blue, and three are RGB."""

    def __init__(self, source: "Array | Raster", name: object, bands: Bands | None, stretch: Stretch) -> None:
        self.source, self.name = source, name
        self.height, self.width = source.height, source.width
        self.whole = Window(0, 0, self.width, self.height)
        self.deep = source.dtype != np.uint8 and source.palette is None
        self._bands = self._chosen(bands)
        self._curves: list[Curve] = []
        self._tables: list[Pixels] = []
        if self.deep:
            self._curves = fit(stretch, self._sample(), whole_numbers=source.dtype.kind in "iu")
        if self.deep and source.dtype in (np.uint16, np.int16) and self.height * self.width > AT_ONCE:
            every = as_values(np.arange(1 << 16, dtype=np.uint16).view(source.dtype), source.nodata)
            self._tables = [curve(every) for curve in self._curves]

    def read(self, window: Window | None = None) -> Pixels:
        """[H, W, 3]. Where there is no data, it is black."""
        window = window or self.whole
        if math.prod(window.shape) > limits.PIXELS:
            raise InputError(
                f"{self.name}: past the limit of {limits.PIXELS:,} pixels for an image that is taken whole."
            )
        strips = _strips(window, max(1, AT_ONCE // window.shape[1]))
        if len(strips) == 1:
            return self._rgb(window)
        pixels = np.empty((*window.shape, 3), np.uint8)
        for strip in strips:
            pixels[strip.top - window.top : strip.bottom - window.top] = self._rgb(strip)
        return pixels

    def windows(self, windows: Iterable[Window]) -> Iterator[Pixels]:
        """The pixels of each. Neighbours in a row are read together, since a file may store whole rows."""
        for _, row in groupby(windows, lambda window: (window.top, window.bottom)):
            runs: list[list[Window]] = []
            for window in row:
                joins = runs and runs[-1][-1].left <= window.left <= runs[-1][-1].right
                if not joins or (window.right - runs[-1][0].left) * window.shape[0] > RUN_PIXELS:
                    runs.append([])
                runs[-1].append(window)
            for run in runs:
                span = run[0]._replace(right=max(window.right for window in run))
                pixels = self.read(span)
                yield from (pixels[window.inside(span).slices] for window in run)

    def reduced(self, most: int) -> Pixels:
        """The whole image, averaged down by the least whole factor that leaves about `most` pixels or fewer."""
        factor = math.ceil(math.sqrt(self.height * self.width / most))
        if factor == 1:
            return self.read()
        parts = []
        for strip in _strips(self.whole, factor * max(1, AT_ONCE // (factor * self.width))):
            # Whole blocks, so that the pixel at (x, y) is the mean of the block at (factor x, factor y).
            below, beside = (-side % factor for side in strip.shape)
            padded = cv2.copyMakeBorder(self.read(strip), 0, below, 0, beside, cv2.BORDER_REPLICATE)
            parts.append(cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA))
        return np.asarray(np.concatenate(parts), np.uint8)

    def _chosen(self, bands: Bands | None) -> list[int]:
        names = self.source.names
        if bands is None or len(names) == 1:
            return list(range(min(3, len(names))))
        known: dict[int | str, int] = {name.casefold(): index for index, name in enumerate(names) if name}
        known |= {index + 1: index for index in range(len(names))}
        keys = [band.casefold() if isinstance(band, str) else band for band in bands]
        for band, key in zip(bands, keys, strict=True):
            if key not in known:
                listed = ", ".join(
                    f"{number} ({name})" if name else str(number) for number, name in enumerate(names, 1)
                )
                raise InputError(f"{self.name}: has no band {band}. Choose `bands` from: {listed}.")
        return [known[key] for key in keys]

    def _values(self, window: Window) -> Values:
        samples, missing = self.source.read(self._bands, window)
        values = as_values(samples, self.source.nodata)
        if missing is not None:
            values[:, missing] = np.nan
        return values

    def _sample(self) -> Values:
        """All of a small image; of a large one, patches from strips that are spread evenly over it."""
        if self.height * self.width <= AT_ONCE or self.height < BLOCK:
            return self._values(self.whole)
        strips = _strips(self.whole, BLOCK)
        stride = max(1, len(strips) // SAMPLED_STRIPS)
        columns = np.flatnonzero(
            np.arange(self.width) // BLOCK % (1 + self.width * BLOCK * SAMPLED_STRIPS // AT_ONCE) == 0
        )
        for first in np.roll(np.arange(stride), -(stride // 2)):  # further rounds only if the data is a thin slice
            sample = np.concatenate([self._values(strip)[..., columns] for strip in strips[first::stride]], axis=1)
            if (np.abs(sample) > 0).any():
                break
        return sample

    def _rgb(self, window: Window) -> Pixels:
        source = self.source
        if type(plain := getattr(source, "samples", None)) is np.ndarray and self._bands == [0, 1, 2] and not self.deep:
            return np.asarray(plain[window.slices][..., :3], order="C")
        samples, missing = source.read(self._bands, window)
        if self._tables:
            bands = [table.take(band.view(np.uint16)) for table, band in zip(self._tables, samples, strict=True)]
        elif self.deep:
            bands = [curve(band) for curve, band in zip(self._curves, as_values(samples, source.nodata), strict=True)]
        else:
            bands = list(samples if source.palette is None else source.palette.T[:, samples[0]])
            if source.nodata is not None and missing is None:
                missing = (samples == source.nodata).all(axis=0)
        if len(bands) == 2:
            bands.append(np.asarray(cv2.addWeighted(bands[0], 0.5, bands[1], 0.5, 0), np.uint8))
        pixels = np.asarray(cv2.merge(bands * (3 // len(bands))), np.uint8)
        if missing is not None:
            pixels[missing] = 0
        return pixels


def is_blank(pixels: Pixels) -> bool:
    """Whether it has one colour all over, as where there is no data."""
    return all((part == pixels[0, 0]).all() for part in (pixels[::16, ::16], pixels))


def _strips(window: Window, rows: int) -> list[Window]:
    return [
        window._replace(top=top, bottom=min(top + rows, window.bottom))
        for top in range(window.top, window.bottom, rows)
    ]


@contextmanager
def open_image(image: Path | NDArray[Any], bands: Bands | None = None, stretch: Stretch = "sar") -> Iterator[Reader]:
    """A file, upright by its EXIF orientation, or an array. A TIFF stays on disk; other files are decoded whole."""
    if isinstance(image, np.ndarray):
        yield Reader(Array(image), "The array", bands, stretch)
        return
    header = read_header(image)
    if not is_tiff(image):
        samples = _decode(image, cv2.IMREAD_ANYCOLOR)
        if samples.ndim == 3:
            cv2.cvtColor(samples, cv2.COLOR_BGR2RGB, samples)
        named = any(isinstance(band, str) for band in bands or ())  # a picture has no polarisations to choose from
        yield Reader(Array(samples), image, None if named else bands, stretch)
        return
    from shipbench.datasets.rasters import Raster  # GDAL takes a tenth of a second to load

    with closing(Raster(image)) as raster:
        reader = Reader(raster, image, bands, stretch)
        if header.turned:
            reader = Reader(Array(_upright(reader.read(), tiff_orientation(image))), image, None, stretch)
        yield reader


def _upright(pixels: Pixels, orientation: int) -> Pixels:
    """GDAL leaves the pixels as they are stored."""
    pixels = pixels.swapaxes(0, 1) if orientation >= 5 else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def read_image(path: Path, bands: Bands | None = None, stretch: Stretch = "sar") -> Pixels:
    """[H, W, 3] RGB in 8 bits. Transparency is ignored."""
    with open_image(path, bands, stretch) as image:
        return image.read()


def _decode(path: Path, mode: int) -> NDArray[Any]:
    content = np.frombuffer(read_bytes(path, limits.IMAGE_BYTES), np.uint8)
    try:
        samples = cv2.imdecode(content, mode | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        samples = None
    if samples is None:
        raise InputError(f"{path}: the image is truncated or damaged. Replace the file or remove it.")
    return samples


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
