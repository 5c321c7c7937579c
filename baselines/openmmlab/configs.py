"""Where a config and its bases are. Nothing here imports torch or runs a config."""

import importlib.util
from pathlib import Path


def shipped(package: str) -> Path:
    """The folder of configs in a library's wheel."""
    spec = importlib.util.find_spec(package)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / ".mim" / "configs"


def find_config(config: str) -> Path:
    package, _, name = config.partition("::")
    return shipped(package) / name
