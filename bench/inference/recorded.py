"""The predictor of a finished run."""

from pathlib import Path

import torch

from shipbench.baselines.weights.loading import load_exact
from shipbench.datasets.errors import InputError
from shipbench.inference.building import build, place
from shipbench.inference.devices import precisions
from shipbench.inference.predictor import Predictor, limits_of
from shipbench.records.folder import read
from shipbench.records.run import RECORD, WEIGHTS, RunRecord


def recorded_predictor(run: Path, device: torch.device, runtime: str | None = None) -> Predictor:
    """In the run's own runtime, unless another is given, and in its own precision, or in fp32 if `device` lacks that.

    ONNX Runtime and OpenVINO run on the CPU, whatever `device` is.
    """
    record = read(RunRecord, run / RECORD)
    if record.model is None or record.recipe is None:
        raise InputError(f"{run}: this row is a predictions file, and has no model to run.")
    runtime = runtime or record.recipe.runtime
    device = device if runtime == "pytorch" else torch.device("cpu")
    detector = build(record.model, record.recipe.size)
    load_exact(detector, run / WEIGHTS)
    precision = record.recipe.precision if record.recipe.precision in precisions(device) else "fp32"
    return Predictor(place(detector, device, precision), record.recipe.size, limits_of(record), device, runtime)
