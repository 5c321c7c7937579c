"""A run's key: a hash of all that can change its result."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from shipbench.baselines.openmmlab.configs import config_files
from shipbench.baselines.spec import ModelSpec
from shipbench.datasets.coco import category_ids, image_ids
from shipbench.datasets.dataset import Split
from shipbench.records.folder import file_digest

# The distributions whose arithmetic a run depends on, by the module that brings them in.
LIBRARIES = {
    "cv2": ("opencv-python", "opencv-python-headless"),
    "effdet": ("effdet", "timm"),
    "mmdet": ("mmdet", "mmengine", "mmcv", "mmcv-lite"),
    "mmyolo": ("mmyolo",),
    "numpy": ("numpy",),
    "PIL": ("pillow",),
    "timm": ("timm",),
    "torch": ("torch", "torchvision"),
    "ultralytics": ("ultralytics",),
}


@cache
def _installed(name: str) -> str | None:
    return next((found.version for found in distributions(name=name)), None)


def versions(modules: Iterable[str]) -> dict[str, str]:
    names = sorted({name for module in modules for name in LIBRARIES.get(module, ())})
    return {name: version for name in names if (version := _installed(name))}


def option_files(spec: ModelSpec, folder: str | None) -> list[str]:
    """Digests of the files that a model's options name: a config with its bases, or whatever a factory reads."""
    named = (
        Path(folder or "", value) for value in spec.options.values() if isinstance(value, str) and len(value) < 250
    )
    files = [path for path in named if path.is_absolute() and path.is_file()]
    if "config" in spec.options and spec.factory.startswith("shipbench.baselines.openmmlab."):
        files = config_files(spec.options["config"])
    return [file_digest(path) for path in files]


def split_identity(split: Split) -> list[object]:
    """Stored predictions name images and classes by id, so a dataset that is exported with other ids needs others."""
    return [split.run_fingerprint, image_ids(split.test), category_ids(split.test, split.dataset.classes)]


def run_key(name: str, seed: int, **inputs: Any) -> str:
    """Such as `yolox-tiny-s0-3fa94c1b07de`: also the name of the record's folder."""
    digest = hashlib.sha256(json.dumps([seed, inputs], sort_keys=True).encode()).hexdigest()
    label = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[-40:] or "run"
    return f"{label}-s{seed}-{digest[:12]}"
