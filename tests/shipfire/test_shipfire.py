import pkgutil

import pytest
import torch

from shipbench.baselines.darknet import yolov4_tiny
from shipbench.baselines.spec import Task
from shipbench.proposed.afmsffnet.se import SqueezeExcitation
from shipbench.proposed.shipfire.catalog import MODELS


@pytest.fixture(scope="module")
def models():
    """YOLOv4-tiny, I-YOLOv4-tiny, and that with SE."""
    built = [pkgutil.resolve_name(spec.factory)(Task(1), **spec.options) for spec in MODELS]
    return [detector.eval() for detector in [yolov4_tiny.build(Task(1)), *built]]


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_third_level_is_all_that_is_added(models):
    base, improved, _ = models
    assert count(improved) - count(base) == (256 + 2) * 64 + (192 * 9 + 2) * 128 + (128 + 1) * 18
    shared = {key: value for key, value in base.network.state_dict().items() if key != "anchor_sizes"}
    assert not improved.network.load_state_dict(shared, strict=False).unexpected_keys
    images = torch.rand(1, 3, 64, 96)
    torch.testing.assert_close(improved.network(images)[1:], base.network(images), rtol=0, atol=0)
    assert improved.criterion == base.criterion


def test_a_416_px_input_gives_the_papers_grids(models):
    with torch.no_grad():
        maps = models[2].network(torch.rand(1, 3, 416, 416))
    assert [tuple(level.shape[1:]) for level in maps] == [(18, 52, 52), (18, 26, 26), (18, 13, 13)]


def test_se_acts_on_three_backbone_outputs_and_two_upsampled_maps(models):
    seen = []
    layers = [layer for layer in models[2].modules() if isinstance(layer, SqueezeExcitation)]
    hooks = [layer.register_forward_hook(lambda _, __, output: seen.append(output.shape[1:3])) for layer in layers]
    models[2].network(torch.rand(1, 3, 32, 32))
    for hook in hooks:
        hook.remove()
    assert sorted(seen) == [(64, 4), (128, 2), (128, 4), (256, 2), (512, 1)]


@pytest.mark.parametrize("index", range(3))
def test_confidence_has_a_gradient_at_every_heat_layer(models, index):
    detector, maps = models[index], []
    hooks = [layer.register_forward_hook(lambda _, __, output: maps.append(output)) for layer in detector.heat_layers()]
    confidence = detector.confidence(torch.rand(1, 3, 64, 64))
    for hook in hooks:
        hook.remove()
    assert len(maps) == len(detector.levels)
    assert all(gradient.abs().sum() > 0 for gradient in torch.autograd.grad(confidence.sum(), maps))
