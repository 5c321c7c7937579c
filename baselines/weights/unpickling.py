"""Read a torch checkpoint without running its code.

Publishers' checkpoints hold more than tensors: mmengine's have log buffers and NumPy arrays, and Ultralytics' are whole
model objects. torch's weights-only loader refuses those classes, so each is given an inert stand-in, which keeps the
object's attributes and does nothing else. No module that the file names is imported.
"""

import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from torch._weights_only_unpickler import get_globals_in_pkl

from shipbench.baselines.errors import ModelError


class Inert(list[Any]):
    """Stands in for any class or function. It is a list because the loader appends to nothing else."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


class InertMapping:
    """Stands in for a kind of dict. It yields a real one, because the loader sets items on nothing else."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


def unpickle(path: Path, trust: bool) -> Any:
    """The checkpoint's contents. `trust` allows a plain unpickling, and only of a file that cannot be read without."""
    try:
        stand_ins: list[Any] = [(_stand_in(name.rpartition(".")[2]), name) for name in _globals(path)]
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        if not trust:
            raise ModelError(
                f"{path} is damaged, is not a torch checkpoint, or cannot be read without running its code. If you "
                "trust its author, set `trust: true` on its row; otherwise ask for a safetensors file."
            ) from error
    try:
        return torch.load(path, map_location="cpu", weights_only=False)
    except Exception as error:
        raise ModelError(f"{path} cannot be unpickled: {error!r}. Check that it is a whole checkpoint.") from error


def _stand_in(name: str) -> type:
    return type(name, (InertMapping if "dict" in name.lower() else Inert,), {})


def _globals(path: Path) -> list[str]:
    """The classes and functions that the file names. Where torch allows one itself, it ignores our stand-in."""
    if zipfile.is_zipfile(path):
        return torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with path.open("rb") as file:  # before torch 1.6: magic number, version and system, then the contents
        return [name for _ in range(4) for name in get_globals_in_pkl(file)]
