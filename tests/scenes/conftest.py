import json
import shutil
import sys
import warnings
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio

import shipbench

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def blobs():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(HERE)
        yield __import__("blobs")
    del sys.modules["blobs"]


@pytest.fixture(scope="session")
def sea():
    """`sea(height, width, ships)`: 16-bit speckle with slanting ships 20 dB above it, and their boxes."""

    def draw(height, width, ships, length=15, seed=0):
        rng = np.random.default_rng(seed)
        values = (100 * np.sqrt(rng.standard_gamma(5, (height, width), np.float32) / 5)).astype(np.uint16)
        pitch, boxes = 3 * length, []
        for cell in rng.choice((height // pitch) * (width // pitch), ships, replace=False):
            top, left = pitch * np.array(divmod(cell, width // pitch))
            hull = (
                rng.uniform(length, 2 * length, 2),
                (length * rng.uniform(0.9, 1.3), length / 3),
                rng.uniform(0, 180),
            )
            mask = cv2.fillConvexPoly(np.zeros((pitch, pitch), np.uint8), cv2.boxPoints(hull).round().astype(int), 1)
            values[top : top + pitch, left : left + pitch][mask > 0] = 1000
            boxes.append(np.add(cv2.boundingRect(mask), [left, top, 0, 0]))
        return values, np.array(boxes, float).reshape(-1, 4)

    return draw


@pytest.fixture(scope="session")
def save_tiff():
    def save(path, bands, names=None, driver="GTiff", **profile):
        bands = np.reshape(bands, (-1, *np.shape(bands)[-2:]))
        with (
            warnings.catch_warnings(action="ignore"),
            rasterio.open(path, "w", driver, *bands.shape[:0:-1], len(bands), dtype=bands.dtype, **profile) as file,
        ):
            file.write(bands)
            if names:
                file.descriptions = names
        return path

    return save


@pytest.fixture(scope="session")
def save_scenes(sea, save_tiff):
    """A YOLO dataset of TIFFs. `parts` gives each part's number of scenes."""

    def save(root, parts, side, ships, bands=lambda values: values, names=None):
        for seed, part in enumerate(part for part, count in parts.items() for _ in range(count)):
            values, boxes = sea(side, side, ships, seed=seed)
            for kind in ("images", "labels"):
                (root / kind / part).mkdir(parents=True, exist_ok=True)
            save_tiff(root / f"images/{part}/{seed}.tif", bands(values), names)
            rows = np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]]) / side
            np.savetxt(root / f"labels/{part}/{seed}.txt", rows, "0 %.8f %.8f %.8f %.8f")
        (root / "data.yaml").write_text(json.dumps({part: f"images/{part}" for part in parts} | {"names": ["ship"]}))
        return root

    return save


@pytest.fixture(scope="session")
def study(tmp_path_factory, save_scenes, blobs):
    """A finished study on scenes whose first band is an angle, with no setting but `bands`."""
    root = tmp_path_factory.mktemp("scenes")
    parts, names = {"train": 1, "val": 1, "test": 1}, ("angle", "VV")
    save_scenes(root / "data", parts, 1500, 130, lambda values: [np.full_like(values, 38), values], names)
    shutil.copy(HERE / "blobs.py", root)
    (root / "study.yaml").write_text("data: data\nrecipe: {bands: VV}\nrows: [{name: blobs, factory: blobs:build}]\n")
    return shipbench.run(root / "study.yaml", steps=2, out=root / "out", device="cpu")
