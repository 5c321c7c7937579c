"""What may differ between a checkpoint and a model, and that a pickle's code is not run."""

import pickle
import shutil
from collections import defaultdict

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from shipbench.baselines.detector import Detector
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start
from shipbench.baselines.weights.loading import load_exact, load_start


class Toy(Detector):
    new_layers = ("head.*",)
    loss = predict = None

    def __init__(self, classes=1, width=4, anchor=1.0):
        super().__init__()
        self.network = nn.ModuleDict({"body": nn.Linear(3, width), "head": nn.Linear(width, classes)})
        self.network.register_buffer("anchor_sizes", torch.full((3, 2), anchor))


class Writes:
    """Unpickling this plainly makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return shutil.copyfile, (__file__, str(self.path))


@pytest.fixture
def saved(tmp_path):
    def save(state):
        save_file(state, tmp_path / "weights.safetensors")
        return tmp_path / "weights.safetensors"

    return save


def test_a_start_keeps_new_layers_and_the_tasks_anchors(saved):
    source, target = Toy(classes=80, anchor=9.0), Toy()
    head = target.network.head.weight.clone()
    load_start(target, Start("file", str(saved(source.network.state_dict()))))
    assert torch.equal(target.network.body.weight, source.network.body.weight)
    assert torch.equal(target.network.head.weight, head)
    assert target.network.anchor_sizes.unique() == 1


def test_an_exact_load_takes_everything_with_the_anchors(saved):
    source, target = Toy(anchor=9.0), Toy()
    assert load_exact(target, saved(source.network.state_dict()), False) is None
    torch.testing.assert_close(target.state_dict(), source.state_dict(), rtol=0, atol=0)


def test_a_start_refuses_any_other_missing_or_resized_key(saved):
    with pytest.raises(ModelError, match=r"another shape: body.weight is \[5, 3\], not \[4, 3\]"):
        load_start(Toy(), Start("file", str(saved(Toy(width=5).network.state_dict()))))
    with pytest.raises(ModelError, match=r"missing: body\.bias\. "):
        load_start(Toy(), Start("file", str(saved({"body.weight": torch.zeros(4, 3)}))))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("head.bias"), "missing: head.bias"),
        (lambda state: state.update({"head.bias": torch.zeros(2)}), "another shape: head.bias"),
        (lambda state: state.update({"attention.weight": torch.zeros(2)}), "not part of this model: attention"),
    ],
)
def test_an_exact_load_refuses_any_difference(saved, change, message):
    state = Toy().network.state_dict()
    change(state)
    with pytest.raises(ModelError, match=message):
        load_exact(Toy(), saved(state), False)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("trust", [True, False])
def test_objects_beside_the_weights_are_inert(tmp_path, zipped, trust):
    source, target = Toy(), Toy()
    state = {f"module.{key}": tensor for key, tensor in source.network.state_dict().items()}
    extras = [Writes(tmp_path / "ran"), np.arange(3), np.float64(1), defaultdict(list, a=[1])]
    torch.save({"state_dict": state, "extras": extras}, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    load_exact(target, tmp_path / "a.pth", trust)
    assert torch.equal(target.network.body.weight, source.network.body.weight)
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
def test_a_pickle_that_needs_its_code_is_read_only_with_trust(tmp_path):
    contents = {"state_dict": Toy().network.state_dict(), "extra": Writes(tmp_path / "ran")}
    torch.save(contents, tmp_path / "a.pth", pickle_protocol=pickle.HIGHEST_PROTOCOL)
    with pytest.raises(ModelError, match="trust: true"):
        load_start(Toy(), Start("file", str(tmp_path / "a.pth")))
    assert not (tmp_path / "ran").exists()
    load_start(Toy(), Start("file", str(tmp_path / "a.pth"), trust=True))
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors", "a.weights"])
@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>"])
@pytest.mark.parametrize("trust", [True, False])
def test_what_is_no_checkpoint_is_named(tmp_path, name, content, trust):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=name):
        load_exact(Toy(), tmp_path / name, trust)
