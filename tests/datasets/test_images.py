import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from shipbench.datasets import limits
from shipbench.datasets.audit import audit
from shipbench.datasets.errors import InputError
from shipbench.datasets.headers import read_header
from shipbench.datasets.images import find_images, read_image
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import make_split

COLOURS = np.random.default_rng(0).integers(0, 255, (20, 30, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "RGB"),
        ("a.jpeg", "L"),
        ("船 é.png", "RGBA"),
        ("a.png", "P"),
        ("a.png", "LA"),
        ("a.png", "1"),
        ("a.tif", "RGB"),
        ("a.tiff", "P"),
        ("a.bmp", "L"),
        ("a.webp", "RGB"),
    ],
)
def test_every_kind_of_image_reads_as_pillow_shows_it(files, name, mode):
    path = files.path(name)
    Image.fromarray(COLOURS).convert(mode).save(path)
    files.text(f"{path.stem}.txt", "0 .5 .5 .2 .2")
    (sample,) = open_dataset(files.root).samples
    pixels = read_image(sample.path)
    assert (sample.width, sample.height, pixels.dtype) == (30, 20, np.uint8)
    with Image.open(path) as image:
        np.testing.assert_allclose(pixels, np.asarray(image.convert("RGB")), atol=2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 8])
def test_exif_rotation_turns_size_and_pixels_alike(files, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = files.image(f"a.{suffix}", COLOURS, exif=exif)
    with Image.open(files.image("plain." + suffix, COLOURS)) as plain:
        plain.load()
        plain.getexif()[0x0112] = orientation
        upright = np.asarray(ImageOps.exif_transpose(plain))
    np.testing.assert_allclose(read_image(path), upright, atol=2)
    assert read_header(path)[:2] == upright.shape[1::-1]


@pytest.mark.parametrize(
    ("name", "kind", "low", "high", "channels"),
    [
        ("a.tif", np.uint16, 10, 200, 1),
        ("a.tif", np.uint16, 30_000, 31_000, 3),
        ("a.png", np.uint16, 0, 4095, 3),
        ("a.tif", np.int16, -300, 300, 1),
        ("a.tif", np.float32, 1e-5, 1e-3, 1),
        ("a.tif", np.float32, -30, -5, 3),
        ("a.tif", np.float64, 500, 9000, 1),
    ],
)
def test_the_percentile_stretch_is_linear_and_the_audit_names_the_setting(files, name, kind, low, high, channels):
    ramp = np.linspace(low, high, 2000).reshape(40, 50, 1).repeat(channels, axis=2).astype(kind)
    cv2.imwrite(str(files.path(name)), ramp, (cv2.IMWRITE_TIFF_COMPRESSION, 1) if ".tif" in name else ())
    files.text("a.txt", "")
    expected = ((np.linspace(0, 1, 2000) - 0.005) / 0.99).clip(0, 1) * 255
    np.testing.assert_allclose(read_image(files.root / name, stretch="percentile")[..., 0].ravel(), expected, atol=2)
    assert "`stretch`" in audit(open_dataset(files.root)).text()


def test_missing_values_and_sparse_targets_do_not_blank_an_image(files):
    values = np.zeros((40, 50), np.float32)
    values[0, :4] = np.nan, -3.4e38, np.inf, 0.25
    assert read_image(files.image("a.tif", values))[0, :5, 0].tolist() == [0, 0, 0, 255, 0]
    assert (read_image(files.image("b.tif", np.full((4, 4), 900, np.uint16))) == 128).all()


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp"])
@pytest.mark.parametrize("kept", [0.5, 0.95])
def test_a_truncated_image_is_named_before_training(files, suffix, kept):
    files.yolo("a")
    path = files.image(f"b.{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    dataset = open_dataset(files.root)
    for attempt in (lambda: make_split(dataset), lambda: read_image(path)):
        with pytest.raises(InputError, match=f"b.{suffix}: the image is truncated"):
            attempt()
    assert ("damaged image", path.name) in [(problem.kind, problem.file) for problem in audit(dataset).problems]


def test_a_file_that_is_no_image_is_named(files):
    files.yolo("a")
    files.text("b.jpg", "<html>")
    with pytest.raises(InputError, match=r"b.jpg: not an image"):
        open_dataset(files.root)


def test_billions_of_pixels_are_refused_from_the_header(files):
    path = files.image("a.png")
    content = path.read_bytes()
    chunk = b"IHDR" + struct.pack(">II", 60_000, 60_000) + content[24:29]
    path.write_bytes(content[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:])
    files.text("a.txt", "")
    for attempt in (lambda: open_dataset(files.root), lambda: read_image(path)):
        with pytest.raises(InputError, match=f"limit of {limits.PIXELS:,} pixels"):
            attempt()


def test_what_systems_leave_behind_is_ignored(files):
    files.yolo("a")
    for junk in (".DS_Store", "Thumbs.db", "__MACOSX/a.jpg", "._a.jpg", "._a.txt", ".ipynb_checkpoints/a.txt"):
        files.text(junk, "\0\5\26\7")
    dataset = open_dataset(files.root)
    assert ([sample.name for sample in dataset.samples], dataset.problems) == (["a"], ())
    assert find_images([files.root, files.root / "a.jpg"]) == [files.root / "a.jpg"]


def test_a_path_without_images_is_refused(files):
    for path in (files.root / "gone", files.text("empty/a.txt", "").parent):
        with pytest.raises(InputError, match=path.name):
            find_images([path])
