import numpy as np
import pytest
from affine import Affine
from rasterio.control import GroundControlPoint

from shipbench.datasets.errors import InputWarning
from shipbench.datasets.georeference import placing, polygons

RADIUS = 6_378_137
BLANK = np.zeros((40, 60), np.uint8)


def ring(path, box):
    [geometry] = polygons(np.array([box], float), placing(path))
    [points] = geometry["coordinates"]
    x, y = (np.array(points) - points[0]).T
    assert (len(points), points[0]) == (5, points[-1])
    assert (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() > 0  # anticlockwise
    return np.array(sorted(points[:4]))


@pytest.mark.parametrize("down", [-0.001, 0.001])
def test_in_a_geographic_system(tmp_path, save_tiff, down):
    path = save_tiff(tmp_path / "a.tif", BLANK, crs="EPSG:4326", transform=Affine(0.002, 0, 103, 0, down, 1))
    expected = sorted([east, 1 + row * down] for east in (103.02, 103.06) for row in (5, 15))
    np.testing.assert_allclose(ring(path, [10, 5, 20, 10]), expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.png", "PNG")])
def test_in_a_projected_system_that_is_turned(tmp_path, save_tiff, name, driver):
    grid = Affine(8, 6, 450_000, 6, -8, 6_800_000)
    path = save_tiff(tmp_path / name, BLANK, driver=driver, crs="EPSG:3857", transform=grid)
    x, y = np.array([(450_000 + 8 * x + 6 * y, 6_800_000 + 6 * x - 8 * y) for x in (10, 30) for y in (5, 15)]).T
    expected = np.degrees([x / RADIUS, np.arctan(np.sinh(y / RADIUS))]).T  # Mercator's own formula
    np.testing.assert_allclose(ring(path, [10, 5, 20, 10]), sorted(expected.tolist()), atol=1e-7, rtol=0)


def test_in_utm(tmp_path, save_tiff):
    """Zone 31 has its central meridian at 3 degrees east, and 4,984,944.378 m of it lead to 45 degrees north."""
    grid = Affine(10, 0, 500_000 - 100, 0, -10, 0.9996 * 4_984_944.378 + 50)
    path = save_tiff(tmp_path / "a.tif", BLANK, crs="EPSG:32631", transform=grid)
    assert np.abs(ring(path, [10, 5, 20, 10]) - [3, 45]).max(axis=1).min() < 1e-7


def test_a_box_on_the_180th_meridian_stays_small(tmp_path, save_tiff):
    path = save_tiff(tmp_path / "a.tif", BLANK, crs="EPSG:4326", transform=Affine(0.001, 0, 179.98, 0, -0.001, 1))
    assert ring(path, [10, 5, 20, 10])[:, 0] == pytest.approx([179.99, 179.99, 180.01, 180.01])
    assert ring(path, [30, 5, 20, 10])[:, 0] == pytest.approx([-179.99, -179.99, -179.97, -179.97])


def swath(pixels, east, north):
    """Degrees for pixels of 10 m in ground range, 350 km to the right of a track with a heading of -12 degrees."""
    across, along = (10 * np.asarray(pixels, float) + [350_000, 0]).T / RADIUS
    east, north, heading = np.radians([east, north, -12])
    up = np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    sunrise = np.array([-np.sin(east), np.cos(east), 0])
    ahead = np.cos(heading) * np.cross(up, sunrise) + np.sin(heading) * sunrise
    track = np.outer(np.cos(along), up) + np.outer(np.sin(along), ahead)
    x, y, z = (np.cos(across)[:, None] * track + np.outer(np.sin(across), np.cross(ahead, up))).T
    return np.degrees([np.arctan2(y, x), np.arcsin(z)]).T


@pytest.mark.parametrize(("east", "north"), [(100, 1), (0, 56), (10, 78), (174, 50)])
def test_with_ground_control_points_as_sentinel_1_has_them(tmp_path, save_tiff, east, north):
    grid = [(x, y) for y in np.linspace(0, 16_999, 10) for x in np.linspace(0, 24_999, 21)]
    points = [GroundControlPoint(y, x, *at) for (x, y), at in zip(grid, swath(grid, east, north), strict=True)]
    path = save_tiff(tmp_path / "a.tif", BLANK, crs="EPSG:4326", gcps=points)
    pixels = np.random.default_rng(0).uniform(0, [25_000, 17_000], (2000, 2))
    truth = swath(pixels, east, north)
    error = (placing(path)(pixels) - truth + 180) % 360 - 180
    metres = RADIUS * np.radians(np.hypot(error[:, 0] * np.cos(np.radians(truth[:, 1])), error[:, 1]))
    assert metres.max() < 2


@pytest.mark.parametrize(
    "profile",
    [
        {"transform": Affine(10, 0, 5000, 0, -10, 5000)},
        {"transform": Affine(10, 0, 5000, 0, -10, 5000), "crs": "EPSG:4326"},
        {"transform": Affine(10, 0, 5000, 0, -10, 5000), "crs": 'LOCAL_CS["quay",UNIT["metre",1]]'},
        {"gcps": [GroundControlPoint(0, 0, 3, 50), GroundControlPoint(9, 9, 3.1, 50)], "crs": "EPSG:4326"},
    ],
)
def test_an_image_that_cannot_be_placed_says_so(tmp_path, save_tiff, profile):
    assert placing(save_tiff(tmp_path / "plain.tif", BLANK)) is None
    with pytest.warns(InputWarning, match="cannot be put on a map"):
        assert placing(save_tiff(tmp_path / "a.tif", BLANK, **profile)) is None
