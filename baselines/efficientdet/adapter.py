"""EfficientDet-D0 as a Detector, with effdet's network, anchor labelling, loss and decoding."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from shipbench.baselines.detector import Batch, Boxes, Detector, Limits
from shipbench.baselines.efficientdet.workarounds import (
    AnchorLabeler,
    BoxList,
    DetectionLoss,
    anchor_boxes,
    build_network,
    decode_box_outputs,
    get_efficientdet_config,
)
from shipbench.baselines.errors import ModelError
from shipbench.baselines.folding import fold_batch_norms
from shipbench.baselines.residuals import damp_branches
from shipbench.baselines.spec import Anchors, Task
from shipbench.baselines.suppression import suppress


class EfficientDetector(Detector):
    """Nine anchors on the finest level, and twice the size on each level above. `anchors` replaces the stock nine."""

    network: Any
    replayable = True
    mean: Tensor
    std: Tensor
    min_size = 128  # the coarsest level's stride
    new_layers = ("class_net.predict.conv_pw.*",)

    def __init__(self, config: Any, anchors: Anchors | None) -> None:
        super().__init__()
        self.classes, self.finest_stride = config.num_classes, 2**config.min_level
        base = config.anchor_scale * self.finest_stride
        sides = [base * 2 ** (step / config.num_scales) for step in range(config.num_scales)]
        stock = [(side * wide, side * tall) for side in sides for wide, tall in config.aspect_ratios]
        if anchors and len(anchors) != len(stock):
            raise ModelError(f"EfficientDet takes {len(stock)} anchors, but got {len(anchors)}.")
        self.network = build_network(config)
        _start_gently(self.network)
        # Clustered anchors are saved with the weights. With the stock ones, the keys are exactly effdet's.
        sizes = torch.tensor(anchors or stock, dtype=torch.float32)
        self.network.register_buffer("anchor_sizes", sizes, persistent=bool(anchors))
        self.network.register_load_state_dict_pre_hook(_accept_saved_anchors)
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1), persistent=False)
        self.criterion = DetectionLoss(config)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        if self.training and len(batch.images) == 1 and max(batch.images.shape[2:]) <= self.min_size:
            raise ModelError("EfficientDet's BatchNorm cannot train on one 128 px image. Use a batch of 2 or more.")
        logits, offsets, anchors = self._outputs(batch.images)
        assigner = AnchorLabeler(None, self.classes).target_assigner
        classes = torch.full(logits.shape[:2], -1, device=logits.device)
        targets = torch.zeros_like(offsets)
        for image, (boxes, labels) in enumerate(zip(batch.boxes, batch.labels, strict=True)):
            if len(boxes):  # effdet's boxes have y first, and its classes count from 1
                found, codes, _ = assigner.assign(BoxList(anchors), BoxList(boxes[:, [1, 0, 3, 2]]), labels + 1)
                classes[image], targets[image] = found - 1, codes
        # effdet takes a code of exactly 0 for "no target", which leaves a box centred on its anchor untaught.
        targets.masked_fill_((classes >= 0)[..., None] & (targets == 0), 1e-12)
        # The loss is a plain sum over levels, so they are passed as one map of K x 1 cells.
        _, class_loss, box_loss = self.criterion(
            [logits.mT[..., None]],
            [offsets.mT[..., None]],
            [classes[..., None, None]],
            [targets[:, :, None]],
            (classes >= 0).sum(dim=1),
        )
        return {"cls": class_loss, "box": self.criterion.box_loss_weight * box_loss}

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        logits, offsets, anchors = self._outputs(images)

        def decode(codes: Tensor, places: Tensor) -> Tensor:
            boxes: Tensor = decode_box_outputs(codes[places], anchors[places], output_xyxy=True)
            return boxes

        return [
            suppress(scores, partial(decode, codes), limits)
            for scores, codes in zip(logits.sigmoid(), offsets, strict=True)
        ]

    def fuse(self) -> None:
        fold_batch_norms(self.network)  # the heads keep theirs: each level has its own, after shared convolutions

    def backbone(self) -> nn.Module:
        layers: nn.Module = self.network.backbone
        return layers

    def load_imagenet(self, state: Mapping[str, Tensor]) -> None:
        wanted = self.network.backbone.state_dict()
        if unfit := [key for key, own in wanted.items() if key not in state or state[key].shape != own.shape]:
            raise ModelError(
                f"These are not EfficientNet-B0's weights: {len(unfit)} keys are missing or of another shape, "
                f"such as {unfit[0]}. Use timm/efficientnet_b0.ra_in1k."
            )
        self.network.backbone.load_state_dict({key: state[key] for key in wanted})

    def heat_layers(self) -> list[nn.Module]:
        return list(self.network.fpn.cell[-1].fnode[-self.network.fpn.num_levels :])

    def confidence(self, images: Tensor) -> Tensor:
        return self._outputs(images)[0].amax(dim=2).sigmoid()

    def _outputs(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """[N, 3, H, W] -> class logits [N, K, classes], box codes [N, K, 4] and anchors [K, 4]."""
        class_maps, box_maps = self.run(self.network, (images - self.mean) / self.std)
        logits, offsets = (
            torch.cat([level.permute(0, 2, 3, 1).reshape(len(images), -1, width) for level in maps], dim=1)
            for maps, width in [(class_maps, self.classes), (box_maps, 4)]
        )
        return logits, offsets, anchor_boxes(self.network.anchor_sizes, box_maps, self.finest_stride)


@torch.no_grad()
def _start_gently(network: Any) -> None:
    """effdet's first weights suit 300 epochs. Through its 80 layers they scramble the image, and change slowly.

    So a depthwise filter starts near the identity, and the heads near their priors. A convolution before a BatchNorm
    starts smaller, which changes nothing but how fast it learns.
    """
    damp_branches(network)
    heads = network.class_net.predict, network.box_net.predict
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            centre = layer.kernel_size[0] // 2
            layer.weight.mul_(0.1)[:, 0, centre, centre] += 0.3
        if isinstance(layer, nn.Conv2d) and layer.bias is None and ".predict." not in name:
            layer.weight.mul_(0.3)
    for head in heads:
        head.conv_pw.weight.mul_(0.1)


def _accept_saved_anchors(network: Any, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    if f"{prefix}anchor_sizes" in state:
        network.register_buffer("anchor_sizes", network.anchor_sizes, persistent=True)


def build(task: Task) -> EfficientDetector:
    config = get_efficientdet_config("efficientdet_d0")
    config.num_classes = task.classes
    return EfficientDetector(config, task.anchors)
