import numpy as np
import pytest
import rasterio
from PIL import Image

from shipbench.datasets import images
from shipbench.datasets.audit import audit
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import open_image, read_image
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.windows import Window

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

SHIP = np.s_[50:62, 90:120]


def amplitude(looks=1, shape=(96, 160), seed=0):
    """Speckled sea whose mean intensity is 100 squared, with a ship 20 dB above it."""
    values = 100 * np.sqrt(np.random.default_rng(seed).gamma(looks, 1 / looks, shape))
    values[SHIP] = 1000
    return values.round().clip(1)


def decibels(values):
    return 20 * np.log10(values) - 65.01


def write(path, bands, dtype, names=None, mask=None, **profile):
    count, height, width = np.shape(bands)
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=dtype, **profile) as file:
        file.write(np.asarray(bands).astype("complex64" if dtype == "complex_int16" else dtype))
        if names:
            file.descriptions = names
        if mask is not None:
            file.write_mask(mask)
    return path


def assert_shows_the_ship(pixels):
    sea = np.delete(pixels, SHIP[0], axis=0)
    assert 20 < np.median(sea) < 50
    assert pixels[SHIP].min() > max(200, int(sea.max()) + 15)


@pytest.mark.parametrize(
    ("count", "dtype", "profile"),
    [
        (3, "uint16", {"interleave": "band"}),
        (3, "float32", {"interleave": "band"}),
        (2, "uint16", {"interleave": "pixel"}),
        (2, "float32", {}),
        (4, "float32", {"compress": "deflate", "predictor": 3}),
        (5, "float64", {"compress": "lzw"}),
        (1, "float32", {"nbits": 16}),
        (1, "uint16", {"compress": "zstd", "tiled": True, "blockxsize": 32, "blockysize": 32}),
        (1, "int32", {"bigtiff": "yes", "endianness": "big"}),
        (1, "uint16", {"nbits": 12, "bigtiff": "yes"}),
        (1, "float32", {"compress": "lerc"}),
        (1, "complex64", {}),
        (2, "complex_int16", {}),
    ],
)
def test_any_layout_of_a_tiff_gives_the_same_picture(files, count, dtype, profile):
    values = amplitude()
    phases = 1j ** np.random.default_rng(1).integers(0, 4, values.shape) if "complex" in dtype else 1
    path = write(files.path("sea #1 é!.tif"), [values * phases] * count, dtype, **profile)
    with open_image(values) as plain:
        np.testing.assert_allclose(read_image(path), plain.read(), atol=1)
    assert_shows_the_ship(read_image(path))
    files.text(f"{path.stem}.txt", "0 .5 .5 .2 .2")
    dataset = open_dataset(files.root)
    assert (dataset.samples[0].width, dataset.samples[0].height) == (160, 96)
    assert [problem.kind for problem in audit(dataset).problems] == ["more than 8 bits"]
    assert sorted(file.suffix for file in files.root.iterdir()) == [".tif", ".txt"]


@pytest.mark.parametrize("looks", [1, 5])
def test_amplitude_intensity_and_decibels_give_one_picture(tmp_path, looks):
    values = amplitude(looks)
    forms = values, values**2 * 1e-6, decibels(values)
    first, *others = (read_image(write(tmp_path / "a.tif", [form], "float32")) for form in forms)
    assert_shows_the_ship(first)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1)


@pytest.mark.parametrize("looks", [1, 5])
def test_no_sea_pixel_of_a_sparse_scene_is_as_bright_as_its_ship(looks):
    with open_image(amplitude(looks, (1000, 1000))) as image:
        assert_shows_the_ship(image.read())


def test_a_ship_stands_out_where_most_of_the_image_is_land():
    values = amplitude(shape=(320, 160))
    values[112:] *= 4
    with open_image(values) as image:
        assert_shows_the_ship(image.read()[:112])


@pytest.mark.parametrize(
    ("fill", "declared"), [(-32768, -32768), (-9999, -9999), (99, 99), (np.nan, None), (0, None), (-9999, None)]
)
def test_a_border_without_data_is_black_and_changes_nothing_else(tmp_path, fill, declared):
    values = decibels(amplitude())
    bordered = np.hstack([np.full((96, 320), fill), values])
    pixels = read_image(write(tmp_path / "a.tif", [bordered], "float32", nodata=declared))
    assert not pixels[:, :320].any()
    np.testing.assert_array_equal(pixels[:, 320:], read_image(write(tmp_path / "b.tif", [values], "float32")))


def test_eight_bits_stay_as_they_are_but_for_missing_data(tmp_path):
    values = np.arange(256).reshape(16, 16)
    declared = read_image(write(tmp_path / "a.tif", [values], "uint8", nodata=255))
    masked = read_image(write(tmp_path / "b.tif", [values], "uint8", mask=values < 255))
    assert declared[..., 0].ravel().tolist() == masked[..., 0].ravel().tolist() == [*range(255), 0]


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("1", {}),
        ("LA", {}),
        ("RGBA", {}),
        ("CMYK", {}),
        ("YCbCr", {"compression": "jpeg"}),
        ("L", {"tiffinfo": {262: 0}}),
    ],
)
def test_a_tiff_from_a_photo_editor_reads_as_pillow_shows_it(tmp_path, mode, options):
    ramp = np.linspace(0, 1, 32 * 32).reshape(32, 32, 1) * [250, 90, 160, 255]
    Image.fromarray(ramp.astype(np.uint8)).convert(mode).save(tmp_path / "a.tif", **options)
    with Image.open(tmp_path / "a.tif") as image:
        np.testing.assert_allclose(read_image(tmp_path / "a.tif"), np.asarray(image.convert("RGB")), atol=3)


def test_bands_are_chosen_by_number_or_name(tmp_path):
    vv, vh = amplitude(seed=1), amplitude(seed=2) / 3
    path = write(tmp_path / "a.tif", [np.full_like(vv, 38), vv, vh], "float32", names=("angle", "VV", "VH"))
    red, green = (read_image(write(tmp_path / "b.tif", [band], "float32"))[..., 0] for band in (vh, vv))
    np.testing.assert_allclose(read_image(path, ("vh", 2)), np.dstack([red, green, red / 2 + green / 2]), atol=0.5)
    np.testing.assert_array_equal(read_image(path, ("VV",)), np.dstack([green] * 3))
    with pytest.raises(InputError, match=r"a.tif: has no band HH. Choose `bands` from: 1 \(angle\), 2 \(VV\), 3"):
        read_image(path, ("HH",))


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_a_large_raster_has_one_stretch_for_all_its_windows(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(images, "AT_ONCE", 50_000)
    values = amplitude(shape=(1200, 300))
    values[1000:] *= 3
    with open_image(write(tmp_path / "a.tif", [values], dtype)) as image:
        whole, part = image.read(), image.read(Window(20, 1050, 220, 1150))
        reduced = image.reduced(40_000)
    assert_shows_the_ship(whole[:1000])
    np.testing.assert_array_equal(part, whole[1050:1150, 20:220])
    assert np.median(part) > 2.5 * np.median(whole[:1000])
    means = whole[..., 0].reshape(400, 3, 100, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(reduced[..., 0], means, atol=0.6)


def test_a_thin_slice_of_data_in_an_empty_raster_is_found(monkeypatch):
    monkeypatch.setattr(images, "AT_ONCE", 100_000)
    values = np.zeros((20_000, 160), np.uint16)
    values[:96] = amplitude()
    with open_image(values) as image:
        assert_shows_the_ship(image.read(Window(0, 0, 160, 96)))


def test_a_file_that_is_one_compressed_strip_is_decoded_once(tmp_path, monkeypatch):
    monkeypatch.setattr("shipbench.datasets.rasters.CACHE_BYTES", 200_000)
    path = write(tmp_path / "a.tif", [amplitude(shape=(900, 900))], "uint16", compress="deflate", blockysize=900)
    with open_image(path) as image:
        first = image.read(Window(0, 0, 200, 200))
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
        np.testing.assert_array_equal(image.read(Window(0, 0, 200, 200)), first)


def test_only_a_damaged_tiff_is_called_damaged(tmp_path):
    content = write(tmp_path / "a.tif", [amplitude()], "uint16").read_bytes()
    (tmp_path / "cut.tif").write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=r"cut.tif: the image is truncated or damaged"):
        read_image(tmp_path / "cut.tif")
    compression = b"\x03\x01\x03\x00\x01\x00\x00\x00"
    (tmp_path / "jp2.tif").write_bytes(content.replace(compression + b"\x01\x00", compression + b"\x98\x87"))
    with pytest.raises(InputError, match=r"jp2.tif: GDAL cannot read this kind of TIFF .*codec"):
        read_image(tmp_path / "jp2.tif")


def test_side_files_change_nothing(tmp_path):
    path = write(tmp_path / "a.tif", [amplitude()], "uint16")
    band = '<PAMRasterBand band="1"><NoDataValue>1000</NoDataValue></PAMRasterBand>'
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert_shows_the_ship(read_image(path))


def test_a_real_sentinel_1_file_has_dark_water_and_bright_buildings(real_data):
    path = real_data / "scenes/sentinel1-vv-vh-db.tif"
    with rasterio.open(path) as file:
        vv = file.read(1)
    red = read_image(path)[..., 0]
    assert red[vv < -18].max() < 30 < np.median(red) < 100 < 200 < red[vv > 3].min()
