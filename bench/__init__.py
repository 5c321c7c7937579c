"""Train, score and time object detectors on one split, with one evaluator.

Each name is imported on first use, so that scoring a file never pays for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shipbench.auditing import audit as audit
    from shipbench.baselines.detector import Batch as Batch
    from shipbench.baselines.detector import Boxes as Boxes
    from shipbench.baselines.detector import Detector as Detector
    from shipbench.baselines.detector import Limits as Limits
    from shipbench.baselines.spec import Task as Task
    from shipbench.datasets.download import fetch as fetch
    from shipbench.datasets.errors import InputError as InputError
    from shipbench.evaluation.files import evaluate as evaluate
    from shipbench.inference.annotating import predict as predict
    from shipbench.publishing.rebuilding import published as published
    from shipbench.regression.gating import gate as gate
    from shipbench.reporting.packing import pack as pack
    from shipbench.reporting.report import report as report
    from shipbench.running.listing import models as models
    from shipbench.running.run import run as run
    from shipbench.running.verifying import verify as verify
    from shipbench.splitting import split as split
    from shipbench.statistics.files import compare as compare
    from shipbench.timing.speed import speed as speed

_HOMES = {
    "Batch": "baselines.detector",
    "Boxes": "baselines.detector",
    "Detector": "baselines.detector",
    "InputError": "datasets.errors",
    "Limits": "baselines.detector",
    "Task": "baselines.spec",
    "audit": "auditing",
    "compare": "statistics.files",
    "evaluate": "evaluation.files",
    "fetch": "datasets.download",
    "gate": "regression.gating",
    "models": "running.listing",
    "pack": "reporting.packing",
    "predict": "inference.annotating",
    "published": "publishing.rebuilding",
    "report": "reporting.report",
    "run": "running.run",
    "speed": "timing.speed",
    "split": "splitting",
    "verify": "running.verifying",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shipbench' has no attribute {name!r}")
    return getattr(import_module(f"shipbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
