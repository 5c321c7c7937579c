"""A worker's task: build and try a user's model, and see which of the user's files it reads."""

import os
import sys
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from shipbench.baselines.detector import Detector, Limits
from shipbench.baselines.trial import example_batch
from shipbench.datasets.cache import cache_root
from shipbench.inference.model import build
from shipbench.records.job import ProgressCallback
from shipbench.records.keys import is_installed, is_ours
from shipbench.records.schema import Model
from shipbench.sweep.messages import Trial

SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")


def try_out(_: ProgressCallback, model: Model, size: int) -> Trial:
    """No rule could list its files: a library finds a config under another name, and a config imports what it likes."""
    read: set[Path] = set()
    written: set[Path] = set()
    watching = True

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if watching and event == "open" and not isinstance(arguments[0], int):
            file = Path(os.fsdecode(arguments[0])).absolute()
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                written.add(file)
            elif not _is_library_starting(sys._getframe(1)):
                read.add(Path(source_from_cache(str(file))) if file.parent.name == "__pycache__" else file)

    sys.addaudithook(note)  # for the rest of this process, which has no other task
    detector, counter = build(model, size), FlopCounterMode(display=False)
    with suppress(Exception):  # the run itself will say what is wrong
        _use(detector, counter)
    watching = False
    return Trial(tuple(sorted(filter(_is_users, read - written))), counter.get_total_flops() / 1e9)


@torch.no_grad()
def _use(detector: Detector, counter: FlopCounterMode) -> None:
    batch = example_batch(detector)
    detector.train().loss(batch)
    with counter:
        detector.eval().requires_grad_(False).predict(batch.images[:1], Limits())


def _is_library_starting(frame: FrameType | None) -> bool:
    """While it is imported, a library reads its own settings and caches."""
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    if frame is None or frame.f_globals.get("__name__") == "__main__" or frame.f_code.co_filename.startswith("<"):
        return False
    return not _is_users(Path(frame.f_code.co_filename))


def _is_users(file: Path) -> bool:
    file = file.resolve()
    elsewhere = (cache_root().resolve(), *map(Path, SYSTEM))
    return file.is_file() and not (is_ours(file) or is_installed(file) or any(map(file.is_relative_to, elsewhere)))
