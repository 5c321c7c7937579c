"""Whatever a user's model does in Python, its predictions are those of plain PyTorch."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from shipbench import Boxes, Detector, Limits
from shipbench.inference.predictor import Predictor
from shipbench.inference.runtimes import onednn

CPU = torch.device("cpu")
GLOBAL = {}
HABITS = ("closure", "attribute", "number", "buffer", "hook", "chosen network", "branch", "global", "rare branch")
x86 = pytest.mark.skipif(not onednn.available(CPU), reason="the fused kernels are for x86")


class Habitual(Detector):
    """Its one score depends on the image's brightness, by way of each of its habits."""

    def __init__(self, habits, replayable):
        super().__init__()
        torch.manual_seed(0)
        self.habits, self.replayable = frozenset(habits), replayable
        self.network = nn.ModuleList(nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU()) for _ in range(2))
        self.register_buffer("kept", torch.zeros(()))
        self.level, self.number = torch.zeros(()), 0.0
        if "hook" in habits:
            for layers in self.network:
                layers[0].register_forward_hook(lambda _, __, maps: GLOBAL.update(hooked=maps.mean()))

    def loss(self, batch):
        raise NotImplementedError

    def predict(self, images, limits):
        habits, mean = self.habits, images.mean()
        closed = mean.item() if "closure" in habits else 0.0
        layers = self.network[int("chosen network" in habits and mean > 0.5)]
        GLOBAL["level"] = mean.item() if "global" in habits else 0.0
        GLOBAL["rare"] = "rare branch" in habits and mean > 0.98
        if "attribute" in habits:
            self.level = mean
        if "number" in habits:
            self.number = mean.item()
        if "buffer" in habits:
            self.kept.copy_(mean)

        def network(inputs):
            gain = 2 if GLOBAL["rare"] or ("branch" in self.habits and inputs.mean() > 0.5) else 1
            return gain * layers(inputs).mean() + closed + self.level + self.number + self.kept + GLOBAL["level"]

        score = self.run(network, images) + (GLOBAL["hooked"] if "hook" in habits else 0)
        return [Boxes(torch.tensor([[0.0, 0, 8, 8]]), (score / 4).sigmoid().reshape(1), torch.zeros(1))]


def scores(detector, greys):
    """Those of the default runtime, those of the bare detector, and the engine."""
    bare, predictor = copy.deepcopy(detector).eval(), Predictor(detector, 32, Limits(score=0), CPU)
    ours = [predictor([np.full((32, 32, 3), grey, np.uint8)])[0].scores.item() for grey in greys]
    with torch.no_grad():
        plain = [bare.predict(torch.full((1, 3, 32, 32), grey / 255), Limits())[0].scores.item() for grey in greys]
    return ours, plain, predictor.runtime.engine


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.sets(st.sampled_from(HABITS), max_size=3), st.booleans(), st.permutations(range(0, 250, 40)))
@example({"rare branch"}, False, range(0, 250, 40))
def test_predictions_equal_plain_pytorchs(habits, replayable, greys):
    """No check can see a branch that a global takes on a late image, so only such a model must not claim too much."""
    ours, plain, _ = scores(Habitual(habits, replayable and "rare branch" not in habits), [*greys, 255])
    assert ours == pytest.approx(plain, abs=2e-6)
    assert len(set(ours)) > 4


@x86
@pytest.mark.parametrize("habit", HABITS[:-1])
def test_a_false_promise_is_found_out(habit):
    ours, plain, engine = scores(Habitual([habit], replayable=True), [20, 90, 240, 160])
    assert (ours, engine) == (pytest.approx(plain, abs=2e-6), "eager")


@x86
def test_only_a_replayable_model_is_replayed():
    assert [scores(Habitual([], promise), [20, 90])[2] for promise in (True, False)] == ["onednn", "eager"]


@x86
@pytest.mark.parametrize("operator", ["_reorder_convolution_weight", "_convolution_pointwise"])
def test_an_error_in_a_private_operator_costs_only_speed(monkeypatch, operator):
    monkeypatch.setattr(torch.ops.mkldnn, operator, None)
    ours, plain, engine = scores(Habitual([], replayable=True), [20, 90])
    assert (ours, engine) == (pytest.approx(plain, abs=2e-6), "eager")
