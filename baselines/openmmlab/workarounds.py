"""What MMDetection and MMYOLO need to run on current PyTorch with mmcv-lite. Import this before either of them."""

import importlib.util
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn
from unittest.mock import patch

import torch
import torchvision
from torch import Tensor, nn

from shipbench.baselines.errors import ModelError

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
        "build the full mmcv for your PyTorch: `pip uninstall mmcv-lite && pip install --no-build-isolation mmcv==2.0.1`."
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


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back the libraries' log, and their warnings about the PyTorch of their day."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def initialise(network: Any) -> None:
    """Run `init_weights` without its report, which averages every weight again at each level of nesting."""
    network._params_init_info = {}  # only a network without this starts a report
    with patch("mmengine.model.base_module.update_init_info"), patch("mmengine.model.weight_init.update_init_info"):
        network.init_weights()
    del network._params_init_info


def mend(network: nn.Module) -> None:
    """Repair a built network. Its state dict and the function that it computes stay the same."""
    from mmcv.cnn import ConvModule, Swish
    from mmdet.models import SSDHead

    for module in list(network.modules()):
        if isinstance(module, ConvModule) and isinstance(getattr(module, "activate", None), Swish):
            module.activate = nn.SiLU(inplace=True)  # one kernel, where Swish has two
        if isinstance(module, SSDHead):
            module.loss_cls = None  # its `predict` reads this attribute, which it never sets


with quiet():
    _supply_ops()
