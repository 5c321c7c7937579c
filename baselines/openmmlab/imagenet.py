"""An ImageNet classifier's weights in an MMDetection backbone: timm's, or those that the config names."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.facts import pretrained_step, timm_weights
from shipbench.baselines.replacing import replaced

with workarounds.quiet():
    from mmengine import ConfigDict


def load_backbone(network: Any, state: Mapping[str, Tensor]) -> None:
    """Fill the backbone, and a C4 head, which is a ResNet's last stage."""
    model = network.settings["model"]
    parts = [(network.backbone, model["backbone"])]
    if shared := (model.get("roi_head") or {}).get("shared_head"):
        parts.append((network.roi_head.shared_head, shared))
    if timm_weights(model):
        state = {**state, **_thinned_classifier(state)}
        for part, _ in parts:
            own = part.state_dict()
            fitting = {key: state[key] for key in own.keys() & state.keys() if state[key].shape == own[key].shape}
            part.load_state_dict(fitting, strict=False)
        return
    if not pretrained_step(model["backbone"]):
        raise ModelError("The config names no weights for its backbone. Give it an `init_cfg`, or start from scratch.")
    # The library's own way, which renames the keys of Swin and others, only reads files.
    with TemporaryDirectory(prefix="shipbench-") as folder, workarounds.quiet():
        torch.save({"state_dict": dict(state)}, file := Path(folder, "backbone.pth"))
        for part, section in parts:
            if step := pretrained_step(section):
                with replaced(part, init_cfg=ConfigDict(step | {"checkpoint": str(file)}), _is_init=False):
                    workarounds.initialise(part)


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
