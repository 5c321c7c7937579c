"""A detector as one ONNX graph, from an image of any size to its final boxes."""

import io
import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from shipbench.baselines.detector import Detector, Limits
from shipbench.baselines.replacing import replaced
from shipbench.datasets.dataset import Pixels
from shipbench.inference.inputs import PADDING

OPSET = 17
UNIT = 2048  # of OpenCV's fixed-point weights


class WholeImage(nn.Module):
    """[H, W, 3] RGB bytes -> boxes [M, 4] as left, top, right, bottom in the image's pixels, scores and labels."""

    def __init__(self, detector: Detector, size: int, limits: Limits) -> None:
        super().__init__()
        self.detector, self.size, self.limits = detector, size, limits

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sides = _sides(image)
        scaled, stride = _scaled_sides(sides, self.size), self.detector.stride
        margin = (scaled.clamp(min=self.detector.min_size) + stride - 1) // stride * stride - scaled
        pixels = fitted(image, self.size).permute(2, 0, 1)[None].float()
        inputs = nn.functional.pad(pixels, (0, margin[1], 0, margin[0]), value=PADDING[0]) / 255  # type: ignore[arg-type]
        [(boxes, scores, labels)] = self.detector.predict(inputs, self.limits)
        boxes = (boxes * (sides / scaled).flip(0).repeat(2)).clamp(min=0).minimum(sides.flip(0).repeat(2).float())
        kept = ((boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1]) & (scores >= self.limits.score)).nonzero()
        best = kept[:, 0][scores[kept[:, 0]].sort(descending=True)[1]][: self.limits.detections]
        return boxes[best], scores[best], labels[best].long()


def fitted(image: Tensor, size: int) -> Tensor:
    """What `inputs.fit` makes of an image, before the padding.

    ONNX's own Resize rounds otherwise than OpenCV, and one grey level is enough to change which box survives NMS.
    """
    sides = _sides(image)
    factor = sides.max() * 2 // (3 * size)
    middle, final = _scaled_sides(sides, sides.max() // factor.clamp(min=1)), _scaled_sides(sides, size)
    pixels = image.float()
    for axis in 0, 1:
        pixels = _averaged(pixels.transpose(0, axis), sides[axis], middle[axis]).transpose(0, axis)
    pixels = pixels.round().int()
    rows, columns = (_neighbours(middle[axis], final[axis], inside=bool(axis)) for axis in (0, 1))
    total = torch.full((), 2, dtype=torch.int32)
    for places, weights in rows:
        left, right = (pixels.index_select(0, places).index_select(1, at) * share[:, None] for at, share in columns)
        total = total + _shifted(_shifted(left + right, 4) * weights[:, None, None], 16)
    return _shifted(total, 2)


def _sides(image: Tensor) -> Tensor:
    """Height and width. A trace keeps them variable in this form."""
    return torch.stack([torch.ones((), dtype=torch.long) * side for side in image.shape[:2]])


def _scaled_sides(sides: Tensor, size: Tensor | int) -> Tensor:
    return (sides.double() * (size / sides.max().double())).round().long().clamp(min=1)


def _averaged(pixels: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """The mean of the rows that each of fewer rows covers, from their running sum."""
    edges = torch.arange(after + 1).double() * before / after  # type: ignore[call-overload]
    rows = edges.floor().long().minimum(before - 1)
    beyond = (rows + 1 - edges).float()[:, None, None]
    sums: Tensor = pixels.cumsum(0).index_select(0, rows) - pixels.index_select(0, rows) * beyond
    return (sums[1:] - sums[:-1]) * (after / before)


def _neighbours(before: Tensor, after: Tensor, inside: bool) -> list[tuple[Tensor, Tensor]]:
    """For bilinear scaling: the two places that each new one is made of, each with its weight."""
    centres = ((torch.arange(after).double() + 0.5) * (before.double() / after) - 0.5).float()  # type: ignore[call-overload]
    centres = centres.clamp(min=0).minimum((before - 1).float()) if inside else centres
    first, share = centres.floor().long(), centres - centres.floor()
    pairs = (first, 1 - share), (first + 1, share)
    return [(places.clamp(min=0).minimum(before - 1), (weights * UNIT).round().int()) for places, weights in pairs]


def _shifted(values: Tensor, bits: int) -> Tensor:
    return values.div(torch.tensor(2**bits, dtype=torch.int32), rounding_mode="trunc")


def write_graph(whole: WholeImage, classes: Sequence[str], example: Pixels, path: Path) -> None:
    """`example` should give boxes: a library may skip its NMS where there are none."""
    import onnx

    outputs, file = ["boxes", "scores", "labels"], io.BytesIO()
    axes = {"image": {0: "height", 1: "width"}} | {name: {0: "detections"} for name in outputs}
    with (
        warnings.catch_warnings(action="ignore"),  # of what a trace may fix, which the check finds
        replaced(torch._C, _jit_onnx_log=lambda *_: None),  # or it prints the whole graph if it fails
        torch.no_grad(),
    ):
        arguments = {"input_names": ["image"], "output_names": outputs, "dynamic_axes": axes, "opset_version": OPSET}
        torch.onnx.export(whole.eval(), (torch.tensor(example),), file, dynamo=False, **arguments)  # type: ignore[arg-type]
    graph = onnx.load_from_string(file.getvalue())
    onnx.helper.set_model_props(graph, {"classes": json.dumps(list(classes))})
    onnx.save(graph, path, "protobuf")
