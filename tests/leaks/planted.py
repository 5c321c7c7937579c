"""Plant changed copies among real images, and count those that the search finds.

    python tests/leaks/planted.py [IMAGES [DATASET ...]]

Each kind gets IMAGES (by default 100) pairs from each dataset (by default ssdd and hrsid-560). Both images of a pair
are saved as JPEG at a quality from 70 to 95. A kind's pairs are searched together, and no two come from images that the
audit links, so that a third image never helps.
"""

import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from shipbench.datasets.copies.finding import find_copies
from shipbench.datasets.copies.search import search
from shipbench.datasets.opening import open_dataset


def crop(image, width, height, rng):
    rows, columns = round(height * image.shape[0]), round(width * image.shape[1])
    top, left = rng.integers(image.shape[0] - rows + 1), rng.integers(image.shape[1] - columns + 1)
    return image[top : top + rows, left : left + columns]


def resized(image, zoom, rng):
    method = rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA])
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=int(method))


def zoomed(image, rng):
    """From a third to three times. A closer view is no larger than the image."""
    zoom = 3 ** rng.uniform(-1, 1)
    return image, resized(crop(image, *rng.uniform(0.75, 1, 2) / max(zoom, 1), rng), zoom, rng)


def mirrored(image, rng):
    return image, np.flip(image, rng.integers(2))


def turned(image, rng):
    return image, np.rot90(image, rng.integers(1, 4))


def quarter(image, rng):
    """Side by side, one above the other, or corner to corner."""
    height, width = (np.array(image.shape[:2]) * [(1, 4 / 7), (4 / 7, 1), (2 / 3, 2 / 3)][rng.integers(3)]).astype(int)
    return image[:height, :width], image[-height:, -width:]


def any_turn(image, rng):
    return np.rot90(image[:, :: rng.choice([1, -1])], rng.integers(4))


def zoomed_and_turned(image, rng):
    image, copy = zoomed(image, rng)
    return image, any_turn(copy, rng)


def quarter_and_turned(image, rng):
    image, copy = quarter(image, rng)
    return image, any_turn(copy, rng)


def all_at_once(image, rng):
    """A quarter in common, zoomed from a third to three times, and mirrored or turned."""
    image, copy = quarter_and_turned(image, rng)
    return image, resized(np.ascontiguousarray(copy), 3 ** rng.uniform(-1, 1), rng)


KINDS = (zoomed, mirrored, turned, quarter, zoomed_and_turned, quarter_and_turned, all_at_once)


def unrelated(data, count, rng):
    """The files of images that the audit does not link."""
    dataset = open_dataset(data)
    copies, chosen, barred = find_copies(dataset), [], set()
    pairs = copies.both_ways[0]
    for sample in rng.permutation(dataset.samples):
        if (node := copies.nodes[sample.name]) not in barred and len(chosen) < count:
            chosen.append(sample.path)
            barred |= {node, *pairs[pairs[:, 0] == node, 1].tolist()}
    return chosen


def plant(kind, originals, folder, rng):
    paths = []
    for original in originals:
        for image in kind(cv2.imread(str(original)), rng):
            paths.append(Path(folder, f"{len(paths)}.jpg"))
            cv2.imwrite(str(paths[-1]), np.ascontiguousarray(image), (cv2.IMWRITE_JPEG_QUALITY, rng.integers(70, 96)))
    return paths


def trial(data, kind, count, seed=0):
    """How many pairs were planted, how many of them were found, and how many other pairs."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    with tempfile.TemporaryDirectory() as folder:
        paths = plant(kind, unrelated(data, count, rng), folder, rng)
        pairs = search(paths)[0] // 2
    found = np.count_nonzero(pairs[:, 0] == pairs[:, 1])
    return len(paths) // 2, found, len(pairs) - found


def main(count=100, *datasets):
    for data in datasets or ("ssdd", Path(os.environ["SHIPBENCH_DATA"], "hrsid-560")):
        for kind in KINDS:
            planted, found, others = trial(data, kind, int(count))
            print(f"{Path(data).name:<12}{kind.__name__:<20}{found} of {planted}, and {others} other pairs", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
