"""Export a network to ONNX, and run it in ONNX Runtime or OpenVINO, on the CPU and with no telemetry."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from shipbench.records.keys import runtime_versions
from shipbench.records.schema import Engine

Session = Callable[[np.ndarray], Sequence[np.ndarray]]


class Exporter(Protocol):
    """A runtime for ONNX files, made with the precision that is asked for."""

    name: Engine
    precision: str  # the one that it uses

    def load(self, onnx: bytes) -> Session: ...


class OnnxRuntime:
    """Its CPU kernels are fp32 only."""

    name: Engine = "onnxruntime"

    def __init__(self, _: str) -> None:
        runtime_versions("onnxruntime")
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        self.library, self.precision = onnxruntime, "fp32"

    def load(self, onnx: bytes) -> Session:
        options = self.library.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Or its threads spin on after each call, on the cores that decoding and the next shape's session need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = self.library.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
        return lambda pixels: session.run(None, {"pixels": pixels})


class OpenVino:
    """Left alone, it would choose bf16 wherever the CPU has it."""

    name: Engine = "openvino"

    def __init__(self, precision: str) -> None:
        runtime_versions("openvino")
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # it then uses its own silent stub
        import openvino

        self.core = openvino.Core()
        native = "BF16" in self.core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precision = "bf16" if precision == "bf16" and native else "fp32"

    def load(self, onnx: bytes) -> Session:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": {"bf16": "bf16", "fp32": "f32"}[self.precision],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_HYPER_THREADING": True,  # the count above decides, as it does for PyTorch
            "ENABLE_CPU_PINNING": False,
        }
        request = self.core.compile_model(self.core.read_model(onnx), "CPU", settings).create_infer_request()
        return lambda pixels: request.infer([pixels], share_inputs=True).to_tuple()


ENGINES: dict[str, Callable[[str], Exporter]] = {"onnxruntime": OnnxRuntime, "openvino": OpenVino}


class _Flat(nn.Module):
    """[N, H, W, C], as images lie in memory -> the network's tensors that hold values, in a flat list."""

    def __init__(self, owner: nn.Module, network: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.owner, self.network = owner, network

    def forward(self, pixels: Tensor) -> list[Tensor]:
        leaves, _ = tree_flatten(self.network(pixels.permute(0, 3, 1, 2)))
        return [leaf for leaf in leaves if _has_values(leaf)]


def _has_values(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and 0 not in leaf.shape


def to_onnx(
    owner: nn.Module, network: Callable[[Tensor], Any], inputs: Tensor, engine: Exporter
) -> Callable[[Tensor], Any]:
    """`network`, whose weights are `owner`'s, as `engine` computes it for inputs of this one shape."""
    leaves, spec = tree_flatten(network(inputs.clone()))
    fixed = {place: leaf for place, leaf in enumerate(leaves) if not _has_values(leaf)}
    count, file = len(leaves), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # that the trace holds for one shape only
        # The tracing exporter takes a second for each shape, and the newer one ten.
        example = (inputs.permute(0, 2, 3, 1).clone(),)
        torch.onnx.export(_Flat(owner, network).eval(), example, file, input_names=["pixels"], dynamo=False)  # type: ignore[arg-type]
    session = engine.load(file.getvalue())

    def exported(inputs: Tensor) -> Any:
        outputs = map(torch.from_numpy, session(inputs.permute(0, 2, 3, 1).contiguous().numpy()))
        return tree_unflatten([fixed[place] if place in fixed else next(outputs) for place in range(count)], spec)

    return exported
