from fnmatch import fnmatchcase

import pytest
import torch

from shipbench.baselines.detector import Batch, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab import yolox
from shipbench.baselines.spec import Task
from shipbench.proposed.afmsffnet.model import build

OFF = {"attention": None, "awf": False, "mga": False}
BATCH = Batch(
    torch.rand(1, 3, 64, 96, generator=torch.Generator().manual_seed(0)),
    [torch.tensor([[8.0, 10, 40, 50]])],
    [torch.tensor([0])],
)


def seeded(factory, classes=1, **options):
    torch.manual_seed(0)
    return factory(Task(classes), **options)


def count(detector):
    return sum(weight.numel() for weight in detector.parameters())


def test_it_has_the_papers_parameters():
    assert count(seeded(build)) == pytest.approx(8.42e6, rel=0.005)


def test_with_everything_off_it_is_yolox_tiny():
    ours, baseline = seeded(build, **OFF), seeded(yolox.tiny)
    exactly = {"rtol": 0, "atol": 0}
    torch.testing.assert_close(ours.network.state_dict(), baseline.network.state_dict(), **exactly)
    torch.testing.assert_close(ours.loss(BATCH), baseline.loss(BATCH), **exactly)
    found = [detector.eval().predict(BATCH.images, Limits(score=0)) for detector in (ours, baseline)]
    torch.testing.assert_close(*found, **exactly)


WIDTHS = (96, 192, 384, 192, 96)  # the three backbone outputs and the two upsampled maps


@pytest.mark.parametrize(
    ("option", "added"),
    [
        ({"attention": "lca"}, 3 + 5 + 5 + 5 + 3),
        ({"attention": "eca"}, 3 + 5 + 5 + 5 + 3),
        ({"attention": "se"}, sum(2 * c * c // 16 for c in WIDTHS)),
        ({"attention": "cbam"}, sum(2 * c * c // 16 + 2 * 7 * 7 for c in WIDTHS)),
        ({"awf": True}, 2 * (96 * 192 + 96 * 384 + 192 * 384) + 4 * (96 + 192 + 384) + 9),
        # Convolutions of 15.25 C^2, a bias, ten BatchNorms of C / 2, and 2.5 C more inputs to a stem of 96.
        ({"mga": True}, sum(15.25 * c * c + c + 10 * c + 2.5 * c * 96 for c in WIDTHS[:3])),
    ],
)
def test_an_option_adds_its_own_weights_and_the_loss_reaches_them(option, added):
    detector = seeded(build, **OFF | option)
    assert count(detector) == 5_032_866 + added
    sum(detector.loss(BATCH).values()).backward()
    assert all(weight.grad is not None for weight in detector.parameters())


def test_it_differs_from_yolox_tinys_checkpoint_in_new_layers_only():
    detector, stock = seeded(build), seeded(yolox.tiny, classes=80).network.state_dict()
    ours = detector.network.state_dict()
    new = {key for key in ours if any(fnmatchcase(key, pattern) for pattern in detector.new_layers)}
    assert new == {key for key in ours if key not in stock or stock[key].shape != ours[key].shape}
    assert stock.keys() <= ours.keys()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"attention": "LCA"}, "Choose lca, se, eca, cbam"),
        ({"attention": ["se"]}, "Choose lca"),
        ({"attention": False}, "null for none"),
        ({"awf": "no"}, "awf is 'no'. Set it to true or false"),
        ({"mga": None}, "mga is None"),
    ],
)
def test_a_bad_option_is_refused(option, message):
    with pytest.raises(ModelError, match=message):
        build(Task(1), **option)
