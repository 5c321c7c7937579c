import contextlib
import io

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from shipbench.datasets.dataset import Detections, Sample


def make_sample(name, boxes, labels=None, crowd=None, difficult=None, areas=None):
    boxes = np.array(boxes, float).reshape(-1, 4)

    def column(values, kind):
        return np.zeros(len(boxes), kind) if values is None else np.array(values, kind)

    areas = boxes[:, 2] * boxes[:, 3] if areas is None else np.array(areas, float)
    return Sample(
        name, None, 640, 640, boxes, column(labels, np.int64), areas, column(crowd, bool), column(difficult, bool)
    )


def make_detections(rows):
    """Rows of image, class, score, left, top, width, height."""
    rows = np.array(rows, float).reshape(-1, 7)
    return Detections(rows[:, 0].astype(np.int64), rows[:, 3:], rows[:, 2], rows[:, 1].astype(np.int64))


def make_scene(seed, images=12, classes=3, ties=True):
    """Boxes on a coarse grid, so that IoUs tie and fall on thresholds, and areas on the bounds of the size ranges."""
    rng = np.random.default_rng(seed)

    def boxes(count):
        return np.c_[rng.integers(0, 6, (count, 2)) * 8, rng.choice([8, 16, 32, 40, 96, 120], (count, 2))]

    samples, rows = [], []
    for image in range(images):
        count = rng.choice([0, 1, 3, 9])
        truth, labels = boxes(count), rng.integers(0, classes, count)
        areas = truth[:, 2] * truth[:, 3] * rng.choice([1, 1, 0.6], count)
        samples.append(make_sample(f"{image:03}", truth, labels, *(rng.random((2, count)) < 0.12), areas))
        aimed, stray = rng.permutation(np.repeat(np.arange(count), rng.integers(0, 4, count))), rng.choice([0, 2, 12])
        found = np.r_[truth[aimed] + rng.choice([0, 0, 0, 2, -4], (len(aimed), 4)), boxes(stray)]
        scores = rng.random(len(found))
        named = np.r_[labels[aimed], rng.integers(0, classes, stray)]
        rows.extend(np.c_[np.full(len(found), image), named, scores.round(1) if ties else scores, found])
    return make_detections(rng.permutation(rows)), samples, [f"class {label}" for label in range(classes)]


def run_pycocotools(detections, samples, classes, limit=100):
    """COCOeval, accumulated, on detections in the canonical order. An area of -1 is its way to ignore an object."""
    objects = [
        {"image_id": image, "category_id": int(label), "bbox": box.tolist(), "iscrowd": int(crowd)}
        | {"area": -1 if difficult else area}
        for image, sample in enumerate(samples)
        for label, box, area, crowd, difficult in zip(
            sample.labels, sample.boxes, sample.areas, sample.crowd, sample.difficult, strict=True
        )
    ]
    columns = (detections.images, -detections.scores, -detections.boxes[:, 2:].prod(axis=1), detections.boxes)
    columns += (detections.labels,)
    results = [
        {"image_id": image, "category_id": label, "bbox": box, "score": -rank}
        for image, rank, _, box, label in sorted(zip(*(column.tolist() for column in columns), strict=True))
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(len(samples))],
            "categories": [{"id": label} for label in range(len(classes))],
            "annotations": [entry | {"id": number} for number, entry in enumerate(objects, 1)],
        }
        truth.createIndex()
        run = COCOeval(truth, truth.loadRes(results), "bbox")
        run.params.maxDets = [limit]
        run.evaluate()
        run.accumulate()
    return run


def pycocotools_scores(*case, **options):
    precision = run_pycocotools(*case, **options).eval["precision"][..., 0]  # [IoU, recall, class, size]
    parts = {"AP": precision[..., 0], "AP50": precision[0, ..., 0], "AP75": precision[5, ..., 0]}
    parts |= {"APs": precision[..., 1], "APm": precision[..., 2], "APl": precision[..., 3]}
    return {name: part[part > -1].mean() if (part > -1).any() else None for name, part in parts.items()}


@pytest.fixture
def sample():
    return make_sample


@pytest.fixture
def detected():
    return make_detections


@pytest.fixture
def scene():
    return make_scene


@pytest.fixture
def cocoeval():
    return run_pycocotools


@pytest.fixture
def oracle():
    return pycocotools_scores
