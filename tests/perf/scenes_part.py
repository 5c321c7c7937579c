"""A whole scene, from its file to boxes: one set of weights and one grid of windows, in SAHI and in shipbench."""

import subprocess
import sys
import time
from dataclasses import replace
from statistics import median

import numpy as np
import psutil
import rasterio
from arena import Contender, Line, as_detections, goal
from PIL import Image
from training_parts import trained

from shipbench.datasets.dataset import OBJECT_FIELDS, corners
from shipbench.datasets.images import read_image
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import score
from shipbench.records.schema import WEIGHTS

WIDTH = 7000
AP_FLOOR, TIMED_FLOOR = 0.001, 0.25
TURNS = 3
RASTERS = (1600, 1600), (12_500, 8500), (25_000, 17_000)


def pasted(samples, path):
    """The images, unscaled, edge to edge in rows on one black scene. Returns its sample, and each image's corner."""
    places, left, top, bottom = [], 0, 0, 0
    for sample in samples:
        if left + sample.width > WIDTH:
            left, top = 0, bottom
        places.append((left, top))
        left, bottom = left + sample.width, max(bottom, top + sample.height)
    pixels = np.zeros((bottom, WIDTH, 3), np.uint8)
    for sample, (left, top) in zip(samples, places, strict=True):
        pixels[top : top + sample.height, left : left + sample.width] = read_image(sample.path)
    Image.fromarray(pixels).save(path)
    objects = {field: np.concatenate([getattr(sample, field) for sample in samples]) for field in OBJECT_FIELDS}
    objects["boxes"][:, :2] += np.repeat(places, [len(sample.labels) for sample in samples], axis=0)
    return replace(samples[0], path=path, width=WIDTH, height=bottom, **objects), places


def twice(rows, scene):
    """The objects that have two boxes. A box belongs to the object that it fits best, if half of it lies inside."""
    boxes, truth = rows[rows[:, 4] >= TIMED_FLOOR, None, :4], corners(scene.boxes)
    sides = np.minimum(boxes[..., 2:], truth[:, 2:]) - np.maximum(boxes[..., :2], truth[:, :2])
    common, areas = sides.clip(0).prod(axis=2), (boxes[..., 2:] - boxes[..., :2]).prod(axis=2)
    best = (common / (areas + scene.boxes[:, 2:].prod(axis=1) - common)).argmax(axis=1)
    inside = common[np.arange(len(best)), best] > areas[:, 0] / 2
    return np.flatnonzero(np.bincount(best[inside]) > 1)


def race(arena, record, path):
    scene, places = pasted(arena.split.test, arena.work / "scene.tif")
    classes, framing = arena.split.dataset.classes, record.recipe.framing

    def scores(rows):
        found = score(match(as_detections([rows]), [scene], classes))
        return {"AP": 100 * found["AP"], "AP50": 100 * found["AP50"], "twice": len(twice(rows, scene))}

    def text(figures):
        return "AP {AP:.1f}, AP50 {AP50:.1f}; {twice} objects with two boxes".format(**figures)

    with Contender("stock_sahi", arena) as peer, Contender("ours", arena) as own:
        sides = peer.hold("Sliced", path / WEIGHTS, classes, framing, record.recipe.nms_iou), own.hold("Scenes", path)
        theirs, ours = (scores(ask("rows", scene.path, AP_FLOOR)) for ask in sides)
        turns = [[ask("seconds", scene.path, TIMED_FLOOR) for ask in sides] for _ in range(1 if arena.smoke else TURNS)]
        chips = sides[1]("one_by_one", [sample.path for sample in arena.split.test], AP_FLOOR)
    slow, fast = map(median, zip(*turns, strict=True))
    title = f"A scene of {scene.width:,} x {scene.height:,} in {framing.inputs(scene.height, scene.width)} windows"
    figures = f"{slow:.1f} s; {text(theirs)}", f"{fast:.1f} s; {text(ours)}"
    yield Line(f"{title}, SAHI", *figures, f"{slow / fast:.2f}x", goal(2, slow / fast, ours["AP"] >= theirs["AP"]))
    alone = scores(
        np.concatenate([np.add(rows, (*place, *place, 0, 0)) for rows, place in zip(chips, places, strict=True)])
    )
    verdict = "met" if ours["AP50"] >= alone["AP50"] - 1.5 else "MISSED"
    yield Line("The same images one by one, at that scale", text(alone), text(ours), goal=f"AP50 within 1.5: {verdict}")


def scenes(arena):
    yield from race(arena, *trained(arena, "yolov8-n", whole=True))


def _tiled(scene, path, width, height):
    """The scene, repeated, as a GeoTIFF of 16-bit amplitudes that has data everywhere."""
    row = np.tile(read_image(scene.path)[..., 0].astype(np.uint16) * 8 + 40, (1, -(-width // scene.width)))[:, :width]
    grid = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 400_000, 0, -10, 5_800_000)}
    with rasterio.open(path, "w", "GTiff", width, height, 1, dtype="uint16", **grid) as file:
        for top in range(0, height, len(row)):
            file.write(row[: height - top], 1, window=((top, min(height, top + len(row))), (0, width)))


def _predict(run, path, out):
    """The command's seconds, and its peak memory in GB."""
    began, peak = time.perf_counter(), 0
    words = [sys.executable, "-m", "shipbench", "predict", run, path, "--out", out, "--device", "cpu"]
    process = psutil.Popen(words, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"predict ended with status {process.returncode}.")
    return time.perf_counter() - began, peak / 1e9


def raster(arena):
    """`shipbench predict` as a whole process. The smallest raster shows what starting it costs."""
    scene, _ = pasted(arena.split.test, arena.work / "scene.tif")
    run, path = trained(arena, "yolov8-n", whole=True)[1], arena.work / "rasters" / "raster.tif"
    path.parent.mkdir(exist_ok=True)
    for width, height in RASTERS[: 1 if arena.smoke else None]:
        _tiled(scene, path, width, height)
        seconds, memory = _predict(run, path, arena.work / "raster-boxes")
        path.unlink()
        verdict = f"under 2 GB: {'met' if memory < 2 else 'MISSED'}"
        yield Line(
            f"`predict` on a 16-bit GeoTIFF of {width:,} x {height:,}",
            "",
            f"{seconds:.1f} s; {memory:.2f} GB",
            goal=verdict,
        )
