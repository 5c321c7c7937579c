"""The figures that show test images. Which images is settled by the labels alone, never by how a model did."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.cache import DAMAGE
from shipbench.analysis.results import Results
from shipbench.datasets.dataset import Pixels, Sample
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.images import read_image
from shipbench.evaluation.errors import image_outcome
from shipbench.records.schema import HEATMAPS
from shipbench.reports.figures import gallery
from shipbench.reports.figures.style import Plot

SCENES = 4


def typical_and_crowded(samples: Sequence[Sample], count: int) -> list[Sample]:
    """Images with objects, spread from the median number of objects to nearly the most."""
    ordered = sorted((sample for sample in samples if len(sample.labels)), key=lambda sample: len(sample.labels))
    places = np.linspace(0.5, 0.95, count) if len(ordered) > 2 * count else np.linspace(0, 0.999, count)
    return list(dict.fromkeys(ordered[int(place * len(ordered))] for place in places if ordered))


def _scenes(results: Results, samples: Sequence[Sample]) -> list[gallery.Scene]:
    """Those of the images that are still on disk as they were."""
    scenes = []
    for sample in samples:
        try:
            image = read_image(Path(results.data.paths[sample.name]))
        except (KeyError, InputError, OSError):
            continue
        if image.shape[:2] == (sample.height, sample.width):
            scenes.append(gallery.Scene(sample.name, image, sample.boxes[~(sample.crowd | sample.difficult)]))
    return scenes


def detections(analysis: Analysis) -> Plot | None:
    results, rows = analysis.results, analysis.featured
    samples = results.store.truth[0]
    subsets = [frozenset(names) for names in results.evidence.subsets.values()][:SCENES]
    pools = [[sample for sample in samples if sample.name in names] for names in subsets] or [list(samples)]
    chosen = dict.fromkeys(sample for pool in pools for sample in typical_and_crowded(pool, SCENES // len(pools)))
    if not rows or not (scenes := _scenes(results, list(chosen))):
        return None
    found = [[image_outcome(results.evidence.runs[row][0], scene.name) for row in rows] for scene in scenes]
    outcomes = [[gallery.DrawnBoxes(one.hits, one.false_alarms, one.misses) for one in line] for line in found]
    caption = (
        "Detections of each model's first seed at score 0.5 and IoU 0.5: ground truth in green, hits in yellow, false "
        "alarms in red and misses in blue. Images were chosen by their number of objects, not by any model's results."
    )
    titles = [results.label(row) for row in rows]
    draw = partial(gallery.detections, scenes=scenes, titles=titles, outcomes=outcomes)
    return Plot("detections", caption, draw, photograph=True, short=any(map(results.is_short, rows)))


def heatmaps(analysis: Analysis) -> Plot | None:
    results = analysis.results
    maps: dict[str, dict[str, Pixels]] = {}
    for row in analysis.featured:
        if (path := results.folder.run(results.keys[row][0]) / HEATMAPS).exists():
            try:
                with path.open("rb") as file:
                    maps[row] = dict(np.load(file))
            except DAMAGE:
                message = f"{path}: the file is damaged, so its maps are left out. Run the study again to restore it."
                warnings.warn(message, InputWarning, stacklevel=1)
    shared = [sample for sample in results.store.truth[0] if maps and all(sample.name in own for own in maps.values())]
    if not (scenes := _scenes(results, typical_and_crowded(shared, SCENES))):
        return None
    heats = [[own[scene.name] for own in maps.values()] for scene in scenes]
    caption = (
        "Grad-CAM of each model's first seed: where the evidence for its most confident boxes lies. "
        "Each map is scaled to its own peak, so colours do not compare across panels."
    )
    titles = [results.label(row) for row in maps]
    draw = partial(gallery.heatmaps, scenes=scenes, titles=titles, maps=heats)
    return Plot("grad-cam", caption, draw, photograph=True, short=any(map(results.is_short, maps)))
