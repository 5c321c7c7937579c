"""Pictures of pairs of images that share ground."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from shipbench.datasets.atomic import write_whole
from shipbench.datasets.copies.objects import lie_within
from shipbench.datasets.copies.pairs import Pair
from shipbench.datasets.copies.placements import common, invert
from shipbench.datasets.dataset import Dataset, Floats, Pixels, Sample, corners
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import read_image

HEIGHT, WIDEST, CAPTION = 320, 640, 46
GROUND, SHARED, OTHER = (255, 200, 0), (60, 60, 255), (0, 200, 255)  # BGR: blue, red and yellow


def draw_pairs(pairs: Sequence[Pair], dataset: Dataset, folder: Path) -> list[Path]:
    if dataset.root and dataset.root.is_dir() and folder.resolve().is_relative_to(dataset.root.resolve()):
        raise InputError(f"{folder}: lies inside the dataset, which is never written to. Give another folder.")
    samples = {sample.name: sample for sample in dataset.samples}

    def draw(number: int, pair: Pair) -> Path:
        back = None if pair.placement is None else invert(pair.placement)
        left = _panel(samples[pair.first], pair.placement, f"{pair.first_split} {pair.first}", "red: on shared ground")
        right = _panel(samples[pair.second], back, f"{pair.second_split} {pair.second}", pair.relation())
        names = "--".join(re.sub(r"[^\w.-]", "_", name)[:30] for name in (pair.first, pair.second))
        path = folder / f"{number:04d}-{names}.jpg"
        write_whole(path, cv2.imencode(".jpg", np.hstack([left, right]), (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes())
        return path

    try:
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(draw, count(1), pairs))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Give a folder that can be written.") from error


def _panel(sample: Sample, placement: Floats | None, *captions: str) -> Pixels:
    """BGR, with the ground that the other image shows too, and the objects on it, marked."""
    scale = min(HEIGHT / max(sample.height, 1), WIDEST / max(sample.width, 1))
    width, height = max(round(sample.width * scale), 1), max(round(sample.height * scale), 1)
    panel = np.full((CAPTION + HEIGHT, max(width, 520) + 8, 3), 255, np.uint8)
    if sample.path:
        method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
        picture = cv2.cvtColor(
            cv2.resize(read_image(sample.path), (width, height), interpolation=method), cv2.COLOR_RGB2BGR
        )
        boxes, size = corners(sample.boxes).reshape(-1, 2, 2), np.array([sample.width, sample.height])
        is_shared = np.zeros(len(boxes), np.bool_)
        if placement is not None:
            ground = np.array(common(placement))
            is_shared = lie_within((boxes / size).clip(0, 1), ground, size)
            first, last = (ground * (width - 1, height - 1)).round().astype(int).tolist()
            cv2.rectangle(picture, first, last, GROUND, 2)
        for (first, last), shared in zip((boxes * scale).clip(-1, WIDEST).astype(int).tolist(), is_shared, strict=True):
            cv2.rectangle(picture, first, last, SHARED if shared else OTHER, 1 + int(shared))
        panel[CAPTION : CAPTION + height, :width] = picture
    for line, caption in enumerate(captions):
        cv2.putText(panel, caption, (4, 17 + 20 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), lineType=cv2.LINE_AA)
    return panel
