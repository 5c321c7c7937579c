"""What keeps the libraries' prediction right for every image, once it is traced for ONNX from one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, partialmethod
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import roi_align

from shipbench.baselines.replacing import replaced


@contextmanager
def traceable(network: Any) -> Iterator[None]:
    """Outside a trace, this does nothing."""
    with ExitStack() as stack:
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            # The libraries' own branches for ONNX import modules that no longer exist.
            stack.enter_context(replaced(torch.onnx, is_in_onnx_export=bool))
            stack.enter_context(replaced(Tensor, split=partialmethod(_split, Tensor.split)))
            for layer in network.modules():
                if type(layer).__name__ == "SingleRoIExtractor":
                    stack.enter_context(replaced(layer, forward=partial(_pooled, layer)))
                elif hasattr(layer, "head_module") and hasattr(layer, "bbox_coder"):
                    decode = partial(_decoded, layer, layer.bbox_coder.decode)
                    stack.enter_context(replaced(layer.bbox_coder, decode=decode))
                elif getattr(coder := getattr(layer, "bbox_coder", None), "clip_border", False):
                    stack.enter_context(replaced(coder, decode=partial(_clipped, layer.bbox_coder.decode)))
        yield


def _split(values: Tensor, split: Any, sizes: Any, *more: Any, **named: Any) -> Any:
    """A second stage deals its regions to the images by counts from Python, and there is only one image."""
    return (values,) if isinstance(sizes, tuple | list) and len(sizes) == 1 else split(values, sizes, *more, **named)


def _pooled(extractor: Any, levels: list[Tensor], regions: Tensor) -> Tensor:
    """The extractor skips a level that no region of the traced image lies on, and mmcv writes an outdated RoiAlign."""
    chosen, pooled = extractor.map_roi_levels(regions, len(levels)), []
    for index, (level, pool) in enumerate(zip(levels, extractor.roi_layers, strict=True)):
        features = roi_align(level, regions, pool.output_size, pool.spatial_scale, pool.sampling_ratio, pool.aligned)
        pooled.append(features * (chosen == index)[:, None, None, None])
    return sum(pooled[1:], pooled[0])  # type: ignore[no-any-return]


def _clipped(decode: Any, priors: Tensor, offsets: Tensor, max_shape: Any = None) -> Any:
    """The coders clip their boxes through a slice, and the exporter drops what is done to a slice."""
    boxes = decode(priors, offsets)
    if max_shape is None:
        return boxes
    sides = torch.stack([boxes.new_ones(()) * side for side in (max_shape[1], max_shape[0])])
    return boxes.clamp(min=0).minimum(sides.repeat(boxes.shape[-1] // 2))


def _decoded(head: Any, decode: Any, priors: Tensor, offsets: Tensor, _: Tensor) -> Any:
    """MMYOLO counts each level's cells in Python, to list their strides."""
    levels = zip(head.mlvl_priors, head.featmap_strides, strict=True)
    return decode(priors, offsets, torch.cat([torch.full_like(cells[:, 0], stride) for cells, stride in levels]))
