"""The user's own MMDetection or MMYOLO config as a row."""

import sys
from collections.abc import Mapping
from typing import Any

import torch

from shipbench.baselines.detector import Batch, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.adapter import MMDetector
from shipbench.baselines.openmmlab.configs import find_config, own_folders
from shipbench.baselines.openmmlab.networks import build_network, read_config
from shipbench.baselines.spec import Task

TRIAL_SIZES = (128, 320, 512)  # some networks have a smallest input: SSD300, SSD512, a DETR that picks 900 cells


def build(task: Task, config: str, overrides: Mapping[str, Any] | None = None) -> MMDetector:
    """A box detector, by its config's path or shipped name. `overrides` has dotted keys, like `--cfg-options`.

    A twin with one more class is tried out first. It shows which layers depend on the classes, and refuses a config
    that cannot train or predict here.
    """
    sys.path += [folder for folder in own_folders(find_config(config)) if folder not in sys.path]
    try:
        settings = read_config(config, overrides or {})
        if "model" not in settings:
            raise ModelError("it has no `model`. Name a detector's config, or add one to its `_base_`.")
        with torch.random.fork_rng(devices=[]):
            twin = _detector(settings, task.classes + 1)
            shapes = {key: tensor.shape for key, tensor in twin.network.state_dict().items()}
            min_size = _smallest_input(twin)
        del twin
        detector = _detector(settings, task.classes)
    except ModelError as error:
        raise ModelError(str(error) if config in str(error) else f"{config}: {error}") from error
    except Exception as error:  # a config is a program, and may fail in any way
        raise ModelError(
            f"{config} does not give a box detector that trains and predicts: {type(error).__name__}: {error}. "
            "Correct the config or its overrides."
        ) from error
    state = detector.network.state_dict()
    detector.new_layers = tuple(key for key, tensor in state.items() if tensor.shape != shapes.get(key))
    detector.min_size = min_size
    return detector


def _detector(settings: Any, classes: int) -> MMDetector:
    network = build_network(settings, classes)
    if getattr(network, "with_mask", False):
        raise ModelError(
            "it learns masks, and only boxes are given. Name its box-only config, or remove the mask head: for "
            "Mask R-CNN, with the override `model.roi_head.mask_head: null`."
        )
    detector = MMDetector(network)
    detector.replayable = False  # a config may bring any layer
    joined = getattr(detector.head, "featmap_strides", ())  # a YOLO's neck joins levels that must halve exactly
    detector.stride = max(detector.stride, network.data_preprocessor.pad_size_divisor, *joined)
    return detector


def _smallest_input(detector: MMDetector) -> int:
    """The first of the trial sizes at which a loss and a prediction both run."""
    detector.to(memory_format=torch.channels_last)
    for size in TRIAL_SIZES:
        size += -size % detector.stride
        images = torch.rand(2, 3, size, size).contiguous(memory_format=torch.channels_last)
        boxes = [torch.tensor([[16.0, 16.0, 80.0, 96.0]]) for _ in images]
        try:
            with torch.no_grad(), workarounds.quiet():
                detector.train().loss(Batch(images, boxes, [torch.tensor([0]) for _ in images]))
                detector.eval().predict(images[:1], Limits())
        except RuntimeError:
            if size >= TRIAL_SIZES[-1]:
                raise
        else:
            break
    return size
