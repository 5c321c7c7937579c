"""The built-in dataset `simulated`."""

import hashlib
import shutil
from pathlib import Path

from shipbench.datasets.cache import cache_root
from shipbench.datasets.errors import InputError


def builtin_folder() -> Path:
    """Its folder in the cache. It is written on first use, and again when the simulator changes."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    folder = cache_root() / "datasets" / f"simulated-{hashlib.sha256(source).hexdigest()[:8]}"
    if folder.exists():
        return folder
    from filelock import FileLock

    from shipbench.datasets.simulator.writing import simulate

    partial = folder.with_name(f".{folder.name}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(".simulated.lock")):
            if not folder.exists():
                shutil.rmtree(partial, ignore_errors=True)
                simulate(partial)
                partial.rename(folder)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Set SHIPBENCH_CACHE to a folder that can be written.") from error
    return folder
