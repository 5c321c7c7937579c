"""`shipbench.speed`, and a study's runtime."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import shipbench
from shipbench.inference import latency
from shipbench.inference.runtimes import onednn
from shipbench.records.folder import OutputFolder
from shipbench.records.schema import WEIGHTS

onnx = pytest.mark.skipif(not (find_spec("onnx") and find_spec("onnxruntime")), reason="needs the extra onnx")

MODELS = """
import torch
from torch import nn
from shipbench import Boxes, Detector

class Halves(Detector):
    replayable = True

    def __init__(self, task, split=False):
        super().__init__()
        self.network, self.split = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1)), split

    def loss(self, batch):
        return {"square": self.run(self.network, batch.images).square().mean()}

    def predict(self, images, limits):
        maps = self.run(self.network, images)
        scores = (self.run(torch.neg, maps) if self.split else maps).flatten(1).sigmoid()
        lefts, tops = torch.meshgrid(torch.arange(0.0, 56, 4), torch.arange(0.0, 28, 4), indexing="ij")
        boxes = torch.stack([lefts, tops, lefts + 16, tops + 18], dim=2).flatten(0, 1)
        falling = torch.linspace(1, 0.5, len(boxes))
        return [Boxes(boxes, each.max() * falling, torch.zeros(len(boxes))) for each in scores]
"""
STUDY = """
recipe: {size: 64, batch: 4, images: 8, precision: fp32, runtime: %s}
rows:
  - {name: whole, factory: "halves:Halves"}
  - {name: split, factory: "halves:Halves", options: {split: true}}
"""


@pytest.fixture(scope="module")
def finished(draw_shapes, tmp_path_factory):
    root = tmp_path_factory.mktemp("speed")
    (root / "halves.py").write_text(MODELS)
    for runtime in ("pytorch", "onnxruntime"):
        (root / f"{runtime}.yaml").write_text(STUDY % runtime)
    data = draw_shapes(root / "shapes", 24)
    assert not shipbench.run(root / "pytorch.yaml", data=data, out=root / "out", device="cpu", quiet=True).failed
    return root


@pytest.fixture
def out(finished, tmp_path):
    return OutputFolder(shutil.copytree(finished / "out", tmp_path / "out"))


def test_a_whole_folder_is_scored_again_and_keeps_its_new_timings(out):
    before = pd.read_csv(out.root / "results.csv")
    runs = json.loads(json.dumps(shipbench.speed(out.root, device="cpu", quiet=True).as_json(), allow_nan=False))
    after = pd.read_csv(out.root / "results.csv")
    assert [run["model"] for run in runs] == ["whole", "split"]
    assert [run["AP"] for run in runs] == pytest.approx(before["AP"].tolist(), abs=1e-6)
    assert [run["fps"] for run in runs] == pytest.approx(after["fps"].tolist(), rel=1e-4)
    for run in runs:
        assert run["stored"]
        assert run["AP"] > 0
        assert run["recorded_AP"] == pytest.approx(run["AP"])
        assert run["median_ms"] == pytest.approx(np.median(out.timing(run["key"]).milliseconds))
        assert 0 < run["network_ms"] < run["median_ms"] <= run["p95_ms"]
        assert run["peak_memory_mb"] > 0


@onnx
def test_another_runtime_stores_nothing_and_names_the_model_it_cannot_export(out):
    before = [file.read_bytes() for file in sorted((out.root / "timings").iterdir())]
    speeds = shipbench.speed(out.root, runtime="onnxruntime", quiet=True)
    assert [run.name for run in speeds.failed] == ["split"]
    assert "split: This model cannot be exported to onnxruntime" in speeds.text()
    assert speeds.runs[0].measured.timing.runtime == "onnxruntime"
    assert before == [file.read_bytes() for file in sorted((out.root / "timings").iterdir())]


@onnx
def test_a_change_of_runtime_trains_nothing(finished, out):
    trained = out.record(out.manifest().entries[0].key)
    arguments = {"data": finished / "shapes", "models": ["whole"], "out": out.root, "device": "cpu", "quiet": True}
    outcome = shipbench.run(finished / "onnxruntime.yaml", **arguments)
    exported = out.record(out.manifest().entries[0].key)
    assert outcome.results["runtime"].tolist() == ["onnxruntime"]
    assert (exported.recipe.runtime, exported.recipe.precision) == ("onnxruntime", "fp32")
    assert "onnxruntime" in exported.versions
    assert exported.train_seconds == trained.train_seconds  # no two trainings take the same nanoseconds
    assert (out.run(exported.key) / WEIGHTS).read_bytes() == (out.run(trained.key) / WEIGHTS).read_bytes()


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("hole", {}, "whole"),
        ("whole", {"runtime": "tensorrt"}, "Choose from"),
        ("whole", {"data": "nowhere"}, "nowhere"),
    ],
)
def test_bad_input_is_refused(out, row, options, message):
    with pytest.raises(shipbench.InputError, match=message):
        shipbench.speed(out.root / row, **options)


def test_run_ends_with_one_pass_over_its_rows(out):
    timings = [out.timing(entry.key) for entry in out.manifest().entries]
    assert len({timing.timing_pass for timing in timings} - {None}) == 1
    assert [len(timing.rounds) for timing in timings] == [20, 20]
    # Only the first is one call of `run`, so the two compare in plain PyTorch.
    engines = ["onednn" if onednn.available(torch.device("cpu")) else "eager", "eager"]
    assert (
        [timing.engine for timing in timings] == [out.record(e.key).engine for e in out.manifest().entries] == engines
    )
    if engines[0] != "eager":
        assert timings[1].eager_rounds == timings[1].rounds
        assert len(timings[0].eager_rounds) == 20
        assert timings[0].eager_rounds != timings[0].rounds


class Scripted(latency.Stopwatch):
    """Its turns take the milliseconds that `script` gives for the number of turns so far."""

    def __init__(self, script, turns):
        runtime = SimpleNamespace(name="pytorch", engine="eager")
        self.predictor = SimpleNamespace(runtime=runtime, device=torch.device("cpu"), precision="fp32", size=64)
        self.script, self.turns, self.images = script, turns, []

    def turn(self, index, plain):
        self.turns.append((index, self))
        return np.array([[0, self.script(len(self.turns)), 0.0]])


@pytest.mark.parametrize(
    ("script", "turns", "disturbed"),
    [
        (lambda _: 5, 40, False),
        (lambda turn: 15 if turn <= 16 else 5, 80, False),
        (lambda turn: 15 if turn % 40 < 16 else 5, 120, True),
    ],
    ids=["quiet", "busy at first", "always busy"],
)
def test_rows_take_turns_at_each_image_and_a_disturbed_pass_is_repeated(monkeypatch, script, turns, disturbed):
    monkeypatch.setattr(latency, "waited", lambda: 0.0)
    taken = []
    a, b = latency.measure([Scripted(script, taken), Scripted(script, taken)])
    assert [index for index, _ in taken] == [index for index in range(10) for _ in "ab"] * (turns // 20)
    assert all(one is not other for (_, one), (_, other) in zip(taken[::2], taken[1::2], strict=True))
    assert a.disturbed == b.disturbed == disturbed
    assert a.fps == b.fps == 200


def test_speed_needs_no_module_that_windows_lacks():
    code = "import sys, torch, psutil; sys.modules['resource'] = None; import shipbench.commands.speed_worker"
    subprocess.run([sys.executable, "-c", code], check=True)
