"""An image's size, read without decoding its pixels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shipbench.datasets import cache, limits
from shipbench.datasets.errors import InputError

ORIENTATION = 0x0112
DEPTH_MAPPING = (
    "brought to 8 bits by the recipe's `stretch`; by default the sea is dark grey, and 20 dB more nearly white"
)


class Header(NamedTuple):
    """The size is that of the upright picture, as a viewer shows it."""

    width: int
    height: int
    deep: bool  # more than 8 bits a channel
    turned: bool  # its EXIF orientation is not the plain one


def read_headers(paths: Sequence[Path]) -> list[Header]:
    return cache.per_file("header1", paths, read_header, Header)


def read_header(path: Path) -> Header:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a satellite scene; ours is checked next
    try:
        by_window = is_tiff(path)
        header = _tiff_header(path) if by_window else _plain_header(path)
    except Exception as error:  # Pillow's parsers raise many kinds
        reason = getattr(error, "strerror", None) or "not an image that can be read"
        raise InputError(f"{path}: {reason}. Replace the file or remove it.") from error
    most = limits.TIFF_PIXELS if by_window else limits.PIXELS
    if header.width * header.height > most or max(header[:2]) > limits.SIDE:
        raise InputError(
            f"{path}: {header.width:,} x {header.height:,} is past the limit of {most:,} pixels, and {limits.SIDE:,} a "
            f"side. Cut the image into tiles{'' if by_window else ', or save it as a TIFF'}."
        )
    return header


def is_tiff(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(2) in (b"II", b"MM")
    except OSError:
        return False  # whatever reads it next says why


def tiff_orientation(path: Path) -> int:
    return int(_tiff_tags(path).get(ORIENTATION, 1))


def _plain_header(path: Path) -> Header:
    from PIL import Image

    with Image.open(path) as image:
        # The base method, since PNG's own decodes the whole image in search of a late EXIF chunk.
        orientation = Image.Image.getexif(image).get(ORIENTATION) if "exif" in image.info else 1
        deep = image.format == "PNG" and ";16" in str(image.tile)
        return _upright(*image.size, deep, orientation)


def _tiff_tags(path: Path) -> Mapping[int, Any]:
    """Pillow opens few kinds of raster, but reads the tags of all, and is much quicker to load than GDAL."""
    from PIL import TiffImagePlugin as tiff

    with path.open("rb") as file:
        start = file.read(16)
        # Pillow knows BigTIFF only by its little-endian mark, and takes the byte order from `prefix`.
        tags = tiff.ImageFileDirectory_v2(b"II+\0" + start[4:] if b"+" in start[2:4] else start[:8], prefix=start[:2])
        file.seek(tags.next or 0)
        tags.load(file)
    return tags


def _tiff_header(path: Path) -> Header:
    from PIL import TiffImagePlugin as tiff

    tags = _tiff_tags(path)
    deep = max(tags.get(tiff.BITSPERSAMPLE, (1,))) > 8
    return _upright(int(tags[tiff.IMAGEWIDTH]), int(tags[tiff.IMAGELENGTH]), deep, tags.get(ORIENTATION))


def _upright(width: int, height: int, deep: bool, orientation: object) -> Header:
    if orientation in (5, 6, 7, 8):
        width, height = height, width
    return Header(width, height, deep, orientation in range(2, 9))
