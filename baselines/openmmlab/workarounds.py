"""What MMDetection and MMYOLO need to run on current PyTorch with mmcv-lite. Import this before either of them."""

import importlib.util
import io
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor, nn

from shipbench.baselines.activation import QuickSiLU
from shipbench.baselines.errors import ModelError
from shipbench.baselines.replacing import replaced

try:
    import cv2  # noqa: F401
except ImportError as error:
    raise ModelError(
        f"OpenCV, which MMDetection imports, cannot load: {error}. On Debian or Ubuntu, run "
        "`sudo apt-get install libgl1 libglib2.0-0`; on Fedora, `sudo dnf install mesa-libGL glib2`."
    ) from error


def missing_op(name: str) -> ModelError:
    """The refusal of a compiled op that torchvision cannot supply."""
    return ModelError(
        f"This model needs mmcv's compiled op `{name}`, which mmcv-lite lacks. Choose a config without it, or "
        "replace mmcv-lite with an mmcv 2.0 that is compiled for your PyTorch."
    )


class TorchvisionOps(ModuleType):
    """Stands in for the compiled `mmcv._ext`, which does not build on current PyTorch. Results go into `output`."""

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def refuse(*args: Any, **kwargs: Any) -> NoReturn:
            raise missing_op(name)

        return refuse  # mmcv.ops looks every op up on import, so only a call may fail

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Any:
        if offset:
            boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
        return torchvision.ops.nms(boxes, scores, iou_threshold)

    @staticmethod
    def roi_align_forward(features: Tensor, rois: Tensor, output: Tensor, *argmax: Tensor, **how: Any) -> None:
        if how["pool_mode"] == 0:
            raise missing_op("roi_align with pool_mode='max'")
        sampling = how["spatial_scale"], how["sampling_ratio"], how["aligned"]
        output.copy_(torchvision.ops.roi_align(features, rois, output.shape[2:], *sampling))

    @staticmethod
    def roi_align_backward(grad: Tensor, rois: Tensor, ys: Tensor, xs: Tensor, output: Tensor, **how: Any) -> None:
        geometry = how["spatial_scale"], *grad.shape[2:], *output.shape, how["sampling_ratio"], how["aligned"]
        output.copy_(torch.ops.torchvision._roi_align_backward(grad, rois, *geometry))

    @staticmethod
    def sigmoid_focal_loss_forward(
        logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, **how: float
    ) -> None:
        output.copy_(_focal_loss(logits, labels, weight, **how))

    @staticmethod
    def sigmoid_focal_loss_backward(
        logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, **how: float
    ) -> None:
        with torch.enable_grad():
            logits = logits.detach().requires_grad_()
            output.copy_(torch.autograd.grad(_focal_loss(logits, labels, weight, **how).sum(), logits)[0])


def _focal_loss(logits: Tensor, labels: Tensor, weight: Tensor, gamma: float, alpha: float) -> Tensor:
    """[N, C] and [N] -> [N, C]. Label C is the background; `weight` is [C] or empty."""
    targets = labels[:, None] == torch.arange(logits.shape[1], device=labels.device)
    loss: Tensor = torchvision.ops.sigmoid_focal_loss(logits, targets.to(logits), alpha, gamma)
    return loss * weight[labels, None] if weight.numel() else loss


def _supply_ops() -> None:
    if importlib.util.find_spec("mmcv._ext") is None:
        ops = sys.modules["mmcv._ext"] = TorchvisionOps("mmcv._ext")
        ops.__spec__ = ModuleSpec(ops.__name__, None)
        # Deformable attention has a plain PyTorch form, which mmcv only uses when it sees no GPU.
        vars(importlib.import_module("mmcv.ops.multi_scale_deform_attn"))["IS_CUDA_AVAILABLE"] = False


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back what the libraries log, print and warn of while they load or build."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(before)


@contextmanager
def drawing_weights_once() -> Iterator[None]:
    """Put off each convolution's Kaiming draw to the end, and make only the last.

    PyTorch, mmcv and mmengine each draw the same weight in turn: seconds, for a large network. A NaN marks a weight
    that waits, so another initialiser cancels the draw. Only for networks that neither copy nor rescale new weights.
    """
    waiting: dict[Tensor, Callable[[], Any]] = {}

    def put_off(draw: Callable[..., Any], tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        if tensor.dim() != 4 or tensor.is_meta:
            return draw(tensor, *args, **kwargs)
        tensor.data[0, 0, 0, 0] = torch.nan
        waiting[tensor] = partial(draw, tensor, *args, **kwargs)
        return tensor

    draws = {name: partial(put_off, getattr(nn.init, name)) for name in ("kaiming_uniform_", "kaiming_normal_")}
    with replaced(nn.init, **draws):
        yield
    for weight, draw in waiting.items():
        if weight[0, 0, 0, 0].isnan():
            draw()


def initialise(network: Any) -> None:
    """Run `init_weights` without its report, which averages every weight again at each level of nesting."""
    from mmengine.model import BaseModule, base_module, weight_init

    def skip(*args: object, **kwargs: object) -> None:
        pass

    with (
        replaced(BaseModule, _params_init_info={}),  # only a module without this starts a report
        replaced(base_module, update_init_info=skip),
        replaced(weight_init, update_init_info=skip),
    ):
        network.init_weights()


def mend(network: nn.Module) -> None:
    """Repair a built network. Its state dict and the function that it computes stay the same."""
    from mmcv.cnn import ConvModule, Swish
    from mmdet.models import CenterNetHead

    for module in list(network.modules()):
        if isinstance(module, ConvModule) and isinstance(getattr(module, "activate", None), Swish | nn.SiLU):
            module.activate = QuickSiLU()
        if isinstance(module, CenterNetHead):
            module.heatmap_head.append(ChannelsFirst())  # its decoding views the map as that
        if isinstance(module, nn.Conv2d) and module.weight.shape[1:] == (3, 1, 1) and module.stride == (2, 2):
            module.stride, module.__class__ = (1, 1), EveryOtherPixel
    # Running it calls PyTorch in ways that are deprecated, but still right.
    warnings.filterwarnings("ignore", "To copy construct from a tensor", module="mm(det|yolo)")
    warnings.filterwarnings("ignore", r"`torch\.cuda\.amp\.autocast", module="mm(det|yolo)")
    warnings.filterwarnings("ignore", r"torch\.meshgrid: in an upcoming release")


class ChannelsFirst(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features.contiguous()


class EveryOtherPixel(nn.Conv2d):
    """YOLOv6's 1x1 stem of stride 2. On a CPU, in fp32 and channels-last, PyTorch's gradient corrupts the heap."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[..., ::2, ::2])


with quiet():
    _supply_ops()
