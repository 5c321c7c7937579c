"""What computes a detector's network. `Detector.run` is the boundary: decoding and NMS stay the adapter's, in fp32."""

import sys
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from shipbench.baselines.detector import Boxes, Detector, Limits, Network
from shipbench.baselines.errors import ModelError
from shipbench.inference.devices import REDUCED, synchronize
from shipbench.inference.inputs import round_up
from shipbench.inference.runtimes import cuda_graphs, onednn
from shipbench.inference.runtimes.checks import identity, python_state, require_close, require_no_hooks
from shipbench.inference.runtimes.onnx import ENGINES, to_onnx
from shipbench.inference.runtimes.tape import Casts, NotStatic, Tape
from shipbench.records.schema import Engine

KEPT_SHAPES = 12  # an export holds the weights for each, and a CUDA graph its activations; a timing needs 11 at most
CHECKED_REPLAYS = 3  # on other images than the one that a graph was recorded with, which is always checked
IN_PIECES = "its layers are not one call of `Detector.run`, as where a second stage depends on decoded boxes"


@dataclass
class Graph:
    """The compiled network for one input shape."""

    network: Network
    checked: set[float] = field(default_factory=set)  # the sums of the inputs that it was checked on


class Runtime:
    """A fused detector's backend. It never changes the detector, so plain PyTorch is always there to check against.

    The runtime "pytorch" gives way to plain PyTorch on any doubt or error. An export raises ModelError instead.
    """

    def __init__(self, detector: Detector, name: str, limits: Limits, device: torch.device) -> None:
        self.detector, self.name, self.device = detector, name, device
        self.engine: Engine = "eager"  # what computes the network now
        self.span: tuple[float, float] | None = None  # when the network began and ended, within one prediction
        self._calls, self._inside = 0, False  # of `run`, in this prediction
        self._paused = False
        self._layers: Hashable = None  # what the graphs were recorded from
        self._graphs: dict[Hashable, Graph] = {}
        self._replays_to_check = CHECKED_REPLAYS
        self._casts, self._packed = Casts(), onednn.Packed()
        detector.run_backend = self._run
        states = [self._probe(limits, brightness) for brightness in (0.1, 1.0)]
        # A user's detector need not call `run`, and then computes in fp32 whatever was asked.
        in_use = detector.reduced if self._calls else None
        self.precision = next(precision for precision, dtype in REDUCED.items() if dtype is in_use)
        if name in ENGINES:
            self._exporter = ENGINES[name](self.precision)
            self.engine, self.precision, detector.reduced = self._exporter.name, self._exporter.precision, None
        elif name == "pytorch" and detector.replayable:
            self.engine = "cuda-graphs" if device.type == "cuda" else "onednn" if onednn.available(device) else "eager"
        if self._calls != 1:
            self._give_way(NotStatic(IN_PIECES))
        elif states[0] != states[1]:
            self._give_way(NotStatic("a prediction changes its attributes"))

    def predict(self, images: Tensor, limits: Limits) -> list[Boxes]:
        self.span, self._calls = None, 0
        return self.detector.predict(images, limits)

    @contextmanager
    def plain(self, wanted: bool = True) -> Iterator[None]:
        """Compute in plain PyTorch for a while, and keep the graphs."""
        self._paused = wanted
        try:
            yield
        finally:
            self._paused = False

    def _probe(self, limits: Limits, brightness: float) -> object:
        """Predict in plain PyTorch, and return the state that this leaves."""
        side = round_up(max(128, self.detector.min_size), self.detector.stride)
        noise = torch.rand(1, side, side, 3, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            self.predict((brightness * noise).to(self.device).permute(0, 3, 1, 2), limits)
        return python_state(self.detector)

    def _run(self, plain: Network, inputs: Tensor, call: tuple[Any, ...]) -> Any:
        if self._inside:
            return plain(inputs)
        self._calls += 1
        synchronize(self.device)
        began, self._inside = time.perf_counter(), True
        try:
            if self.engine != "eager" and not self._paused:
                try:
                    return self._replay(plain, inputs, call)
                except Exception as error:
                    self._give_way(error)
            return plain(inputs)
        finally:
            synchronize(self.device)
            self.span, self._inside = (self.span[0] if self.span else began, time.perf_counter()), False

    def _replay(self, plain: Network, inputs: Tensor, call: tuple[Any, ...]) -> Any:
        if self._calls > 1:
            raise NotStatic(IN_PIECES)
        layers = identity(call)
        if self._layers not in (None, layers):
            raise NotStatic("the layers that it runs depend on the image")
        self._layers, shape = layers, (inputs.shape, inputs.stride())
        graph = self._graphs.pop(shape, None) or Graph(self._compile(plain, inputs))
        self._graphs[shape] = graph  # the latest used come last
        if len(self._graphs) > KEPT_SHAPES and self.engine != "onednn":
            del self._graphs[next(iter(self._graphs))]
        if (graph.checked and not self._replays_to_check) or (total := inputs.sum().item()) in graph.checked:
            return graph.network(inputs)
        outputs = graph.network(inputs.clone())
        require_close(outputs, plain(inputs.clone()), self.precision)
        self._replays_to_check -= bool(graph.checked)
        graph.checked.add(total)
        return outputs

    def _compile(self, plain: Network, inputs: Tensor) -> Network:
        require_no_hooks(self.detector)
        with torch.inference_mode(False), torch.no_grad():  # inference mode hides the kernels behind conv2d
            # An export needs the tape's refusals too: a trace would bake values in.
            tape = Tape(self.detector, plain, inputs.clone(), self._casts)
            if self.engine == "onednn":
                return onednn.replay(tape, self._packed)
            if self.engine == "cuda-graphs":
                return cuda_graphs.replay(tape, inputs.clone())
            return to_onnx(self.detector, plain, inputs.clone(), self._exporter)

    def _give_way(self, error: Exception) -> None:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        if self.name in ENGINES:
            message = f"This model cannot be exported to {self.name}: {reason}. Use the runtime pytorch."
            raise ModelError(message) from error
        if self.engine != "eager" and reason != IN_PIECES:
            print(f"{type(self.detector).__name__} predicts in plain PyTorch: {reason}.", file=sys.stderr)
        self.engine = "eager"
        self._graphs.clear()
        self._packed.clear()
