import numpy as np
import pytest
import torch

from shipbench import Limits
from shipbench.inference.model import build, place
from shipbench.inference.predictor import Predictor
from shipbench.records.schema import Model
from shipbench.studies.catalog import CATALOG

CPU = torch.device("cpu")
SIZE = 128


@pytest.fixture(scope="session")
def images():
    """Two canvases, and two pictures of the first."""
    rng = np.random.default_rng(0)
    return [rng.integers(0, 256, (*shape, 3), np.uint8) for shape in [(90, 128), (128, 60), (90, 128)]]


@pytest.fixture(scope="session")
def predictor_of():
    """A catalogue model with random weights, whose normalisation is fitted so that its boxes depend on the image."""

    def make(name, runtime="pytorch", precision="fp32"):
        spec = CATALOG[name]
        detector = build(Model(factory=spec.factory, options=dict(spec.options), classes=("a", "b")), SIZE).eval()
        for layer in detector.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.train().momentum = 1.0
            elif isinstance(layer, torch.nn.Conv2d) and not layer.weight.any():
                torch.nn.init.normal_(layer.weight, std=0.05)
        limits = Limits(score=0, detections=5)
        with torch.no_grad():
            detector.predict(torch.rand(4, 3, SIZE, SIZE), limits)
        return Predictor(place(detector, CPU, precision), SIZE, limits, CPU, runtime)

    return make
