"""Pictures of pairs of images that share a scene."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from shipbench.datasets.atomic import write_whole
from shipbench.datasets.dataset import Dataset, Pixels, Sample, corners
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import read_image

if TYPE_CHECKING:
    from shipbench.datasets.audit import Pair

HEIGHT, WIDEST, CAPTION = 320, 640, 28


def draw_pairs(pairs: Sequence["Pair"], dataset: Dataset, folder: Path) -> list[Path]:
    if dataset.root and dataset.root.is_dir() and folder.resolve().is_relative_to(dataset.root.resolve()):
        raise InputError(f"{folder}: lies inside the dataset, which is never written to. Give another folder.")
    samples = {sample.name: sample for sample in dataset.samples}

    def draw(number: int, pair: "Pair") -> Path:
        left = _panel(samples[pair.first], f"{pair.first_split} {pair.first}")
        right = _panel(samples[pair.second], f"{pair.second_split} {pair.second}: {pair.kind}, {pair.overlap:.0%}")
        names = "--".join(re.sub(r"[^\w.-]", "_", name)[:30] for name in (pair.first, pair.second))
        path = folder / f"{number:04d}-{names}.jpg"
        write_whole(path, cv2.imencode(".jpg", np.hstack([left, right]), (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes())
        return path

    try:
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(draw, count(1), pairs))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Give a folder that can be written.") from error


def _panel(sample: Sample, caption: str) -> Pixels:
    """BGR."""
    scale = min(HEIGHT / max(sample.height, 1), WIDEST / max(sample.width, 1))
    width, height = max(round(sample.width * scale), 1), max(round(sample.height * scale), 1)
    panel = np.full((CAPTION + HEIGHT, max(width, HEIGHT) + 8, 3), 255, np.uint8)
    if sample.path:
        method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
        picture = cv2.cvtColor(
            cv2.resize(read_image(sample.path), (width, height), interpolation=method), cv2.COLOR_RGB2BGR
        )
        for left, top, right, bottom in (corners(sample.boxes) * scale).clip(-1, WIDEST).astype(int).tolist():
            cv2.rectangle(picture, (left, top), (right, bottom), (0, 200, 255))
        panel[CAPTION : CAPTION + height, :width] = picture
    cv2.putText(panel, caption, (4, CAPTION - 9), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), lineType=cv2.LINE_AA)
    return panel
