"""DETR and its heirs in transformers as a Detector: the library's network and loss, without its image processor."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.detector import ANY_LAYER, Batch, Boxes, Detector, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.queries import as_shares, query_boxes
from shipbench.baselines.reducing import reduced_parts
from shipbench.baselines.spec import Task
from shipbench.baselines.transformers.workarounds import backbone_of, build_network, renamed
from shipbench.baselines.trial import smallest_input


class TransformersDetector(Detector):
    """Only the backbone and the encoder run in reduced precision: a decoder refines boxes layer by layer."""

    network: Any
    new_layers: tuple[str, ...] = ("*class_labels_classifier.*", "*class_embed.*", "*score_head.*")
    mean: Tensor
    std: Tensor

    def __init__(self, network: Any, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std, dtype=torch.float32).view(-1, 1, 1), persistent=False)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        truth = [
            {"class_labels": labels, "boxes": as_shares(boxes, batch.images)}
            for boxes, labels in zip(batch.boxes, batch.labels, strict=True)
        ]
        with self._reduced_layers(batch.images):
            return {"detection": self.network((batch.images - self.mean) / self.std, labels=truth).loss}

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        logits, shares = self.run(self._queries, images)
        if logits.shape[2] == self.network.config.num_labels:
            return query_boxes(logits.sigmoid(), shares, images, limits)
        scores = logits.softmax(dim=2)[..., :-1]  # the last class is "no object", and a query keeps its best other
        return query_boxes(scores * (scores == scores.amax(dim=2, keepdim=True)), shares, images, limits)

    def own_keys(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        return renamed(self.network, state)

    def backbone(self) -> nn.Module | None:
        return backbone_of(self.network)

    def _queries(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with self._reduced_layers(images):
            outputs = self.network((images - self.mean) / self.std)
        return outputs.logits, outputs.pred_boxes

    def _reduced_layers(self, images: Tensor) -> AbstractContextManager[None]:
        body = self.network.base_model
        encoder = [(body.encoder, "forward")] if self.backbone() and hasattr(body, "encoder") else []
        return reduced_parts(self, images, (self.backbone() or body, "forward"), encoder)


def build(
    task: Task,
    config: Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    mean: Sequence[float] = (0,),
    std: Sequence[float] = (1,),
) -> TransformersDetector:
    """`config` is the content of a model's config.json, and `mean` and `std` are its image processor's."""
    try:
        detector = TransformersDetector(build_network(config, overrides or {}, task.classes), mean, std)
        detector.min_size = smallest_input(detector)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(
            f"This {config.get('model_type')} does not train and predict: {type(error).__name__}: {error}. "
            "Correct its config or the row's options."
        ) from error
    if overrides:
        detector.new_layers = ANY_LAYER
    return detector
