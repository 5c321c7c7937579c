"""The Ultralytics rows."""

import os
import re
from dataclasses import replace
from pathlib import Path

from shipbench.baselines.spec import ModelSpec, Rates

_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_PUBLISHED = re.compile(r"yolo(v8|11|12|26)[nsmlx]|yolov9[tsmce]|yolov10[nsmblx]|rtdetr-[lx]")
# The library's YOLOv3 and YOLOv5 are anchor-free variants, whose checkpoints' names end in "u".
_PUBLISHED_ANCHOR_FREE = re.compile(r"yolov5[nsmlx]6?|yolov3(-spp|-tiny)?")
# Its trainer steps once in 64 images, on the sum of their losses.
_YOLO_RATES = Rates("sgd", 0.01, 64, 5e-4, clip=10, momentum=0.937).of_summed_loss(64)
_RTDETR_RATES = Rates("adamw", 1e-4, 16, 1e-4, clip=0.1, backbone_lr=0.1)  # its authors'


def stock_checkpoint(name: str) -> str | None:
    """The address of the library's COCO checkpoint for a name such as yolo11n or yolo11n.pt."""
    name = name.removesuffix(".pt")
    if _PUBLISHED_ANCHOR_FREE.fullmatch(plain := name.removesuffix("u")):
        return f"{_RELEASE}/{plain}u.pt"
    return f"{_RELEASE}/{name}.pt" if _PUBLISHED.fullmatch(name) else None


def spec_for(model: str) -> ModelSpec:
    """The entry for an Ultralytics detection model, given by name (yolo11n) or as the path of a model YAML.

    A file's parent is the stock model that its name begins with: yolov8n-ship.yaml starts from yolov8n.pt.
    """
    name = Path(model).stem
    parents = (stock_checkpoint(name[: end.start()]) for end in reversed(list(re.finditer(r"[-_]|$", name))))
    spec = ModelSpec(
        name=name,
        title=name,
        factory="shipbench.baselines.ultralytics.adapter:build",
        source="Ultralytics",
        options={"model": model},
        coco=next(filter(None, parents), None),
        rates=_YOLO_RATES,
    )
    return as_transformer(spec) if name.startswith("rtdetr") else spec


def model_file(model: str) -> Path | None:
    """The user's file of that name or, as in the library, yolov8-ship.yaml for yolov8n-ship.yaml."""
    named = Path(model)
    unsized = named.parent / re.sub(r"(\d)[nslmx]", r"\1", named.name, count=1)
    return next(filter(os.path.isfile, (named, unsized)), None) if named.suffix else None


def described(spec: ModelSpec) -> ModelSpec:
    """With what only the model's file can tell: whether it ends in RT-DETR's decoder."""
    file = model_file(spec.options["model"])
    text = file.read_bytes() if file else b""
    return as_transformer(spec) if re.search(rb"(?m)^[^#\n]*\bRTDETRDecoder\b", text) else spec


def as_transformer(spec: ModelSpec) -> ModelSpec:
    return replace(spec, kind="transformer", whole_images=True, rates=_RTDETR_RATES)


MODELS: tuple[ModelSpec, ...] = (
    replace(spec_for("yolov8n"), name="yolov8-n", title="YOLOv8-n"),
    replace(spec_for("yolov8s"), name="yolov8-s", title="YOLOv8-s"),
    replace(spec_for("yolo11n"), name="yolo11-n", title="YOLO11-n"),
    replace(spec_for("rtdetr-l"), name="rt-detr-l", title="RT-DETR-L"),
)
