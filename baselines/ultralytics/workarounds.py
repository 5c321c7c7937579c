"""Import Ultralytics (AGPL-3.0) so that it stays off the network and leaves the process as it found it.

The adapter takes every name of the library from here, so nothing can import it unguarded.
"""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from PIL import Image

from shipbench.baselines.errors import ModelError

try:
    import cv2
except ImportError as error:
    raise ModelError(
        f"OpenCV cannot be loaded ({error}). It needs the system's libGL and libglib: on Debian or Ubuntu, run "
        "`sudo apt-get install libgl1 libglib2.0-0`."
    ) from error


@contextmanager
def _environment() -> Iterator[None]:
    """The variables that the library reads, once, on import. Those that it sets are dropped afterwards."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="shipbench-") as folder:
        os.environ.pop("ULTRALYTICS_API_KEY", None)
        os.environ.update(
            YOLO_OFFLINE="1",  # or it probes the network, and sends analytics and crash reports
            YOLO_AUTOINSTALL="false",  # or it runs pip
            YOLO_VERBOSE="false",
            YOLO_CONFIG_DIR=folder,  # or it reads, and rewrites, the user's settings
            OMP_NUM_THREADS=str(torch.get_num_threads()),  # or it asks for one thread
        )
        try:
            yield
        finally:
            for name in os.environ.keys() - before.keys():
                del os.environ[name]
            os.environ.update(before)


@contextmanager
def _patches_undone() -> Iterator[None]:
    """On import the library replaces functions of torch, Pillow and OpenCV, and changes their global options."""
    patched = [(torch, "save"), (Image, "open"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow")]
    originals = [(module, name, getattr(module, name)) for module, name in patched]
    threads, printing = cv2.getNumThreads(), dict(vars(torch._tensor_str.PRINT_OPTS))
    try:
        with np.printoptions(), warnings.catch_warnings():
            yield
    finally:
        for module, name, original in originals:
            setattr(module, name, original)
        cv2.setNumThreads(threads)
        torch.set_printoptions(**printing)


with _environment(), _patches_undone():
    from ultralytics.cfg import get_cfg
    from ultralytics.nn import tasks
    from ultralytics.nn.tasks import DetectionModel, yaml_model_load
    from ultralytics.utils.ops import make_divisible
    from ultralytics.utils.tal import dist2bbox, make_anchors

__all__ = ["DetectionModel", "dist2bbox", "get_cfg", "make_anchors", "make_divisible", "tasks", "yaml_model_load"]
