"""A trained network as an MMDetection config and checkpoint, with a copy of any layers of ours that it has."""

import importlib
import inspect
import re
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from pprint import pformat
from typing import Any

import torch

from shipbench.baselines.detector import Limits
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.configs import sections

CONFIG, CHECKPOINT = "config.py", "checkpoint.pth"
PACKAGE = "shipbench_layers"  # the copy, under a name that an installed shipbench does not hide
_OUR_IMPORT = re.compile(r"^from shipbench\.([\w.]+) import", re.MULTILINE)
_FINDS_THE_COPY = 'import sys\n\nsys.path.insert(0, "{{ fileDirname }}")\ndel sys\n'


def write_folder(detector: MMDetector, classes: Sequence[str], size: int, limits: Limits, folder: Path) -> None:
    """The config has the model and a test pipeline that scales and pads an image as we do."""
    network, model = detector.network, deepcopy(detector.network.built_from)
    folder.mkdir()
    testing = detector.test_settings(limits, size, size).to_dict()
    if "nms" in testing:
        testing["nms"] = {"type": "nms", "iou_threshold": limits.nms_iou}
    model["test_cfg"] = model["test_cfg"] | {"rcnn": testing} if hasattr(network, "roi_head") else testing
    ours = [section for section in sections(model) if callable(section.get("type"))]
    for section in ours:
        section["type"] = _copied(section["type"], folder / PACKAGE)
    settings = {key: network.settings[key] for key in ("default_scope", "custom_imports") if key in network.settings}
    settings |= {"model": model, "test_dataloader": {"dataset": _dataset(classes, size, detector.stride)}}
    lines = [f"{key} = {pformat(value, width=100, sort_dicts=False)}\n" for key, value in settings.items()]
    (folder / CONFIG).write_text("\n".join([_FINDS_THE_COPY] * bool(ours) + lines), encoding="utf-8")
    weights = {key: tensor.contiguous() for key, tensor in network.state_dict().items()}
    torch.save({"meta": {"dataset_meta": {"classes": tuple(classes)}}, "state_dict": weights}, folder / CHECKPOINT)


def _dataset(classes: Sequence[str], size: int, stride: int) -> dict[str, Any]:
    pipeline = [
        {"type": "LoadImageFromFile"},
        {"type": "mmdet.Resize", "scale": (size, size), "keep_ratio": True},
        {"type": "mmdet.Pad", "size_divisor": stride, "pad_val": {"img": (114, 114, 114)}},
        {"type": "mmdet.PackDetInputs", "meta_keys": ("img_id", "img_path", "ori_shape", "img_shape", "scale_factor")},
    ]
    return {"type": "mmdet.CocoDataset", "metainfo": {"classes": tuple(classes)}, "pipeline": pipeline}


def _copied(layer: Any, package: Path) -> str:
    """Copy the module of a class or function, and those of ours that it imports. Returns its name in the copy."""
    waiting = [layer.__module__.removeprefix("shipbench.")]
    for name in waiting:  # grows as it is read
        source = inspect.getsource(importlib.import_module(f"shipbench.{name}"))
        waiting += [other for other in _OUR_IMPORT.findall(source) if other not in waiting]
        file = package.joinpath(*name.split(".")).with_suffix(".py")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_OUR_IMPORT.sub(rf"from {PACKAGE}.\1 import", source), encoding="utf-8")
    return f"{PACKAGE}.{waiting[0]}.{layer.__name__}"
