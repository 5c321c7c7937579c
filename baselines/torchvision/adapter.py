"""torchvision's Faster R-CNN, RetinaNet, FCOS and SSD as a Detector, with the library's loss and decoding."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import get_model, get_model_builder

from shipbench.baselines.anchors import by_level, finest_levels
from shipbench.baselines.detector import ANY_LAYER, Batch, Boxes, Detector, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.reducing import reduced_parts
from shipbench.baselines.replacing import replaced
from shipbench.baselines.spec import Anchors, Task

GREY = 114 / 255  # of every input's padding
CLASS_LAYERS = ("roi_heads.box_predictor.*", "head.classification_head.cls_logits.*", "head.class*.module_list.*")


class TorchvisionDetector(Detector):
    """The library's class 0 is the background."""

    network: Any
    min_size = 64  # its coarsest BatchNorm needs more than one cell

    def __init__(self, network: Any, new_layers: tuple[str, ...]) -> None:
        super().__init__()
        self.network, self.new_layers = network, new_layers
        if network.transform.fixed_size is None:
            network.transform.resize = _as_given

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        truth = [
            {"boxes": boxes, "labels": labels + 1} for boxes, labels in zip(batch.boxes, batch.labels, strict=True)
        ]
        with self._reduced_layers(batch.images):
            terms: dict[str, Tensor] = self.network(self._listed(batch.images), truth)
        return terms

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        settings = {"score_thresh": limits.score, "nms_thresh": limits.nms_iou}
        uncapped = dict.fromkeys(("detections_per_img", "topk_candidates"), sys.maxsize)
        last = getattr(self.network, "roi_heads", self.network)
        with replaced(last, **settings, **uncapped), self._reduced_layers(images):
            outputs = self.network(self._listed(images))
        kept = ((found, (found["labels"] > 0).nonzero()[: limits.detections, 0]) for found in outputs)
        return [Boxes(found["boxes"][best], found["scores"][best], found["labels"][best] - 1) for found, best in kept]

    def backbone(self) -> nn.Module:
        layers: nn.Module = getattr(self.network.backbone, "body", None) or self.network.backbone.features
        return layers

    def load_imagenet(self, state: Mapping[str, Tensor]) -> None:
        own = self.backbone().state_dict()
        state = {key.removeprefix("features."): tensor for key, tensor in state.items()}
        fitting = {key: state[key] for key in own.keys() & state.keys() if state[key].shape == own[key].shape}
        self.backbone().load_state_dict(fitting, strict=False)

    def _listed(self, images: Tensor) -> list[Tensor]:
        """An SSD stretches its input to a square of its own size, so it gets a square."""
        if self.network.transform.fixed_size is not None:
            height, width = images.shape[2:]
            images = nn.functional.pad(images, (0, max(0, height - width), 0, max(0, width - height)), value=GREY)
        return list(images)

    def _reduced_layers(self, images: Tensor) -> AbstractContextManager[None]:
        layers = dict(self.network.named_modules())
        heads = [(layers[name], "forward") for name in ("head", "rpn.head", "roi_heads.box_head") if name in layers]
        return reduced_parts(self, images, (self.network.backbone, "forward"), heads)


def _as_given(image: Tensor, truth: object = None) -> tuple[Tensor, object]:
    return image, truth


def _place_anchors(network: Any, anchors: Anchors) -> None:
    generator = getattr(network, "rpn", network).anchor_generator
    counts = generator.num_anchors_per_location()
    halves = [torch.tensor(sizes) / 2 for sizes in by_level(anchors, finest_levels(counts), len(counts))]
    generator.cell_anchors = [torch.cat([-half, half], dim=1) for half in halves]


def build(task: Task, model: str, **options: Any) -> TorchvisionDetector:
    """`options` are the keyword arguments of the library's function `model`, such as `rpn_post_nms_top_n_test`."""
    try:
        network = get_model(model, weights=None, weights_backbone=None, num_classes=task.classes + 1, **options)
    except (TypeError, ValueError) as error:
        raise ModelError(f"torchvision cannot build {model}: {error}. Correct the row's options.") from error
    # The library passes over an argument that it does not know.
    known = {
        name for taker in (get_model_builder(model), type(network)) for name in inspect.signature(taker).parameters
    }
    if unknown := sorted(options.keys() - known):
        raise ModelError(f"{model} takes no option {unknown[0]}. Give those of torchvision's {type(network).__name__}.")
    if task.anchors:
        _place_anchors(network, task.anchors)
    return TorchvisionDetector(network, ANY_LAYER if options else CLASS_LAYERS)
