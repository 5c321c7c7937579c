"""The Ultralytics rows."""

import re
from dataclasses import replace
from pathlib import Path

from shipbench.baselines.spec import ModelSpec

_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_PUBLISHED = re.compile(r"yolo(v8|11|12|26)[nsmlx]|yolov9[tsmce]|yolov10[nsmblx]")
# The library's YOLOv3 and YOLOv5 are anchor-free variants, whose checkpoints' names end in "u".
_PUBLISHED_ANCHOR_FREE = re.compile(r"yolov5[nsmlx]6?|yolov3(-spp|-tiny)?")


def spec_for(model: str) -> ModelSpec:
    """The entry for an Ultralytics detection model, given by name (yolo11n) or as the path of a model YAML."""
    coco = None
    if _PUBLISHED.fullmatch(model):
        coco = f"{_RELEASE}/{model}.pt"
    elif _PUBLISHED_ANCHOR_FREE.fullmatch(model):
        coco = f"{_RELEASE}/{model}u.pt"
    name = Path(model).stem
    return ModelSpec(
        name=name,
        title=name,
        factory="shipbench.baselines.ultralytics.adapter:build",
        source="Ultralytics",
        options={"model": model},
        coco=coco,
    )


MODELS: tuple[ModelSpec, ...] = (
    replace(spec_for("yolov8n"), name="yolov8-n", title="YOLOv8-n"),
    replace(spec_for("yolov8s"), name="yolov8-s", title="YOLOv8-s"),
)
