"""Simulated datasets on disk, in the layouts of the real ones."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from shipbench.datasets.dataset import Pixels
from shipbench.datasets.errors import InputError
from shipbench.datasets.known import SIMULATED_MARK
from shipbench.datasets.simulator.scene import Box, render

CHIP = 256
INSHORE_EVERY = 5  # SSDD has one inshore image in five too
TEST_EVERY = 5


def simulate(folder: Path, images: int = 600, seed: int = 0, size: tuple[int, int] = (500, 350)) -> None:
    """Write a dataset in SSDD's VOC layout, with train and test lists and inshore and offshore subsets.

    Every fifth image, from the second, is a test image. Each side of an image lies within 15% of `size`.
    """
    if min(size) < 32:
        raise InputError(f"size {size}: a simulated image needs sides of 32 pixels or more.")
    _begin(folder, images, "JPEGImages", "Annotations", "ImageSets/Main")

    def write(number: int) -> tuple[str, str, str]:
        rng = np.random.default_rng([seed, number])
        width, height = (np.array(size) * rng.uniform(0.85, 1.15, 2)).astype(int).tolist()
        inshore = (number + number // TEST_EVERY) % INSHORE_EVERY == 1
        ships = int(rng.geometric(0.3 if inshore else 0.55))
        scene, name = render(rng, width, height, ships, inshore), f"{number + 1:06d}"
        _write_jpeg(folder / "JPEGImages" / f"{name}.jpg", scene.pixels)
        (folder / "Annotations" / f"{name}.xml").write_text(_voc(name, width, height, scene.boxes))
        return name, "test" if number % TEST_EVERY == 1 else "train", "inshore" if inshore else "offshore"

    lists = defaultdict(list)
    with ThreadPoolExecutor(4) as pool:
        for name, part, subset in pool.map(write, range(images)):
            lists[part].append(name)
            lists[f"{part}_{subset}"].append(name)
    for title, names in lists.items():
        (folder / "ImageSets" / "Main" / f"{title}.txt").write_text("\n".join(names) + "\n")


def simulate_chips(folder: Path, images: int = 1000, seed: int = 0, grid: int = 7) -> None:
    """Write 256 x 256 chips in SAR-Ship-Dataset's layout: one flat folder of .jpg and YOLO .txt files, and no split.

    Each scene is cut into `grid` x `grid` chips, named `scene_row_column`. Neighbours have half their area in common.
    """
    _begin(folder, images)
    step, side = CHIP // 2, CHIP // 2 * (grid + 1)

    def write(number: int) -> None:
        rng = np.random.default_rng([seed, number, grid])
        scene = render(rng, side, side, (grid + 1) ** 2 // 3 + 1, inshore=number % INSHORE_EVERY == 1)
        for chip in range(min(grid * grid, images - number * grid * grid)):
            row, column = divmod(chip, grid)
            top, left, name = row * step, column * step, f"{number:05d}_{row:02d}_{column:02d}"
            _write_jpeg(folder / f"{name}.jpg", scene.pixels[top : top + CHIP, left : left + CHIP])
            (folder / f"{name}.txt").write_text(_yolo(scene.boxes, left, top))

    (folder / "classes.txt").write_text("ship\n")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(-(-images // (grid * grid)))))


def _begin(folder: Path, images: int, *inner: str) -> None:
    if images < 1:
        raise InputError(f"{images} images: a simulated dataset needs one or more.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already holds files. Give a new or empty folder.")
    for name in ("", *inner):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / SIMULATED_MARK).write_text("shipbench simulated these images. This file marks every result on them.\n")


def _write_jpeg(path: Path, pixels: Pixels) -> None:
    path.write_bytes(cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes())


def _voc(name: str, width: int, height: int, boxes: Sequence[Box]) -> str:
    objects = "".join(
        "  <object><name>ship</name><difficult>0</difficult><bndbox>"
        f"<xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>\n"
        for left, top, right, bottom in boxes
    )
    size = f"<size><width>{width}</width><height>{height}</height><depth>1</depth></size>"
    return f"<annotation>\n  <filename>{name}.jpg</filename>\n  {size}\n{objects}</annotation>\n"


def _yolo(boxes: Sequence[Box], left: int, top: int) -> str:
    """The rows for the ships that show in a chip, cut to its edges."""
    cut = (np.array(boxes).reshape(-1, 4) - (left, top, left, top)).clip(0, CHIP) / CHIP
    shown = cut[(cut[:, 2:] - cut[:, :2] >= 3 / CHIP).all(axis=1)]
    return "".join(f"0 {(a + c) / 2} {(b + d) / 2} {c - a} {d - b}\n" for a, b, c, d in shown.tolist())
