"""Any Ultralytics detection model as a Detector: the library's network, loss and decoding, without its trainer."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.activation import QuickSiLU
from shipbench.baselines.detector import Batch, Boxes, Detector, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Task
from shipbench.baselines.suppression import suppress
from shipbench.baselines.ultralytics.loss import Cells, branch_loss, decode
from shipbench.baselines.ultralytics.workarounds import (
    DetectionModel,
    fit_class_branch,
    get_cfg,
    make_anchors,
    yaml_model_load,
)

Branch = tuple[Tensor, Tensor]  # distances [N, K, 4 * bins] and class logits [N, K, classes]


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
        self._strides = network.stride.tolist()
        for module in list(network.modules()):
            if type(getattr(module, "act", None)) is nn.SiLU:
                module.act = QuickSiLU()

    @property
    def head(self) -> Any:
        return self.network.model[-1]

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        if self._criterion is None:  # built late, because it notes the network's device
            self._criterion = self.network.init_criterion()
        criterion = self._criterion
        shares = {"one2many": (criterion, 1.0)}
        if hasattr(criterion, "one2one"):
            # The trainer shifts weight to the one-to-one branch after each epoch.
            share = criterion.decay(batch.progress * (self.network.args.epochs - 1))
            shares = {"one2many": (criterion.one2many, share), "one2one": (criterion.one2one, criterion.total - share)}
        cells, branches = self._predictions(batch.images, *shares)
        terms = [
            share * branch_loss(stock, distances, logits, cells, batch)
            for (stock, share), (distances, logits) in zip(shares.values(), branches, strict=True)
        ]
        names = (name.removesuffix("_loss") for name in shares["one2many"][0].loss_names)
        return dict(zip(names, torch.stack(terms).sum(dim=0), strict=True))

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        end_to_end = self.head.end2end
        cells, [(distances, logits)] = self._predictions(images, "one2one" if end_to_end else "one2many")

        def boxes(image: int, places: Tensor) -> Tensor:
            return decode(distances[image, places], cells.points[places]) * cells.strides[places]

        return [
            suppress(scores, partial(boxes, image), limits, nms=not end_to_end)
            for image, scores in enumerate(logits.sigmoid())
        ]

    def fuse(self) -> None:
        self.network.fuse(verbose=False)
        vars(self)["_cells"] = cache(self._cells)

    def backbone(self) -> nn.Module:
        layers: nn.Module = self.network.model[: len(self.network.yaml["backbone"])]
        return layers

    def heat_layers(self) -> list[nn.Module]:
        return [self.network.model[index % self.head.i] for index in self.head.f]

    def confidence(self, images: Tensor) -> Tensor:
        _, [(_, logits)] = self._predictions(images, "one2one" if self.head.end2end else "one2many")
        return logits.amax(dim=2).sigmoid()

    def _predictions(self, images: Tensor, *branches: str) -> tuple[Cells, list[Branch]]:
        levels, outputs = self.run(self._outputs, images, *branches)
        return self._cells(tuple(level.shape for level in levels), images.device), outputs

    def _cells(self, shapes: tuple[torch.Size, ...], device: torch.device) -> Cells:
        return Cells(*make_anchors([torch.empty(shape, device=device) for shape in shapes], self._strides))

    def _outputs(self, images: Tensor, *branches: str) -> tuple[list[Tensor], list[Branch]]:
        """Empty maps of the levels' sizes, and the raw outputs. The library's forward pass would decode in bf16."""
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
        outputs = []
        for branch in branches:
            inputs = [level.detach() for level in levels] if branch == "one2one" and self.training else levels
            parts = getattr(self.head, branch)
            outputs.append((_by_cell(parts["box_head"], inputs), _by_cell(parts["cls_head"], inputs)))
        return [level.new_empty(0, 0, *level.shape[2:]) for level in levels], outputs


def _by_cell(layers: nn.ModuleList, levels: list[Tensor]) -> Tensor:
    """[N, K, C], which maps that lie channels last give without a transposition."""
    maps = (layer(level) for layer, level in zip(layers, levels, strict=True))
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], dim=1)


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
    detector = UltralyticsDetector(network)
    detector.replayable = not Path(model).is_file()  # a file of the user's may bring any layer
    return detector
