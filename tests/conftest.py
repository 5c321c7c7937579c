import os
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pytest
from PIL import Image

REAL_DATA = Path(os.environ["SHIPBENCH_DATA"]).resolve() if os.environ.get("SHIPBENCH_DATA") else None


def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.real_data)


@pytest.fixture(scope="session", autouse=True)
def sealed(tmp_path_factory):
    """No test reaches the network, the user's cache or, unless it asks for them, the real datasets."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHIPBENCH_OFFLINE", "1")
        patch.setenv("SHIPBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SHIPBENCH_DATA", raising=False)
        yield


@pytest.fixture
def real_data(monkeypatch):
    """The folder of real datasets, with $SHIPBENCH_DATA set to it."""
    if REAL_DATA is None or not (REAL_DATA / "reference").is_dir():
        pytest.skip("set SHIPBENCH_DATA to the folder of real datasets and references")
    monkeypatch.setenv("SHIPBENCH_DATA", str(REAL_DATA))
    return REAL_DATA


@pytest.fixture(scope="session")
def draw_shapes():
    """`draw_shapes(folder, images, classes)` writes a VOC dataset of coloured blocks on noise; a class is a colour."""
    colours = [(240, 60, 40), (40, 230, 60), (70, 90, 250)]

    def draw(folder, images=12, classes=("ship",), size=(128, 96), seed=0):
        rng = np.random.default_rng(seed)
        for part in ("Annotations", "JPEGImages", "ImageSets/Main"):
            (folder / part).mkdir(parents=True)
        names = [f"{index:03}" for index in range(images)]
        width, height = size
        for index, name in enumerate(names):
            pixels = rng.integers(0, 70, (height, width, 3), dtype=np.uint8)
            objects = ""
            for half in range(2):
                label = (2 * index + half) % len(classes)
                w, h = rng.integers(width // 6, width // 3), rng.integers(height // 4, height // 2)
                x, y = half * width // 2 + rng.integers(2, width // 2 - w - 2), rng.integers(2, height - h - 2)
                pixels[y : y + h, x : x + w] = colours[label] - pixels[y : y + h, x : x + w] // 2
                box = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax>"
                objects += f"<object><name>{escape(classes[label])}</name><bndbox>{box}</bndbox></object>"
            Image.fromarray(pixels).save(folder / "JPEGImages" / f"{name}.png")
            (folder / "Annotations" / f"{name}.xml").write_text(f"<annotation>{objects}</annotation>")
        held_out = max(1, images // 4)
        (folder / "ImageSets/Main/train.txt").write_text("\n".join(names[:-held_out]))
        (folder / "ImageSets/Main/test.txt").write_text("\n".join(names[-held_out:]))
        return folder

    return draw
