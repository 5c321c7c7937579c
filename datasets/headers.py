"""An image's size, read without decoding its pixels."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shipbench.datasets import cache, limits
from shipbench.datasets.errors import InputError

ORIENTATION = 0x0112
DEPTH_MAPPING = "each image's 0.5th to 99.5th percentile is stretched linearly over 0 to 255"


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
        with path.open("rb") as file:
            is_tiff = file.read(2) in (b"II", b"MM")
        header = _tiff_header(path) if is_tiff else _plain_header(path)
    except Exception as error:  # Pillow's parsers raise many kinds
        reason = getattr(error, "strerror", None) or "not an image that can be read"
        raise InputError(f"{path}: {reason}. Replace the file or remove it.") from error
    if header.width * header.height > limits.PIXELS:
        raise InputError(
            f"{path}: {header.width:,} x {header.height:,} is past the limit of {limits.PIXELS:,} pixels. "
            "Cut the image into tiles."
        )
    return header


def _plain_header(path: Path) -> Header:
    from PIL import Image

    with Image.open(path) as image:
        # The base method, since PNG's own decodes the whole image in search of a late EXIF chunk.
        orientation = Image.Image.getexif(image).get(ORIENTATION) if "exif" in image.info else 1
        deep = image.format == "PNG" and ";16" in str(image.tile)
        return _upright(*image.size, deep, orientation)


def _tiff_header(path: Path) -> Header:
    """From the tags alone, since Pillow opens neither 64-bit nor many-channel float images."""
    from PIL import TiffImagePlugin as tiff

    with path.open("rb") as file:
        start = file.read(16)
        tags = tiff.ImageFileDirectory_v2(start if b"+" in start[2:4] else start[:8])
        file.seek(tags.next or 0)
        tags.load(file)
    deep = max(tags.get(tiff.BITSPERSAMPLE, (1,))) > 8
    return _upright(int(tags[tiff.IMAGEWIDTH]), int(tags[tiff.IMAGELENGTH]), deep, tags.get(ORIENTATION))


def _upright(width: int, height: int, deep: bool, orientation: object) -> Header:
    if orientation in (5, 6, 7, 8):
        width, height = height, width
    return Header(width, height, deep, orientation in range(2, 9))
