"""A network with MMDetection's YOLOX head, with a quicker loss and decoding than the library's, to the same result."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.detector import Batch, Boxes, Limits
from shipbench.baselines.openmmlab import simota, workarounds
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.suppression import suppress

with workarounds.quiet():
    from mmdet.models import CSPDarknet

BATCHED_LIMIT = 10**8  # objects times an image's pixels; past it, assigning image by image needs less memory


class YOLOX(MMDetector):
    """Its confidence in a box is the objectness times the best class score."""

    def __init__(self, network: Any, new_layers: tuple[str, ...] = ()) -> None:
        super().__init__(network, new_layers)
        self.takes_bytes = not hasattr(network.data_preprocessor, "mean")

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """The head's own terms, on the same cells as its `loss_by_feat`, without its loop over images."""
        truths, labels = torch.cat(batch.boxes), torch.cat(batch.labels)
        if len(truths) * batch.images.shape[2:].numel() > BATCHED_LIMIT:
            return super().loss(batch)
        head = self.head
        self.follow_schedule(batch.progress)
        priors, classes, offsets, objects = self._cells(batch.images)
        boxes = head._bbox_decode(priors, offsets)
        images = torch.cat([torch.full_like(each, image) for image, each in enumerate(batch.labels)])
        # A diverged network must end as a loss that is not finite, not as an error inside the assigner.
        scores = (classes.detach().sigmoid() * objects.detach().sigmoid()).sqrt().nan_to_num()
        places, owners, ious = simota.assign(head.assigner, priors, boxes, scores, truths, labels, images)

        found = torch.zeros_like(objects).view(-1, 1).index_fill_(0, places, 1)
        quality = nn.functional.one_hot(labels[owners], head.num_classes) * ious[:, None]
        terms = {
            "loss_cls": head.loss_cls(classes.flatten(0, 1)[places], quality),
            "loss_bbox": head.loss_bbox(boxes.flatten(0, 1)[places], truths[owners]),
            "loss_obj": head.loss_obj(objects.flatten(0, 1), found),
        }
        if head.use_l1:
            targets = head._get_l1_target(
                truths.new_zeros(len(places), 4), truths[owners], priors[places % len(priors)]
            )
            terms["loss_l1"] = head.loss_l1(offsets.flatten(0, 1)[places], targets)
        return {name: term / max(len(places), 1) for name, term in terms.items()}

    @torch.no_grad()
    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        priors, classes, offsets, objects = self._cells(images)
        best, labels = classes.sigmoid().max(dim=2, keepdim=True)
        scores = torch.zeros_like(classes).scatter_(2, labels, best * objects.sigmoid())

        def decode(image: int, places: Tensor) -> Any:
            return self.head._bbox_decode(priors[places], offsets[image, places])

        return [suppress(scores[image], partial(decode, image), limits) for image in range(len(images))]

    def normalise(self, images: Tensor) -> Tensor:
        """YOLOX takes 0..255. With three channels innermost, scaling each by its own gain is five times slower."""
        if not self.takes_bytes:
            return super().normalise(images)
        return (images.flip(1) if self.takes_bgr else images) * 255

    def fuse(self) -> None:
        """The stem's weights also take over the swap from RGB to BGR, for each of the four pixels that it stacks."""
        super().fuse()
        if self.takes_bgr and self.takes_bytes and type(self.network.backbone) is CSPDarknet:
            weight = self.network.backbone.stem.conv.conv.weight
            weight.data, self.takes_bgr = weight.data.unflatten(1, (4, 3)).flip(2).flatten(1, 2), False
        vars(self)["_priors"] = cache(self._priors)

    def heat_layers(self) -> Sequence[nn.Module]:
        return tuple(getattr(getattr(self.network, "neck", None), "out_convs", ()))

    def confidence(self, images: Tensor) -> Tensor:
        _, classes, _, objects = self._cells(images)
        return classes.amax(dim=2).sigmoid() * objects[..., 0].sigmoid()

    def _cells(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Priors [P, 4], class logits [N, P, C], box offsets [N, P, 4] and objectness logits [N, P, 1]."""
        maps = self.run(self.network._forward, self.normalise(images))
        classes, offsets, objects = (
            torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], dim=1) for levels in maps
        )
        return self._priors(tuple(level.shape[2:] for level in maps[0]), images.device), classes, offsets, objects

    def _priors(self, sizes: tuple[torch.Size, ...], device: torch.device) -> Tensor:
        return torch.cat(self.head.prior_generator.grid_priors(sizes, device=device, with_stride=True))
