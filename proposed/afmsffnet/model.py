"""AFMSFFNet (Remote Sensing 16(18):3465, 2024), and its ablations as options."""

from collections.abc import Callable

from torch import nn

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab import yolox
from shipbench.baselines.spec import Task
from shipbench.proposed.afmsffnet.cbam import ConvolutionalBlockAttention
from shipbench.proposed.afmsffnet.eca import EfficientChannelAttention
from shipbench.proposed.afmsffnet.lca import LocalCrossChannelAttention
from shipbench.proposed.afmsffnet.neck import Neck
from shipbench.proposed.afmsffnet.se import SqueezeExcitation

ATTENTION: dict[str | None, Callable[[int], nn.Module]] = {
    "lca": LocalCrossChannelAttention,
    "se": SqueezeExcitation,
    "eca": EfficientChannelAttention,
    "cbam": ConvolutionalBlockAttention,
    None: nn.Identity,
}


def build(task: Task, attention: str | None = "lca", awf: bool = True, mga: bool = True) -> yolox.YOLOX:
    """YOLOX-tiny with the chosen modules. From one seed, the layers that they share start from the same weights."""
    if attention not in list(ATTENTION):
        raise ModelError(f"afmsffnet: attention is {attention!r}. Choose lca, se, eca, cbam, or null for none.")
    for name, switch in {"awf": awf, "mga": mga}.items():
        if not isinstance(switch, bool):
            raise ModelError(f"afmsffnet: {name} is {switch!r}. Set it to true or false.")

    detector = yolox.tiny(task)
    detector.network.neck = Neck(detector.network.neck, ATTENTION[attention], awf, mga)
    detector.new_layers += ("neck.attend_*", "neck.awf.*", "neck.mga.*")
    if mga:
        detector.new_layers += ("neck.out_convs.*.conv.weight",)
    return detector
