"""Test images with each model's detections or heat, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from shipbench.datasets.dataset import Floats, Pixels, corners
from shipbench.reports.figures.style import WIDTH, wrap
from shipbench.reports.pictures import FALSE_ALARM, HIT, MISS, TRUTH, Colour

_KINDS = {"Ground truth": TRUTH, "Hit": HIT, "False alarm": FALSE_ALARM, "Miss": MISS}
_HEAT = "turbo"
_SIDE = 700  # pixels: more than a panel prints


@dataclass(frozen=True, eq=False)
class DrawnBoxes:
    """One model's work on one image. Boxes are [N, 4]: left, top, width, height."""

    hits: Floats
    false_alarms: Floats
    misses: Floats


@dataclass(frozen=True, eq=False)
class Scene:
    """A test image, or a part of one, and its objects."""

    name: str
    image: Pixels
    truth: Floats
    corner: tuple[int, int] = (0, 0)  # the part's left and top


def _rgb(colour: Colour) -> tuple[float, float, float]:
    return colour[0] / 255, colour[1] / 255, colour[2] / 255


def _frames(axes: Axes, boxes: Floats, colour: Colour) -> None:
    outlines = corners(boxes)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    axes.add_collection(
        PolyCollection(list(outlines), facecolors="none", edgecolors=[_rgb(colour)], linewidths=0.7), autolim=False
    )


def _panels(figure: Figure, scenes: Sequence[Scene], titles: Sequence[str]) -> list[list[Axes]]:
    """A row for each scene: the truth, then a panel for each title."""
    columns = len(titles) + 1
    heights = [float(np.clip(scene.image.shape[0] / scene.image.shape[1], 0.3, 1.2)) for scene in scenes]
    figure.set_size_inches(WIDTH, sum(heights) * (WIDTH - 0.5) / max(2.3, columns) + 0.85)
    rows = figure.subplots(
        len(scenes), columns, squeeze=False, height_ratios=heights, gridspec_kw={"wspace": 0, "hspace": 0}
    )
    for scene, row in zip(scenes, rows, strict=True):
        for axes in row:
            axes.set(xticks=[], yticks=[], frame_on=False)
        name = scene.name if len(scene.name) <= 16 else f"{scene.name[:8]}...{scene.name[-5:]}"
        row[0].set_ylabel(wrap(name, 16), fontsize=6.5)
        _show(row[0], scene)
        _frames(row[0], scene.truth, TRUTH)
    for axes, title in zip(rows[0], ["Ground truth", *titles], strict=True):
        axes.set_title(wrap(title, 100 // columns))
    return [list(row[1:]) for row in rows]


def _show(axes: Axes, scene: Scene, heat: Pixels | None = None) -> None:
    picture = Image.fromarray(scene.image)
    left, top = scene.corner
    extent = (left, left + picture.width, top + picture.height, top)
    picture.thumbnail((_SIDE, _SIDE))
    if heat is not None:
        levels = np.asarray(Image.fromarray(heat).resize(picture.size, Image.Resampling.BILINEAR))
        colours = Image.fromarray(matplotlib.colormaps[_HEAT](levels, bytes=True)).convert("RGB")
        picture = Image.blend(picture.convert("L").convert("RGB"), colours, 0.5)
    axes.imshow(np.asarray(picture), extent=extent, interpolation="none")


def detections(
    figure: Figure, scenes: Sequence[Scene], titles: Sequence[str], outcomes: Sequence[Sequence[DrawnBoxes]]
) -> None:
    """`outcomes[i][j]` is model j's on scene i."""
    for scene, row, results in zip(scenes, _panels(figure, scenes, titles), outcomes, strict=True):
        for axes, outcome in zip(row, results, strict=True):
            _show(axes, scene)
            for boxes, colour in ((outcome.hits, HIT), (outcome.misses, MISS), (outcome.false_alarms, FALSE_ALARM)):
                _frames(axes, boxes, colour)
    keys = [Patch(facecolor="#222222", edgecolor=_rgb(colour), linewidth=1.5) for colour in _KINDS.values()]
    figure.legend(keys, list(_KINDS), loc="outside upper center", ncols=len(keys))


def heatmaps(figure: Figure, scenes: Sequence[Scene], titles: Sequence[str], maps: Sequence[Sequence[Pixels]]) -> None:
    """`maps[i][j]`, of any size, spans scene i and explains model j."""
    for scene, row, heats in zip(scenes, _panels(figure, scenes, titles), maps, strict=True):
        for axes, heat in zip(row, heats, strict=True):
            _show(axes, scene, heat)
    scale = ScalarMappable(cmap=_HEAT)
    figure.colorbar(
        scale, ax=figure.axes, shrink=0.3, aspect=25, fraction=0.02, pad=0.01, label="Share of the map's peak"
    )
