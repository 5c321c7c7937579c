"""A whole scene, from its file to boxes: one set of weights and one grid of windows, in SAHI and in shipbench."""

from dataclasses import replace
from statistics import median

import numpy as np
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
    yield from race(arena, *trained(arena, "yolov8-n"))
