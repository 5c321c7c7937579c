"""Trying a detector out on made-up images, which leaves no trace in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch

from shipbench.baselines.detector import Batch, Detector, Limits

SIZES = (128, 160, 256, 320, 384, 512)  # some networks have a smallest input: SSD300, a DETR that picks 900 cells


def example_batch(detector: Detector, side: int = SIZES[0]) -> Batch:
    """Two images of noise, at least `side` wide, with one object each."""
    side, device = max(side, detector.min_size), next(detector.parameters()).device
    side += -side % detector.stride
    images = torch.rand(2, side, side, 3, generator=torch.Generator().manual_seed(0)).permute(0, 3, 1, 2).to(device)
    box, label = torch.tensor([[16.0, 16, 80, 96]], device=device) * side / 128, torch.tensor([0], device=device)
    return Batch(images, [box, box], [label, label])


@contextmanager
def undisturbed(detector: Detector) -> Iterator[None]:
    """Afterwards its buffers, such as BatchNorm's statistics, its mode and the CPU's random numbers are as before."""
    buffers = {name: buffer.clone() for name, buffer in detector.named_buffers()}
    training = detector.training
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        for name, before in buffers.items():
            detector.get_buffer(name).data.copy_(before)
        detector.train(training)


def smallest_input(detector: Detector) -> int:
    """The first of `SIZES` at which a loss and a prediction both run. Raises their error if there is none."""
    twin = deepcopy(detector)  # a head may keep its priors, which would stay behind when it moves to a GPU
    for size in SIZES:
        batch = example_batch(twin, size)
        try:
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                twin.train().loss(batch)
                twin.eval().predict(batch.images[:1], Limits())
        except RuntimeError:
            if size == SIZES[-1]:
                raise
        else:
            break
    return batch.images.shape[2]
