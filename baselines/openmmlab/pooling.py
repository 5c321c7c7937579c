"""A C4 head's RoIAlign on a CPU, with the same result in about half the head's time.

RoIAlign is linear and works on each channel alone. So the two 1x1 convolutions that open ResNet's last stage can run
once on the feature map, before the pooling, and the pooling itself is two matrix products.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from shipbench.baselines.replacing import replaced

Unpooled = tuple[Tensor, Tensor]  # a map [N, C, H, W], and regions [R, 5] in the order of their images


@contextmanager
def pooling_late(head: Any) -> Iterator[None]:
    """Does nothing for any other head."""
    with ExitStack() as stack:
        if openers := _openers(head):
            [pool] = head.bbox_roi_extractor.roi_layers
            stack.enter_context(replaced(head.bbox_roi_extractor, forward=lambda maps, regions: (maps[0], regions)))
            stack.enter_context(replaced(head.bbox_head.avg_pool, forward=_mean))
            for conv in openers:
                stack.enter_context(replaced(conv, forward=partial(pooled, pool, conv)))
        yield


def _openers(head: Any) -> list[nn.Conv2d]:
    parts = [type(getattr(head, name, None)).__name__ for name in ("bbox_roi_extractor", "shared_head", "bbox_head")]
    if [type(head).__name__, *parts] != ["StandardRoIHead", "SingleRoIExtractor", "ResLayer", "BBoxHead"]:
        return []
    pool, *others = head.bbox_roi_extractor.roi_layers
    block = next(head.shared_head.children())[0]
    convs = [block.conv1, block.downsample[0]]
    is_plain = not others and getattr(pool, "aligned", False) and getattr(pool, "pool_mode", None) == "avg"
    is_plain = is_plain and head.bbox_head.with_avg_pool and not block.with_cp
    return convs if is_plain and all(conv.kernel_size == (1, 1) for conv in convs) else []


def pooled(pool: Any, conv: nn.Conv2d, unpooled: Unpooled) -> Tensor:
    """`conv(pool(*unpooled))`, channels last."""
    features, regions = unpooled
    maps = conv2d(features, conv.weight).permute(0, 2, 3, 1)
    count, height, width, channels = maps.shape
    left, top, right, bottom = (regions[:, 1:].detach() * pool.spatial_scale - 0.5).T
    down = _weights(top, bottom, pool.output_size[0], height, pool.sampling_ratio)[:, :: conv.stride[0]]
    across = _weights(left, right, pool.output_size[1], width, pool.sampling_ratio)[:, :: conv.stride[1]]
    each = down.split(regions[:, 0].long().bincount(minlength=count).tolist())
    strips = torch.cat([own.flatten(0, 1) @ image.flatten(1) for own, image in zip(each, maps, strict=True)])
    bins = across.repeat_interleave(down.shape[1], dim=0) @ strips.view(-1, width, channels)
    bins = bins if conv.bias is None else bins.add_(conv.bias.to(bins.dtype))
    return bins.view(-1, down.shape[1], across.shape[1], channels).permute(0, 3, 1, 2)


def _weights(starts: Tensor, ends: Tensor, bins: int, cells: int, ratio: int) -> Tensor:
    """[R, bins, cells]: along one axis, each cell's share of each bin, which is the mean of its bilinear samples."""
    sides = ((ends - starts) / bins)[:, None, None]
    samples = torch.full_like(sides, ratio) if ratio > 0 else sides.ceil()
    index = torch.arange(int(samples.max()) if len(sides) else 0)
    places = starts[:, None, None] + sides * (torch.arange(bins)[:, None] + (index + 0.5) / samples.clamp(min=1))
    counted = (index < samples) & (places >= -1) & (places <= cells)
    tents = (1 - (places.clamp(0, cells - 1)[..., None] - torch.arange(cells)).abs()).clamp(min=0)
    return (tents * counted[..., None]).sum(dim=2) / samples.clamp(min=1)


def _mean(features: Tensor) -> Tensor:
    """[R, C, H, W] -> [R, C]. AvgPool2d's gradient comes channels first, and each layer before it would copy it."""
    return features.permute(0, 2, 3, 1).mean(dim=(1, 2))
