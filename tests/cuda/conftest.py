import pytest
import torch

from shipbench.inference.devices import pick_device


@pytest.fixture(scope="session", autouse=True)
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    return pick_device("cuda:0")
