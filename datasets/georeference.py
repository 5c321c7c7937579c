"""Where on Earth an image's pixels lie, and boxes as GeoJSON."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shipbench.datasets.dataset import Floats, corners
from shipbench.datasets.errors import InputWarning
from shipbench.datasets.headers import is_tiff, read_header

Place = Callable[[Floats], Floats]  # [N, 2] x and y, from the image's top left corner -> [N, 2] longitude and latitude

DRIVERS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".webp": "WEBP"}
GLOBAL_POINTS = 1000  # with more control points than this, only the nearest count
DECIMALS = 8  # of a degree: a millimetre


def placing(path: Path) -> Place | None:
    """From a GeoTIFF's own tags, or from the world file and `.aux.xml` that a GIS saves beside a picture."""
    if is_tiff(path):
        driver: str | None = "GTiff"
    else:
        driver = DRIVERS.get(path.suffix.lower()) if path.with_name(f"{path.name}.aux.xml").is_file() else None
    if driver is None:
        return None
    import rasterio
    from rasterio.errors import NotGeoreferencedWarning

    header = read_header(path)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path.absolute(), driver=driver) as file,
        ):
            crs, affine, (points, their_crs), has_rpcs = file.crs, file.transform, file.gcps, bool(file.rpcs)
        if crs and not affine.is_identity:
            place = _on_grid(affine, crs)
        elif points and their_crs:
            place = _between(points, their_crs)
        elif has_rpcs or points or not affine.is_identity:
            raise ValueError("it has only RPCs" if has_rpcs else "it names no coordinate system")
        else:
            return None
        if header.turned:
            raise ValueError("its EXIF orientation turns it")
        if not (np.abs(place(np.array([[header.width / 2, header.height / 2]]))) <= [360, 90]).all():
            raise ValueError("its coordinates are not on Earth")
    except Exception as error:  # PROJ's errors have no public class
        reason = str(error).partition("\n")[0][:150].rstrip(". ")
        message = f"{path}: its boxes cannot be put on a map ({reason}). Warp it to a map projection first."
        warnings.warn(message, InputWarning, stacklevel=2)
        return None
    return place


def _in_degrees(crs: Any, x: Sequence[float], y: Sequence[float]) -> Floats:
    from rasterio.warp import transform

    return np.column_stack(transform(crs, "EPSG:4326", x, y))


def _on_grid(affine: Any, crs: Any) -> Place:
    matrix = np.reshape(affine[:6], (2, 3))
    return lambda pixels: _in_degrees(crs, *(pixels @ matrix[:, :2].T + matrix[:, 2]).T)


def _between(points: Sequence[Any], crs: Any) -> Place:
    """A spline through ground control points. GDAL's default, one polynomial, misses Sentinel-1's by many pixels.

    It joins directions from the Earth's centre, which bend less than degrees do, and have no seam at 180 degrees.
    """
    from scipy.interpolate import RBFInterpolator

    pixels, kept = np.unique([(point.col, point.row) for point in points], axis=0, return_index=True)
    east, north = np.radians(_in_degrees(crs, [point.x for point in points], [point.y for point in points]))[kept].T
    directions = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    spline = RBFInterpolator(pixels, directions, neighbors=100 if len(pixels) > GLOBAL_POINTS else None)

    def place(pixels: Floats) -> Floats:
        x, y, z = spline(pixels).T
        return np.asarray(np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).T, np.float64)

    return place


def polygons(boxes: Floats, place: Place) -> list[dict[str, object]]:
    """A GeoJSON geometry for each box [N, 4] (left, top, width, height), wound anticlockwise as RFC 7946 asks."""
    if not len(boxes):
        return []
    rings = place(corners(boxes)[:, [0, 1, 0, 3, 2, 3, 2, 1]].reshape(-1, 2)).reshape(-1, 4, 2)
    # A box on the 180th meridian stays in one piece, and does not run round the world.
    rings[..., 0] = np.unwrap((rings[..., 0] + 180) % 360 - 180, period=360)
    first, second = (rings[:, 2] - rings[:, 0]).T, (rings[:, 3] - rings[:, 1]).T
    clockwise = first[0] * second[1] < first[1] * second[0]
    rings[clockwise] = rings[clockwise, ::-1]
    return [{"type": "Polygon", "coordinates": [[*ring, ring[0]]]} for ring in rings.round(DECIMALS).tolist()]
