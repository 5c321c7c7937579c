"""What the library's YOLOs and its RT-DETR share: a numbered list of layers, the last of which is the head."""

from typing import Any

from torch import Tensor, nn

from shipbench.baselines.activation import QuickSiLU
from shipbench.baselines.detector import ANY_LAYER, Detector
from shipbench.baselines.ultralytics.inheritance import renumbered, take_form


class LayerList(Detector):
    network: Any

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        self.stride = max(32, int(network.stride.max()))
        for module in list(network.modules()):
            if type(getattr(module, "act", None)) is nn.SiLU:
                module.act = QuickSiLU()

    @property
    def head(self) -> Any:
        return self.network.model[-1]

    def own_keys(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        return take_form(self.network, renumbered(state, self.network) if self.new_layers == ANY_LAYER else state)

    def fuse(self) -> None:
        self.network.fuse(verbose=False)

    def backbone(self) -> nn.Module:
        layers: nn.Module = self.network.model[: len(self.network.yaml["backbone"])]
        return layers

    def levels(self, images: Tensor) -> list[Tensor]:
        """The head's inputs."""
        latest: Any = images
        saved: list[Any] = []  # each layer's output, if a later layer reads it

        def inputs_of(layer: Any) -> Any:
            if isinstance(layer.f, int):
                return latest if layer.f == -1 else saved[layer.f]
            return [latest if index == -1 else saved[index] for index in layer.f]

        for layer in self.network.model[:-1]:
            latest = layer(inputs_of(layer))
            saved.append(latest if layer.i in self.network.save else None)
        levels: list[Tensor] = inputs_of(self.head)
        return levels
