"""timm's ImageNet classifiers as MMDetection's backbones."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab.networks import IMAGENET_INPUT


def load_backbone(network: Any, state: Mapping[str, Tensor]) -> None:
    """Fill a ResNet or SSD's VGG, and a C4 head, which is a ResNet's last stage. On an error nothing has changed."""
    if not _reads_as_timm(network):
        raise ModelError(
            "timm's ImageNet weights need a backbone with style='pytorch' and RGB input of ImageNet's mean and std. "
            "Set those in the config, or start from scratch or from a file."
        )
    state = {**state, **_thinned_classifier(state)}
    shared_head = getattr(getattr(network, "roi_head", None), "shared_head", None)
    parts = [part for part in (network.backbone, shared_head) if part is not None]
    for part in parts:
        for key, ours in part.state_dict().items():
            if not key.endswith("num_batches_tracked") and (key not in state or state[key].shape != ours.shape):
                raise ModelError(
                    f"These ImageNet weights have no {key} of shape {list(ours.shape)}, which "
                    f"{type(part).__name__} needs. Name the weights of this backbone, or start from scratch."
                )
    for part in parts:
        part.load_state_dict(state, strict=False)


def _reads_as_timm(network: Any) -> bool:
    """A caffe-style ResNet has the same keys, but strides elsewhere and expects other input."""
    stock = network.data_preprocessor
    if getattr(network.backbone, "style", "pytorch") != "pytorch" or not stock._channel_conversion:
        return False
    return all(
        hasattr(stock, name)
        and torch.allclose(getattr(stock, name).flatten().cpu(), torch.tensor(IMAGENET_INPUT[name]))
        for name in ("mean", "std")
    )


def _thinned_classifier(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """SSD's conv6 and conv7: every fourth unit of VGG-16's fc6 and fc7, and every third tap of fc6's 7x7."""
    if "pre_logits.fc1.weight" not in state:
        return {}
    return {
        "features.31.weight": state["pre_logits.fc1.weight"][::4, :, ::3, ::3],
        "features.31.bias": state["pre_logits.fc1.bias"][::4],
        "features.33.weight": state["pre_logits.fc2.weight"][::4, ::4],
        "features.33.bias": state["pre_logits.fc2.bias"][::4],
    }
