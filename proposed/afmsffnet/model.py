"""AFMSFFNet (Remote Sensing 16(18):3465, 2024), and its ablations as options."""

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab import yolox
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.spec import Task
from shipbench.proposed.afmsffnet.neck import ATTENTION, Neck, from_config


def build(task: Task, attention: str | None = "lca", awf: bool = True, mga: bool = True) -> MMDetector:
    """YOLOX-tiny with the chosen modules. From one seed, the layers that they share start from the same weights."""
    if attention not in list(ATTENTION):
        raise ModelError(f"afmsffnet: attention is {attention!r}. Choose lca, se, eca, cbam, or null for none.")
    for name, switch in {"awf": awf, "mga": mga}.items():
        if not isinstance(switch, bool):
            raise ModelError(f"afmsffnet: {name} is {switch!r}. Set it to true or false.")

    detector = yolox.tiny(task)
    network, switches = detector.network, {"attention": attention, "awf": awf, "mga": mga}
    network.neck = Neck(network.neck, attention, awf, mga)
    network.built_from["neck"] = {"type": from_config, "pafpn": network.built_from["neck"], **switches}
    detector.new_layers += ("neck.attend_*", "neck.awf.*", "neck.mga.*")
    if mga:
        detector.new_layers += ("neck.out_convs.*.conv.weight",)
    return detector
