"""Any Ultralytics detection model as a Detector: the library's network, loss and decoding, without its trainer."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.detector import Batch, Boxes, Detector, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Task
from shipbench.baselines.suppression import suppress
from shipbench.baselines.ultralytics.workarounds import (
    DetectionModel,
    dist2bbox,
    fit_class_branch,
    get_cfg,
    make_anchors,
    yaml_model_load,
)

Outputs = dict[str, Any]  # the library's: "boxes" [N, 4 * bins, K], "scores" [N, classes, K], "feats"


class UltralyticsDetector(Detector):
    """A `DetectionModel`. A model with a one-to-one branch trains both branches, as in the library."""

    network: Any

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        self.stride = int(network.stride.max())
        self.min_size = 2 * self.stride  # the assigner takes each object's ten best points
        # The width of the whole class branch follows the number of classes, not only that of its last layer.
        head = f"model.{len(network.model) - 1}"
        self.new_layers = (f"{head}.cv3.*", f"{head}.one2one_cv3.*")
        self._criterion: Any = None

    @property
    def head(self) -> Any:
        return self.network.model[-1]

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        if self._criterion is None:  # built late, because it notes the network's device
            self._criterion = self.network.init_criterion()
        criterion, targets = self._criterion, _targets(batch)
        if hasattr(criterion, "one2one"):
            # The trainer shifts weight to the one-to-one branch after each epoch.
            share = criterion.decay(batch.progress * (self.network.args.epochs - 1))
            criterion.o2m, criterion.o2o = share, criterion.total - share
            many, one = self.run(self._outputs, batch.images, "one2many", "one2one")
            outputs, names = {"one2many": many, "one2one": one}, criterion.one2one.loss_names
        else:
            (outputs,), names = self.run(self._outputs, batch.images, "one2many"), criterion.loss_names
        terms = criterion(outputs, targets)[0] / len(batch.images)
        return {name.removesuffix("_loss"): term for name, term in zip(names, terms, strict=True)}

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        end_to_end = self.head.end2end
        (outputs,) = self.run(self._outputs, images, "one2one" if end_to_end else "one2many")
        points, strides = self._points(tuple(level.shape for level in outputs["feats"]), images.device)
        return [
            suppress(scores.T, partial(_decode, distances.T, points, strides), limits, nms=not end_to_end)
            for distances, scores in zip(outputs["boxes"], outputs["scores"].sigmoid(), strict=True)
        ]

    def fuse(self) -> None:
        self.network.fuse(verbose=False)
        vars(self)["_points"] = cache(self._points)

    def backbone(self) -> nn.Module:
        layers: nn.Module = self.network.model[: len(self.network.yaml["backbone"])]
        return layers

    def heat_layers(self) -> list[nn.Module]:
        return [self.network.model[index % self.head.i] for index in self.head.f]

    def confidence(self, images: Tensor) -> Tensor:
        (outputs,) = self.run(self._outputs, images, "one2one" if self.head.end2end else "one2many")
        scores: Tensor = outputs["scores"]
        return scores.amax(dim=1).sigmoid()

    def _points(self, shapes: tuple[torch.Size, ...], device: torch.device) -> Any:
        """The centre [K, 2] and the stride [K, 1] of every cell."""
        return make_anchors([torch.empty(shape, device=device) for shape in shapes], self.head.stride)

    def _outputs(self, images: Tensor, *branches: str) -> list[Outputs]:
        """The raw outputs of the head's branches. The library's own forward pass would decode them in bf16."""
        latest: Any = images
        saved: list[Any] = []  # each layer's output, if a later layer reads it

        def inputs_of(layer: Any) -> Any:
            if isinstance(layer.f, int):
                return latest if layer.f == -1 else saved[layer.f]
            return [latest if index == -1 else saved[index] for index in layer.f]

        for layer in self.network.model[:-1]:
            latest = layer(inputs_of(layer))
            saved.append(latest if layer.i in self.network.save else None)
        levels = inputs_of(self.head)
        # Only the maps' sizes are read later, so empty ones spare their conversion to fp32.
        sizes = [level.new_empty(0, 0, *level.shape[2:]) for level in levels]
        outputs = []
        for branch in branches:
            detach = branch == "one2one" and self.training
            inputs = [level.detach() for level in levels] if detach else levels
            outputs.append(self.head.forward_head(inputs, **getattr(self.head, branch)) | {"feats": sizes})
        return outputs


def _targets(batch: Batch) -> dict[str, Tensor]:
    """The library's flat labels: image index, class, and centre and size as shares of the image."""
    height, width = batch.images.shape[2:]
    corners = torch.cat(batch.boxes)
    corners = corners / corners.new_tensor([width, height, width, height])
    counts = torch.tensor([len(boxes) for boxes in batch.boxes], device=corners.device)
    return {
        "batch_idx": torch.repeat_interleave(counts).float(),
        "cls": torch.cat(batch.labels).float(),
        "bboxes": torch.cat([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]], dim=1),
    }


def _decode(distances: Tensor, points: Tensor, strides: Tensor, places: Tensor) -> Tensor:
    """[K, 4 * bins] -> the boxes [M, 4] at `places`. A side is its distribution's mean (DFL), or is given outright."""
    sides, bins = distances[places], distances.shape[1] // 4
    if bins > 1:
        sides = sides.view(-1, 4, bins).softmax(dim=2) @ torch.arange(bins).to(sides)
    boxes: Tensor = dist2bbox(sides, points[places], xywh=False) * strides[places]
    return boxes


def _layout(model: str) -> dict[str, Any]:
    """The parsed model file for a name such as yolo11n, or for a path."""
    if "://" in model or model.endswith(".pt"):
        raise ModelError(
            f"{model}: give an Ultralytics model's name (yolo11n) or a local YAML file. Weights go under `start`."
        )
    try:
        layout: dict[str, Any] = yaml_model_load(model if Path(model).suffix in (".yaml", ".yml") else f"{model}.yaml")
    except FileNotFoundError:
        raise ModelError(
            f"{model} is neither an Ultralytics model nor a YAML file. Names look like yolov8n, yolo11s or yolo26n."
        ) from None
    head = layout["head"][-1][2]
    if head not in ("Detect", "v10Detect"):
        raise ModelError(f"{model} ends in a {head} head. Choose a YOLO detection model, which ends in Detect.")
    if len(layout.get("scales") or ()) > 1 and layout["scale"] not in layout["scales"]:
        raise ModelError(f"{model} names no size. Add one of {', '.join(layout['scales'])} to the name, as in yolo11n.")
    for _, _, module, arguments in layout["backbone"]:
        if module == "TorchVision":
            arguments[2:3] = [None]  # its default is to download ImageNet weights
    return layout


def build(task: Task, model: str, nms: bool = True) -> UltralyticsDetector:
    """`model` is the name of an Ultralytics detection model, or the path of a model YAML.

    As in the library, a model with a one-to-one branch predicts from it only when `nms` is false.
    """
    try:
        network = DetectionModel(_layout(model), nc=task.classes, verbose=False)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"Ultralytics cannot build {model}: {error!r}. Correct the model file.") from error
    if not nms and not hasattr(network.model[-1], "one2one_cv2"):
        raise ModelError(f"{model} has no one-to-one branch, so it needs NMS. Remove the option `nms`.")
    network.args, network.end2end = get_cfg(), not nms
    network.register_load_state_dict_pre_hook(fit_class_branch)
    return UltralyticsDetector(network)
