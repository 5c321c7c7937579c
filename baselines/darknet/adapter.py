"""A Darknet network as a Detector."""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.darknet.candidates import Candidates, Level
from shipbench.baselines.darknet.layers import ANCHORS_PER_CELL, Head
from shipbench.baselines.darknet.loss import YoloLoss
from shipbench.baselines.detector import Batch, Boxes, Detector, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.folding import fold_batch_norms
from shipbench.baselines.spec import Anchors
from shipbench.baselines.suppression import suppress


class DarknetDetector(Detector):
    """`network` has a `backbone`, and maps images to one raw map for each of `levels`, finest first.

    `added` names the network's children that its cfg lacks, and so no Darknet checkpoint holds.
    """

    network: Any
    replayable = True

    def __init__(
        self,
        network: nn.Module,
        levels: Sequence[Level],
        anchors: Anchors,
        criterion: YoloLoss,
        added: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.network, self.levels, self.criterion = network, tuple(levels), criterion
        # Saved with the weights, which mean nothing without them.
        network.register_buffer("anchor_sizes", _checked(anchors, ANCHORS_PER_CELL * len(levels)))
        self.new_layers = ("head*.output.*", *(f"{name}.*" for name in added))
        self.network.darknet_layers = [
            name
            for name, layer in network.named_modules()
            if isinstance(layer, nn.Conv2d) and name.partition(".")[0] not in added
        ]

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        return self.criterion(self._outputs(batch.images), self._candidates(batch.images), batch)

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        candidates = self._candidates(images)

        def decode(outputs: Tensor, places: Tensor) -> Tensor:
            return candidates.decode(outputs[places, :4], places)

        return [suppress(_scores(outputs), partial(decode, outputs), limits) for outputs in self._outputs(images)]

    def fuse(self) -> None:
        fold_batch_norms(self.network)

    def backbone(self) -> nn.Module:
        layers: nn.Module = self.network.backbone
        return layers

    def heat_layers(self) -> list[nn.Module]:
        return [head.hidden for head in self.network.modules() if isinstance(head, Head)]

    def confidence(self, images: Tensor) -> Tensor:
        return _scores(self._outputs(images)).amax(dim=2)

    def _outputs(self, images: Tensor) -> Tensor:
        """[N, 3, H, W] -> [N, K, 5 + classes], in the candidates' order."""
        maps = self.run(self.network, images)
        width = maps[0].shape[1] // ANCHORS_PER_CELL
        return torch.cat([level.permute(0, 2, 3, 1).reshape(len(images), -1, width) for level in maps], dim=1)

    def _candidates(self, images: Tensor) -> Candidates:
        return Candidates(self.levels, self.network.anchor_sizes, images.shape[2], images.shape[3])


def _checked(anchors: Anchors, count: int) -> Tensor:
    """A study file may give the anchors, as those of the cfg that a checkpoint was trained with."""
    with contextlib.suppress(TypeError, ValueError):
        sizes = torch.tensor(anchors, dtype=torch.float32)
        if sizes.shape == (count, 2) and min(map(min, anchors)) > 0:
            return sizes
    raise ModelError(f"This model takes {count} anchors, each a [width, height] in pixels, but got {anchors}.")


def _scores(outputs: Tensor) -> Tensor:
    return outputs[..., 4:5].sigmoid() * outputs[..., 5:].sigmoid()
