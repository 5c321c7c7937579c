"""What a config tells of its model before it is built: anchors, starts and rates. Nothing here imports torch."""

import importlib.resources
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from shipbench.baselines.openmmlab.configs import IMAGENET_INPUT, Settings, blaming, read_config, sections, type_of
from shipbench.baselines.openmmlab.priors import generator_of
from shipbench.baselines.replacing import replaced
from shipbench.baselines.spec import Kind, ModelSpec, Rates

GPUS = 8  # that the libraries' configs are written for
YOLO_BATCH = 64  # MMYOLO states its SGD settings for this batch
SUMMING_HEADS = ("YOLOV3Head", "YOLOv5Head", "YOLOv7Head", "YOLOv8Head")  # their losses add up over a batch's images
HUBS = {"open-mmlab": "openmmlab.json", "openmmlab": "openmmlab.json", "mmcls": "mmcls.json"}
HUBS["torchvision"] = "torchvision_0.12.json"
TIMM = {("ResNet", depth): f"timm/resnet{depth}.a1_in1k" for depth in (18, 34, 50, 101, 152)}
TIMM["SSDVGG", 16] = "timm/vgg16.tv_in1k"


def described(spec: ModelSpec) -> ModelSpec:
    """The entry of an `mmdet:` row, with all that the catalogue states of its own."""
    # The command's own import path is left as it was, or another config's modules would be found in this one's folder.
    with replaced(sys, path=[*sys.path]), blaming(spec.options["config"]):
        settings = read_config(spec.options["config"], spec.options["overrides"], imports=False)
        model = settings["model"]
        return replace(
            spec,
            anchors=sum(generator_of(model)[1]),
            imagenet=timm_weights(model) or _resolved(_checkpoint(model.get("backbone")), settings),
            coco=_resolved(settings.get("load_from"), settings) or _zoo_checkpoint(settings["files"]),
            kind=_kind(model),
            whole_images="decoder" in model,
            rates=rates_of(settings),
        )


def timm_weights(model: dict[str, Any]) -> str | None:
    """timm's classifier, for a backbone that has its layers and input, and that names no weights of the user's."""
    backbone, stock = model.get("backbone") or {}, model.get("data_preprocessor") or {}
    # A caffe-style ResNet has the same keys, but strides elsewhere and expects other input.
    plain = backbone.get("style", "pytorch") == "pytorch" and not backbone.get("deep_stem")
    same_input = json.dumps([stock.get(key) for key in IMAGENET_INPUT]) == json.dumps(list(IMAGENET_INPUT.values()))
    named = _checkpoint(backbone) or "torchvision://"
    is_stock = named.startswith("torchvision://") or named.endswith("_caffe")
    return TIMM.get((type_of(backbone), backbone.get("depth", 0))) if plain and same_input and is_stock else None


def pretrained_step(part: dict[str, Any] | None) -> dict[str, Any]:
    """The initialiser with which a config loads this part's weights; empty if there is none."""
    part = part or {}
    steps = [*sections(part.get("init_cfg")), {"type": "Pretrained", "checkpoint": part.get("pretrained")}]
    return next((step for step in steps if step.get("checkpoint")), {})


def rates_of(settings: Settings) -> Rates | None:
    wrapper = settings.get("optim_wrapper") or {}
    optimizer, head = wrapper.get("optimizer"), type_of(settings["model"].get("bbox_head"))
    each = (settings.get("train_dataloader") or {}).get("batch_size")
    if not (optimizer and each and type_of(optimizer) in ("SGD", "AdamW")):
        return None
    is_yolo = "batch_size_per_gpu" in optimizer
    backbone = ((wrapper.get("paramwise_cfg") or {}).get("custom_keys") or {}).get("backbone", {})
    rates = Rates(
        "sgd" if type_of(optimizer) == "SGD" else "adamw",
        optimizer["lr"],
        YOLO_BATCH if is_yolo else GPUS * each,
        optimizer.get("weight_decay", 0),
        (wrapper.get("clip_grad") or {}).get("max_norm"),
        optimizer.get("momentum") or 0.9,
        backbone.get("lr_mult", 1.0),
    )
    if head == "YOLOv6Head":  # it adds up the means of its GPUs
        return rates.of_summed_loss(rates.batch / each)
    return rates.of_summed_loss(rates.batch if is_yolo else each) if head in SUMMING_HEADS else rates


def _kind(model: dict[str, Any]) -> Kind:
    if any("num_heads" in section for section in sections(model)) or "Transformer" in type_of(model.get("backbone")):
        return "transformer"
    return "yolo" if type_of(model).startswith(("YOLO", "RTMDet")) and type_of(model) != "YOLOF" else "classic"


def _checkpoint(part: dict[str, Any] | None) -> str | None:
    return pretrained_step(part).get("checkpoint")


def _resolved(checkpoint: str | None, settings: Settings) -> str | None:
    """An address or an absolute path. A relative one is looked for beside the config first."""
    if not checkpoint:
        return None
    scheme, _, name = checkpoint.rpartition("://")
    if scheme in HUBS:
        addresses: dict[str, str] = json.loads((importlib.resources.files("mmengine.hub") / HUBS[scheme]).read_bytes())
        return addresses.get(name)
    if scheme:
        return checkpoint
    beside: Path = settings["files"][0].parent / Path(checkpoint).expanduser()
    return str((beside if beside.exists() else Path(checkpoint).expanduser()).resolve())


def _zoo_checkpoint(files: list[Path]) -> str | None:
    """The published weights of the config, or else of the nearest of its bases that has some."""
    for file in files:
        folders = (file.parent, file.parent.parent)
        for index in filter(Path.is_file, (folder / "metafile.yml" for folder in folders)):
            listed = yaml.safe_load(index.read_bytes())
            for entry in listed.get("Models", ()) if isinstance(listed, dict) else listed:
                if Path(entry.get("Config", "")).name == file.name and entry.get("Weights"):
                    return str(entry["Weights"])
    return None
