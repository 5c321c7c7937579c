import pkgutil

import pytest
import torch

from shipbench.baselines.detector import Batch
from shipbench.baselines.openmmlab.catalog import MODELS
from shipbench.baselines.spec import Task


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def row():
    """Build a model of the catalogue by name."""

    def build(name, classes=1, anchors=None, device="cpu", **options):
        (spec,) = (spec for spec in MODELS if spec.name == name)
        factory = pkgutil.resolve_name(spec.factory)
        with torch.device(device):
            return factory(Task(classes, anchors=anchors), **options)

    return build


@pytest.fixture
def batch():
    """Noise images with so many random boxes each."""

    def make(counts, classes=3, size=96, longest=40, progress=0.0):
        corners = [torch.rand(count, 2) * (size - longest - 2) for count in counts]
        boxes = [torch.cat([xy, xy + 2 + torch.rand_like(xy) * longest], dim=1) for xy in corners]
        images = torch.rand(len(counts), 3, size, size).contiguous(memory_format=torch.channels_last)
        return Batch(images, boxes, [torch.randint(classes, (count,)) for count in counts], progress)

    return make


@pytest.fixture
def lively():
    """Give a new detector, whose scores would all tie, true BatchNorm statistics and outputs that vary."""

    @torch.no_grad()
    def wake(detector, images):
        for module in detector.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                module.weight.uniform_(0.5, 1.0)
        for weight in detector.head.parameters():
            if weight.dim() > 1:
                weight.add_(torch.randn_like(weight) * 0.5 / weight[0].numel() ** 0.5)
        detector.train().network.extract_feat(detector.normalise(images))
        return detector.eval()

    return wake
