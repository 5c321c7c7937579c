"""Any Ultralytics detection model as a Detector: the library's network, loss and decoding, without its trainer."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.detector import ANY_LAYER, Batch, Boxes, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.replacing import replaced
from shipbench.baselines.residuals import damp_branches
from shipbench.baselines.spec import Task
from shipbench.baselines.suppression import suppress
from shipbench.baselines.ultralytics.base import LayerList
from shipbench.baselines.ultralytics.layout import Layout, graft_head, layers_of, read_layout, replace_modules
from shipbench.baselines.ultralytics.loss import Cells, branch_loss, decode
from shipbench.baselines.ultralytics.modules import (
    Classes,
    Trial,
    assemble,
    is_ours_to_build,
    load_modules,
    own_classes,
)
from shipbench.baselines.ultralytics.rtdetr import RTDETR
from shipbench.baselines.ultralytics.workarounds import get_cfg, make_anchors, tasks

Branch = tuple[Tensor, Tensor]  # distances [N, K, 4 * bins] and class logits [N, K, classes]


class UltralyticsDetector(LayerList):
    """A YOLO. A model with a one-to-one branch trains both branches, as in the library."""

    def __init__(self, network: Any) -> None:
        super().__init__(network)
        self.min_size = 2 * self.stride  # the assigner takes each object's ten best points
        self.new_layers = (f"model.{self.head.i}.cv3.*", f"model.{self.head.i}.one2one_cv3.*")
        self._criterion: Any = None
        self._strides = network.stride.tolist()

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
        super().fuse()
        vars(self)["_cells"] = cache(self._cells)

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
        levels = self.levels(images)
        maps = [level.new_empty(0, 0, *level.shape[2:]) for level in levels]
        if type(self.head) not in (tasks.Detect, tasks.v10Detect):  # the user's, whose forward pass may do anything
            with replaced(self.head, training=True):
                raw = self.head(levels)
            chosen = (raw.get(branch, raw) for branch in branches)
            return maps, [(parts["boxes"].mT, parts["scores"].mT) for parts in chosen]
        outputs = []
        for branch in branches:
            inputs = [level.detach() for level in levels] if branch == "one2one" and self.training else levels
            parts = getattr(self.head, branch)
            outputs.append((_by_cell(parts["box_head"], inputs), _by_cell(parts["cls_head"], inputs)))
        return maps, outputs


def _by_cell(layers: nn.ModuleList, levels: list[Tensor]) -> Tensor:
    """[N, K, C], which maps that lie channels last give without a transposition."""
    maps = (layer(level) for layer, level in zip(layers, levels, strict=True))
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], dim=1)


def build(
    task: Task,
    model: str,
    nms: bool = True,
    modules: str | None = None,
    replace: Mapping[str, Any] | None = None,
    head: str | None = None,
) -> LayerList:
    """`model` is the name of an Ultralytics detection model, or the path of a model YAML.

    `modules` is a Python file with layers that the YAML names. `replace` swaps modules by name, and `head` names a
    model whose neck and head are used instead. As in the library, a model with a one-to-one branch predicts from it
    only when `nms` is false.
    """
    try:
        layout, file = read_layout(model, task.classes), load_modules(modules) if modules else None
        replace_modules(layout, replace or {})
        if head:
            other = read_layout(head, task.classes)
            with torch.random.fork_rng(devices=[]):
                trials = [Trial(each, own_classes(each, file), len(each["backbone"])) for each in (layout, other)]
            graft_head(layout, other, *(trial.strides for trial in trials))
        classes = own_classes(layout, file)
        network = _network(layout, classes)
    except ModelError as error:
        raise ModelError(str(error) if model in str(error) else f"{model}: {error}") from error
    except Exception as error:
        raise ModelError(f"Ultralytics cannot build {model}: {error!r}. Correct the model file.") from error
    if not nms and not hasattr(network.model[-1], "one2one_cv2"):
        raise ModelError(f"{model} has no one-to-one branch, so it needs NMS. Remove the option `nms`.")
    damp_branches(network)
    network.args, network.end2end = get_cfg(), not nms
    is_yolo = isinstance(network.model[-1], tasks.Detect)
    if is_yolo:
        _start_with_small_boxes(network.model[-1])
    detector = UltralyticsDetector(network) if is_yolo else RTDETR(network)
    if Path(model).suffix or replace or head:
        detector.new_layers = ANY_LAYER
    detector.replayable = is_yolo and not classes  # the user's layers may do anything
    return detector


def _start_with_small_boxes(head: Any) -> None:
    """The library starts every box 15 strides wide, and weighs an object by the sixth power of its best IoU.

    A small object then has no weight, and in a short schedule a whole class may never get any. So boxes start 3 wide.
    """
    for level in (*head.cv2, *getattr(head, "one2one_cv2", ())) if head.reg_max > 1 else ():
        bias = getattr(level[-1], "bias", None) if isinstance(level, nn.Sequential) else None
        if bias is not None and len(bias) == 4 * head.reg_max:
            bias.data -= torch.arange(head.reg_max, device=bias.device).repeat(4) / 2


def _network(layout: Layout, classes: Classes) -> Any:
    head = layout["head"][-1][2]
    own_head = head in classes and issubclass(classes[head], tasks.Detect)
    if head not in ("Detect", "v10Detect", "RTDETRDecoder") and not own_head:
        raise ModelError(f"it ends in a {head} head. A detector ends in Detect, a subclass of it, or RTDETRDecoder.")
    kind = tasks.RTDETRDetectionModel if head == "RTDETRDecoder" else tasks.DetectionModel
    if any(is_ours_to_build(layer, classes) for layer in layers_of(layout)):
        return assemble(kind, layout, classes)
    return kind(layout, verbose=False)
