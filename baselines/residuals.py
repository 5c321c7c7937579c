"""Residual branches that start small (Goyal et al., 2017), so that a deep network first learns as a shallow one."""

from contextlib import suppress

from torch import nn

FIRST_SCALE = 0.1
# By the name of a block's class: the BatchNorm that ends its branch, and what says that it has a shortcut.
_ENDS: dict[str, list[tuple[str, str | None]]] = {
    "BasicBlock": [("bn2", None)],
    "Bottleneck": [("bn3", None), ("cv2.bn", "add")],  # a ResNet's, and Ultralytics'
    "DarknetBottleneck": [("conv2.bn", "add_identity")],
    "InvertedResidual": [("bn3", "has_skip")],
    "ResBlock": [("conv2.bn", None)],
    "Residual": [("branch.1.norm", None)],
}


def damp_branches(network: nn.Module) -> None:
    """A branch that its library already starts at zero stays there."""
    for block in network.modules():
        for path, shortcut in _ENDS.get(type(block).__name__, ()):
            with suppress(AttributeError):  # another library's block of that name
                norm = block.get_submodule(path)
                if isinstance(norm, nn.BatchNorm2d) and norm.affine and (not shortcut or getattr(block, shortcut)):
                    norm.weight.data.clamp_(max=FIRST_SCALE)
