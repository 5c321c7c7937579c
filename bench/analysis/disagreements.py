"""The test images on which two rows disagree, for the page's browser. Each row is shown by its first seed."""

import json
from collections.abc import Mapping, Sequence
from itertools import combinations, zip_longest

import numpy as np
from PIL import Image

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.gallery import framing_of, read_scenes
from shipbench.datasets.dataset import Floats, Ints, Sample
from shipbench.datasets.windows import Window, around
from shipbench.evaluation.errors import ImageOutcome, false_alarms, image_outcome
from shipbench.evaluation.table import Matches
from shipbench.reports.figures.gallery import Scene
from shipbench.reports.page import jpeg_url

MOST_IMAGES, MOST_BYTES = 120, 4_500_000  # with the figures, the page stays under 10 MB
MOST_PIXELS = 150_000_000  # of the files that are opened, since all but TIFFs are decoded whole
SIDE, WINDOW = (
    640,
    1024,
)  # a picture's longer side, and how much of a large scene it spans

Pair = tuple[int, int]


def disagreements(tables: Sequence[Matches]) -> dict[Pair, Ints]:
    """For each pair, [images]: the objects that only one finds, plus the gap in their numbers of false alarms."""
    owners, count = tables[0].objects.images, len(tables[0].names)
    alarms = [false_alarms(table) for table in tables]
    return {
        (a, b): np.bincount(owners[tables[a].objects.found != tables[b].objects.found], minlength=count)
        + np.abs(alarms[a] - alarms[b])
        for a, b in combinations(range(len(tables)), 2)
    }


def browser(analysis: Analysis) -> dict[str, object] | None:
    """What `browser.js` reads. The pairs take turns to add their worst image, and the featured pair goes first."""
    results, samples = analysis.results, analysis.results.store.truth[0]
    if len(rows := results.trained_here()) < 2 or not samples:
        return None
    tables = [results.evidence.runs[row][0] for row in rows]
    first = [rows.index(row) for row in dict.fromkeys([*analysis.pictured, *rows])][:2]
    gaps = disagreements(tables)
    worst = {pair: np.argsort(-gap, kind="stable")[: np.count_nonzero(gap)] for pair, gap in gaps.items()}
    featured = worst[min(first), max(first)][: MOST_IMAGES // 3].tolist()
    turns = zip_longest(*(order[:MOST_IMAGES].tolist() for order in worst.values()))
    wanted = dict.fromkeys([*featured, *(image for turn in turns for image in turn if image is not None)])

    images: list[Mapping[str, object]] = []
    places: dict[int, int] = {}
    size = pixels = 0
    for image in list(wanted)[:MOST_IMAGES]:
        sample = samples[image]
        outcomes = [image_outcome(table, sample.name) for table in tables]
        window = _window(sample, outcomes)
        for scene in read_scenes(results, {sample: window}, framing_of(results, rows[first[0]])):
            shown = _shown(scene, window, sample, outcomes)
            pixels += sample.width * sample.height
            if size + (more := len(json.dumps(shown))) <= MOST_BYTES:
                size, places[image] = size + more, len(images)
                images.append(shown)
        if pixels > MOST_PIXELS:
            break
    pairs = {
        f"{a},{b}": {"total": len(order), "order": [places[image] for image in order.tolist() if image in places]}
        for (a, b), order in worst.items()
    }
    return (
        {"rows": list(map(results.label, rows)), "first": first, "pairs": pairs, "images": images} if images else None
    )


def _shown(scene: Scene, window: Window, sample: Sample, outcomes: Sequence[ImageOutcome]) -> dict[str, object]:
    picture = Image.fromarray(scene.image)
    picture.thumbnail((SIDE, SIDE))

    def inside(boxes: Floats) -> object:
        kept = ((boxes[:, :2] < window[2:]) & (boxes[:, :2] + boxes[:, 2:] > window[:2])).all(axis=1)
        return boxes[kept].round(1).tolist()

    return {
        "name": sample.name,
        "picture": jpeg_url(picture, 60),
        "window": [*window[:2], *window.shape[::-1]],
        "part": window.shape != (sample.height, sample.width),
        "boxes": [[inside(one.hits), inside(one.false_alarms), inside(one.misses)] for one in outcomes],
    }


def _window(sample: Sample, outcomes: Sequence[ImageOutcome]) -> Window:
    """All of a small image. Of a scene, whose objects would vanish, the part where the rows' errors differ most."""
    if max(sample.width, sample.height) <= 2 * WINDOW:
        return Window(0, 0, sample.width, sample.height)
    errors = [np.vstack([one.false_alarms, one.misses]) for one in outcomes]
    centres = [boxes[:, :2] + boxes[:, 2:] / 2 for boxes in errors]
    tried = np.vstack(centres)
    tried = tried[:: 1 + len(tried) // 200]
    near = [(np.abs(tried[:, None] - own) < WINDOW / 2).all(axis=2).sum(axis=1) for own in centres]
    x, y = tried[np.ptp(near, axis=0).argmax()]
    return around(x, y, WINDOW, sample.height, sample.width)
