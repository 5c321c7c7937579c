"""Train, score and time object detectors on one split, with one evaluator.

Each name is imported on first use, so that scoring a file never pays for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shipbench.baselines.detector import Batch as Batch
    from shipbench.baselines.detector import Boxes as Boxes
    from shipbench.baselines.detector import Detector as Detector
    from shipbench.baselines.detector import Limits as Limits
    from shipbench.baselines.spec import Task as Task
    from shipbench.commands.audit import audit as audit
    from shipbench.commands.compare import compare as compare
    from shipbench.commands.evaluate import evaluate as evaluate
    from shipbench.commands.export import export as export
    from shipbench.commands.gate import gate as gate
    from shipbench.commands.models import models as models
    from shipbench.commands.pack import pack as pack
    from shipbench.commands.predict import predict as predict
    from shipbench.commands.published import published as published
    from shipbench.commands.report import report as report
    from shipbench.commands.run import run as run
    from shipbench.commands.speed import speed as speed
    from shipbench.commands.split import split as split
    from shipbench.commands.verify import verify as verify
    from shipbench.datasets.download import fetch as fetch
    from shipbench.datasets.errors import InputError as InputError

_HOMES = {
    "Batch": "baselines.detector",
    "Boxes": "baselines.detector",
    "Detector": "baselines.detector",
    "InputError": "datasets.errors",
    "Limits": "baselines.detector",
    "Task": "baselines.spec",
    "fetch": "datasets.download",
}
_COMMANDS = (
    "audit",
    "compare",
    "evaluate",
    "export",
    "gate",
    "models",
    "pack",
    "predict",
    "published",
    "report",
    "run",
    "speed",
    "split",
    "verify",
)
_HOMES |= {name: f"commands.{name}" for name in _COMMANDS}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shipbench' has no attribute {name!r}")
    return getattr(import_module(f"shipbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
