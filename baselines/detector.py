"""The Detector protocol: all that the training loop and the predictor know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from shipbench.baselines.errors import ModelError

ANY_LAYER = ("*",)  # as `new_layers`: the user made this network from another, whose weights may fit only in part

Network = Callable[[Tensor], Any]
# Computes one call of `Detector.run`. It gets that call in plain PyTorch, its inputs, and its other arguments.
Backend = Callable[[Network, Tensor, tuple[Any, ...]], Any]


@dataclass(frozen=True)
class Batch:
    """N training images, any of which may hold no object."""

    images: Tensor  # [N, 3, H, W], RGB in 0..1
    boxes: list[Tensor]  # N of [M, 4]: left, top, right, bottom in pixels
    labels: list[Tensor]  # N of [M]: class indices from 0
    progress: float = 0.0  # the share of the schedule that is done, for losses that change along it


class Boxes(NamedTuple):
    """One image's detections, best first, in the pixels of the network's input."""

    boxes: Tensor  # [M, 4]: left, top, right, bottom
    scores: Tensor  # [M]
    labels: Tensor  # [M]


@dataclass(frozen=True)
class Limits:
    """Which detections to keep. Every row of a study gets the same limits."""

    score: float = 0.001
    nms_iou: float = 0.5
    detections: int = 100


class Detector(nn.Module, ABC):
    """A network with its own loss and box decoding. A subclass needs only `loss` and `predict`."""

    network: nn.Module  # the library's own module, so that its state dict is laid out as the library's checkpoints
    stride: int = 32  # an input's sides are multiples of this,
    min_size: int = 32  # and no shorter than this
    new_layers: tuple[str, ...] = ()  # fnmatch patterns: keys of `network` that a checkpoint may lack or size otherwise
    # The first `run` of a step or a prediction does the same work for any input of one shape, and has no effect but
    # its result. Only then is it replayed from a recorded graph.
    replayable: bool = False
    reduced: torch.dtype | None = None  # set by the harness where the hardware has bf16 or fp16
    run_backend: Backend | None = None  # set by the harness

    @abstractmethod
    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """The named terms of the loss. Their sum is minimised; it should not grow with the batch size."""

    @abstractmethod
    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        """[N, 3, H, W], RGB in 0..1 -> each image's final boxes, after NMS."""

    def run(self, layers: Any, inputs: Tensor, *more: Any) -> Any:
        """Call `layers` in reduced precision, and return its tensors in fp32.

        bf16 keeps 8 significant bits: at x = 600 it moves a corner by up to 2 px, on ships 12 px wide. So losses,
        decoding and NMS stay outside this call.
        """

        def plain(inputs: Tensor) -> Any:
            with torch.autocast(inputs.device.type, self.reduced, enabled=self.reduced is not None):
                outputs = layers(inputs, *more)
            return tree_map_only(Tensor, lambda part: part.float() if part.is_floating_point() else part, outputs)

        return plain(inputs) if self.run_backend is None else self.run_backend(plain, inputs, (layers, *more))

    def fuse(self) -> None:
        """Fold BatchNorm into convolutions, and the like. Called once, in eval mode; training cannot follow it."""

    def backbone(self) -> nn.Module | None:
        """The layers that a recipe may freeze at first."""
        return None

    def own_keys(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        """A checkpoint's weights under this network's keys. The network may also take on the checkpoint's form."""
        return state

    def load_imagenet(self, state: Mapping[str, Tensor]) -> None:
        """Fill the backbone from a classifier's state dict, or raise ModelError."""
        raise ModelError(f"{type(self).__name__} has no ImageNet backbone. Start it from scratch or from a file.")

    def heat_layers(self) -> Sequence[nn.Module]:
        """The layers whose outputs [N, C, H, W] Grad-CAM explains; none if the model has no `confidence`."""
        return ()

    def confidence(self, images: Tensor) -> Tensor:
        """[N, 3, H, W] -> [N, K]: the best class score, in 0..1, of every candidate box, with gradients."""
        raise NotImplementedError
