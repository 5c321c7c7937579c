"""What computes a detector's network. `Detector.run` is the boundary: decoding and NMS stay the adapter's, in fp32."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.detector import Boxes, Detector, Limits
from shipbench.baselines.errors import ModelError
from shipbench.inference.devices import REDUCED, synchronize
from shipbench.inference.inputs import round_up
from shipbench.inference.runtimes import cuda_graphs, onednn
from shipbench.inference.runtimes.onnx import ENGINES, to_onnx
from shipbench.inference.runtimes.tape import NotStatic, Tape

Network = Callable[[Tensor], Any]

KEPT_SHAPES = 12  # an export holds the weights for each, and a CUDA graph its activations; a timing needs 11 at most
IN_PIECES = "its layers are not one call of `Detector.run`, as where a second stage depends on decoded boxes"


class Runtime:
    """Takes the place of a fused detector's `run`, with a compiled network for each input shape."""

    def __init__(self, detector: Detector, name: str, limits: Limits, device: torch.device) -> None:
        self.detector, self.name, self.device = detector, name, device
        self.span: tuple[float, float] | None = None  # when the network began and ended, within one prediction
        self._eager = detector.run
        self._inside = False
        self._compiles = False
        self._calls = 0
        self._networks: dict[tuple[object, ...], Network] = {}
        self._packed: onednn.Packed = {}
        vars(detector)["run"] = self._run

        narrowed = self._probe(limits)
        # A user's detector need not call `run`, and then computes in fp32 whatever was asked.
        self.precision = next(
            name for name, dtype in REDUCED.items() if dtype is (detector.reduced if narrowed else None)
        )
        self._compiles = self._calls == 1 and (name != "pytorch" or device.type == "cuda" or onednn.available(device))
        if name == "pytorch":
            for parameter in narrowed:  # autocast would cast them at every call
                parameter.data = parameter.data.to(detector.reduced)
        elif self._calls == 1:
            self._engine = ENGINES[name](self.precision)
            self.precision, detector.reduced = self._engine.precision, None
        else:
            raise self._unexportable(IN_PIECES)

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        self.span = None
        return self.detector.predict(images, limits)

    def _probe(self, limits: Limits) -> list[nn.Parameter]:
        """Predict once, to count the calls of `run`. Returns the weights that were used in reduced precision."""
        narrowed: set[nn.Module] = set()

        def note(layer: nn.Module, _: object) -> None:
            if torch.is_autocast_enabled(self.device.type):
                narrowed.add(layer)

        detector = self.detector
        layers = (layer for layer in detector.modules() if isinstance(layer, nn.Conv2d | nn.Linear))
        hooks = [layer.register_forward_pre_hook(note) for layer in layers]
        side = round_up(max(128, detector.min_size), detector.stride)
        with torch.no_grad():
            detector.predict(torch.zeros(1, side, side, 3, device=self.device).permute(0, 3, 1, 2), limits)
        for hook in hooks:
            hook.remove()
        return [parameter for layer in narrowed for parameter in layer.parameters(recurse=False)]

    def _run(self, layers: Any, inputs: Tensor, *more: Any) -> Any:
        if self._inside:
            return self._eager(layers, inputs, *more)
        self._calls += 1
        synchronize(self.device)
        began, self._inside = time.perf_counter(), True
        try:
            return self._network(layers, inputs, more)(inputs)
        finally:
            synchronize(self.device)
            self.span, self._inside = (self.span[0] if self.span else began, time.perf_counter()), False

    def _network(self, layers: Any, inputs: Tensor, more: tuple[Any, ...]) -> Network:
        def eager(inputs: Tensor) -> Any:
            return self._eager(layers, inputs, *more)

        if self.span is not None and self._compiles and self.name != "pytorch":
            raise self._unexportable(IN_PIECES)
        if self.span is not None or not self._compiles:
            return eager
        key = (inputs.shape, inputs.stride())
        if key not in self._networks:
            if len(self._networks) == KEPT_SHAPES and (self.name != "pytorch" or inputs.is_cuda):
                del self._networks[next(iter(self._networks))]
            try:
                with torch.inference_mode(False), torch.no_grad():  # inference mode hides the kernels behind conv2d
                    self._networks[key] = self._compile(eager, inputs.clone(), more)
            except NotStatic as error:
                if self.name != "pytorch":
                    raise self._unexportable(str(error)) from error
                self._compiles = False
                return eager
        self._networks[key] = self._networks.pop(key)  # the latest used come last
        return self._networks[key]

    def _compile(self, eager: Network, inputs: Tensor, more: tuple[Any, ...]) -> Network:
        if not all(isinstance(value, str) for value in more):
            raise NotStatic("it takes inputs besides the images")
        tape = Tape(self.detector, eager, inputs.clone())  # which an export needs too: a trace would bake values in
        if self.name == "pytorch":
            return cuda_graphs.replay(tape, inputs) if inputs.is_cuda else onednn.replay(tape, self._packed)
        try:
            return to_onnx(self.detector, eager, inputs, self._engine)
        except Exception as error:
            raise self._unexportable(str(error).strip().partition("\n")[0].rstrip(".")) from error

    def _unexportable(self, reason: str) -> ModelError:
        return ModelError(f"This model cannot be exported to {self.name}: {reason}. Use the runtime pytorch.")
