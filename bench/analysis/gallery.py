"""The figures that show test images. Which images is settled by the labels alone, never by how a model did."""

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.cache import DAMAGE
from shipbench.analysis.results import Results
from shipbench.datasets.dataset import Pixels, Sample
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.images import open_image
from shipbench.datasets.windows import Framing, Window, close_up
from shipbench.evaluation.errors import image_outcome
from shipbench.records.schema import HEATMAPS
from shipbench.reports.figures import gallery
from shipbench.reports.plot import Plot
from shipbench.studies.recipe import Recipe

SCENES = 4


def typical_and_crowded(samples: Sequence[Sample], count: int) -> list[Sample]:
    """Images with objects, spread from the median number of objects to nearly the most."""
    ordered = sorted((sample for sample in samples if len(sample.labels)), key=lambda sample: len(sample.labels))
    places = np.linspace(0.5, 0.95, count) if len(ordered) > 2 * count else np.linspace(0, 0.999, count)
    return list(dict.fromkeys(ordered[int(place * len(ordered))] for place in places if ordered))


def framing_of(results: Results, row: str) -> Framing:
    return (results.rows.records(row)[0].recipe or Recipe()).framing


def read_scenes(results: Results, windows: Mapping[Sample, Window], framing: Framing) -> list[gallery.Scene]:
    """A window on each of the images that are still on disk as they were."""
    scenes = []
    for sample, window in windows.items():
        with (
            suppress(KeyError, InputError, OSError),
            open_image(Path(results.data.paths[sample.name]), framing.bands, framing.stretch) as image,
        ):
            if (image.height, image.width) == (sample.height, sample.width):
                truth = sample.boxes[~(sample.crowd | sample.difficult)]
                scenes.append(gallery.Scene(sample.name, image.read(window), truth, window[:2]))
    return scenes


def _part(heat: Pixels, spanned: Window, wanted: Window) -> Pixels:
    left, top, right, bottom = np.tile(np.divide(heat.shape, spanned.shape)[::-1], 2) * wanted.inside(spanned)
    return heat[math.floor(top) : math.ceil(bottom), math.floor(left) : math.ceil(right)]


def detections(analysis: Analysis) -> Plot | None:
    results, rows = analysis.results, analysis.pictured
    samples = results.store.truth[0]
    subsets = [frozenset(names) for names in results.evidence.subsets.values()][:SCENES]
    pools = [[sample for sample in samples if sample.name in names] for names in subsets] or [list(samples)]
    chosen = dict.fromkeys(sample for pool in pools for sample in typical_and_crowded(pool, SCENES // len(pools)))
    shown = {sample: close_up(sample) for sample in chosen}
    if not rows or not (scenes := read_scenes(results, shown, framing_of(results, rows[0]))):
        return None
    found = [[image_outcome(results.evidence.runs[row][0], scene.name) for row in rows] for scene in scenes]
    outcomes = [[gallery.DrawnBoxes(one.hits, one.false_alarms, one.misses) for one in line] for line in found]
    caption = (
        "Detections of each model's first seed at score 0.5 and IoU 0.5: ground truth in green, hits in yellow, false "
        "alarms in red and misses in blue. Images were chosen by their number of objects, not by any model's results."
    )
    if any(window.shape != (sample.height, sample.width) for sample, window in shown.items()):
        caption += " Of a large scene, the busiest part is shown."
    titles = [results.label(row) for row in rows]
    draw = partial(gallery.detections, scenes=scenes, titles=titles, outcomes=outcomes)
    return Plot("detections", caption, draw, photograph=True, legend=results.key_to(titles))


def heatmaps(analysis: Analysis) -> Plot | None:
    results = analysis.results
    maps: dict[str, dict[str, Pixels]] = {}
    for row in analysis.pictured:
        if (path := results.folder.run(results.keys[row][0]) / HEATMAPS).exists():
            try:
                with path.open("rb") as file:
                    maps[row] = dict(np.load(file))
            except DAMAGE:
                message = f"{path}: the file is damaged, so its maps are left out. Run the study again to restore it."
                warnings.warn(message, InputWarning, stacklevel=1)
    shared = [sample for sample in results.store.truth[0] if maps and all(sample.name in own for own in maps.values())]
    framings, chosen = [framing_of(results, row) for row in maps], typical_and_crowded(shared, SCENES)
    # Each map spans its own model's view. The views have one centre, so all the maps cover the least of them.
    views = {sample.name: [framing.view(sample) for framing in framings] for sample in chosen}
    least = {name: min(own, key=lambda view: view.shape) for name, own in views.items()}
    if not chosen or not (scenes := read_scenes(results, {one: least[one.name] for one in chosen}, framings[0])):
        return None
    heats = [
        [_part(own[name], view, least[name]) for own, view in zip(maps.values(), views[name], strict=True)]
        for name in (scene.name for scene in scenes)
    ]
    caption = (
        "Grad-CAM of each model's first seed: where the evidence for its most confident boxes lies. "
        "Each map is scaled to its own peak, so colours do not compare across panels."
    )
    titles = [results.label(row) for row in maps]
    draw = partial(gallery.heatmaps, scenes=scenes, titles=titles, maps=heats)
    return Plot("grad-cam", caption, draw, photograph=True, legend=results.key_to(titles))
