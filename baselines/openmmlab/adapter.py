"""Any MMDetection or MMYOLO box detector as a Detector."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from shipbench.baselines.detector import Batch, Boxes, Detector, Limits
from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.facts import SUMMING_HEADS
from shipbench.baselines.openmmlab.fusion import fuse_network
from shipbench.baselines.openmmlab.imagenet import load_backbone
from shipbench.baselines.openmmlab.limits import final_boxes, limited
from shipbench.baselines.openmmlab.pooling import pooling_late
from shipbench.baselines.openmmlab.tracing import traceable
from shipbench.baselines.reducing import reduced_parts
from shipbench.baselines.replacing import replaced

with workarounds.quiet():
    from mmdet.models import BaseRoIHead, BBoxHead
    from mmdet.structures import DetDataSample
    from mmengine import MessageHub
    from mmengine.structures import InstanceData

L1_FROM = 285 / 300  # YOLOX's schedule adds an L1 loss for its last 15 epochs
WHOLE_IMAGE = 600**2  # the least input that Faster R-CNN's number of regions is meant for
FEWEST_REGIONS = 32  # so that a batch of eight has the original's 256 a step
# The `predict` of a network and of its head, where together they are just `_forward` and then `predict_by_feat`.
ONE_PASS = {
    ("SingleStageDetector.predict", "BaseDenseHead.predict"),
    ("DetectionTransformer.predict", "DETRHead.predict"),
}


class MMDetector(Detector):
    """The library's own network, loss, assigner and decoding, without its runner or data pipeline."""

    network: Any
    replayable = True
    gain: Tensor
    shift: Tensor

    def __init__(self, network: Any, new_layers: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.network = network
        self.new_layers = new_layers
        stock = network.data_preprocessor
        mean, std = getattr(stock, "mean", torch.zeros(1, 1, 1)), getattr(stock, "std", torch.ones(1, 1, 1))
        self.register_buffer("gain", 255 / std, persistent=False)
        self.register_buffer("shift", -mean / std, persistent=False)
        self.takes_bgr = not stock._channel_conversion  # the libraries decode to BGR

    @property
    def head(self) -> Any:
        """The head that gives the final boxes."""
        return self.network.roi_head if hasattr(self.network, "roi_head") else self.network.bbox_head

    def normalise(self, images: Tensor) -> Tensor:
        """RGB in 0..1 -> the channel order, mean and spread that the config asks for."""
        return torch.addcmul(self.shift, images.flip(1) if self.takes_bgr else images, self.gain)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        self.follow_schedule(batch.progress)
        self._share_regions(batch.images.shape[2:].numel())
        truth = _mmyolo_truth(batch) if hasattr(self.head, "head_module") else _mmdet_truth(batch)
        with self._reduced_layers(batch.images):
            _, terms = self.network.parse_losses(self.network.loss(self.normalise(batch.images), truth))
        owner = getattr(self.head, "loss_by_feat", self.head.loss).__qualname__.partition(".")[0]
        if owner in ("YOLOv5Head", "YOLOv7Head"):
            # Their objectness loss is a mean over the cells, so a config weighs it by its own input's area.
            area = batch.images.shape[2:].numel() / prod(self.network.settings.get("img_scale", (640, 640)))
            terms["loss_obj"] = terms["loss_obj"] * area
        images = len(batch.images) if owner in SUMMING_HEADS else 1
        return {name: term / images for name, term in terms.items() if "loss" in name and name != "loss"}

    def follow_schedule(self, progress: float) -> None:
        """Do what the libraries' hooks do as epochs pass. YOLOv6 changes its assigner by the hub's epoch."""
        epochs = (self.network.settings.get("train_cfg") or {}).get("max_epochs", 300)
        MessageHub.get_current_instance().update_info("epoch", int(progress * epochs))
        for switch in ("use_l1", "use_bbox_aux"):
            if hasattr(self.head, switch):
                setattr(self.head, switch, progress >= L1_FROM)

    def _share_regions(self, area: int) -> None:
        """A C4 head runs a whole ResNet stage on each region, so a crop gets its share of a whole image's regions.

        Up to half of them are then objects: a crop holds no fewer of those, and only they teach it to fit a box. The
        few others come from the best proposals, since a draw among thousands would be all empty sea.
        """
        if getattr(self.head, "with_shared_head", False) and not isinstance(self.head.bbox_sampler, list):
            sampler, stock = self.head.bbox_sampler, self.head.train_cfg.sampler
            sampler.num = min(stock.num, max(FEWEST_REGIONS, round(stock.num * area / WHOLE_IMAGE)))
            sampler.pos_fraction = max(stock.pos_fraction, min(0.5, stock.pos_fraction * stock.num / sampler.num))
            proposals = self.network.built_from["train_cfg"]["rpn_proposal"]["max_per_img"]
            best = min(proposals, 2 * sampler.num) if sampler.num < stock.num else proposals
            self.network.train_cfg.rpn_proposal.max_per_img = best

    @torch.no_grad()
    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        settings, samples = self.test_settings(limits, *map(int, images.shape[2:])), _samples(images)
        with replaced(self.head, test_cfg=settings), traceable(self.network):
            if (self.network.predict.__qualname__, self.head.predict.__qualname__) in ONE_PASS:
                maps, metas = self.run(self._maps, images), [sample.metainfo for sample in samples]
                found = self.head.predict_by_feat(*maps, batch_img_metas=metas, rescale=False)
            else:
                with self._reduced_layers(images):
                    samples = self.network.predict(self.normalise(images), samples, rescale=False)
                found = [sample.pred_instances for sample in samples]
        return [final_boxes(instances, limits, "nms" in settings, self.network.classes) for instances in found]

    def test_settings(self, limits: Limits, height: int, width: int) -> Any:
        cells = height * width // 16 if "topk" in self.head.test_cfg else 0  # CenterNet's, at stride 4
        return limited(self.head.test_cfg, limits, getattr(self.network, "num_queries", cells))

    def _maps(self, images: Tensor) -> Any:
        """The head's raw outputs, as one call that a runtime can compile. Between the layers it is in fp32."""
        with self._reduced_layers(images):
            return self.network._forward(self.normalise(images), _samples(images))

    def fuse(self) -> None:
        fuse_network(self.network)

    def backbone(self) -> nn.Module:
        layers: nn.Module = self.network.backbone
        return layers

    def load_imagenet(self, state: Mapping[str, Tensor]) -> None:
        load_backbone(self.network, state)

    @contextmanager
    def _reduced_layers(self, images: Tensor) -> Iterator[None]:
        """The body and the heads' layers. No one call of the libraries is the network."""
        heads = [head for name, head in self.network.named_children() if name.endswith("head")]
        layers = [(layer, "forward") for layer in {layer for head in heads for layer in _layers(head)}]
        others = [(self.network, "forward_transformer"), *layers]
        # An export and a count of operations are of the network as published.
        is_watched = torch.jit.is_tracing() or is_in_torch_dispatch_mode()  # type: ignore[attr-defined, no-untyped-call]
        with (
            pooling_late(self.head) if images.is_cpu and not is_watched else nullcontext(),
            reduced_parts(self, images, (self.network, "extract_feat"), others),
        ):
            yield


def _layers(head: nn.Module) -> Iterator[nn.Module]:
    """A head's outermost parts with weights. What the head computes from them (sigmoid, exp) is then in fp32."""
    for name, part in head.named_children():
        if name == "head_module" or isinstance(part, nn.ModuleList | nn.ModuleDict | BaseRoIHead | BBoxHead):
            yield from _layers(part)
        elif next(part.parameters(), None) is not None:
            yield part


def _mmdet_truth(batch: Batch) -> list[Any]:
    samples = _samples(batch.images)
    for sample, boxes, labels in zip(samples, batch.boxes, batch.labels, strict=True):
        sample.gt_instances = InstanceData(bboxes=boxes, labels=labels)
    return samples


def _mmyolo_truth(batch: Batch) -> dict[str, Any]:
    """One row an object: its image, its class and its box."""
    rows = [
        torch.column_stack([torch.full_like(labels, image), labels, boxes])
        for image, (boxes, labels) in enumerate(zip(batch.boxes, batch.labels, strict=True))
    ]
    return {"bboxes_labels": torch.cat(rows), "img_metas": [sample.metainfo for sample in _samples(batch.images)]}


def _samples(images: Tensor) -> list[Any]:
    """The libraries' description of images that are neither scaled nor padded."""
    shapes = dict.fromkeys(("img_shape", "ori_shape", "pad_shape", "batch_input_shape"), tuple(images.shape[2:]))
    samples = [DetDataSample() for _ in images]
    for name, value in {**shapes, "scale_factor": (1.0, 1.0), "border": (0, 0, 0, 0)}.items():
        for sample in samples:
            sample.set_field(value, name, field_type="metainfo")  # the constructor's deep copy would zero a traced size
    return samples
