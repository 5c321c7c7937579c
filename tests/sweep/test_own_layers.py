"""The manual's ablation of two new layers, from a parent's weights to its LaTeX table and its export."""

import shlex

import pytest
import torch
from typer.testing import CliRunner

import shipbench
from shipbench.cli import app
from shipbench.records.folder import find_run, read
from shipbench.records.schema import RunRecord

ROWS = ["baseline", "baseline+SE", "baseline+Neck", "baseline+SE+Neck"]


@pytest.mark.slow
def test_the_documented_ablation_runs_exports_and_follows_an_edit(example, shapes, tmp_path, monkeypatch):
    from shipbench.baselines.ultralytics.workarounds import DetectionModel

    monkeypatch.chdir(tmp_path)
    for name in "layers.py", "yolov8n-ship.yaml", "ablation.yaml":
        (tmp_path / name).write_text(example[name])
    assert len(example["ablation.yaml"].splitlines()) < 15
    with (tmp_path / "ablation.yaml").open("a") as study:
        study.write("recipe: {size: 96, batch: 2}")
    torch.save({"model": DetectionModel("yolov8n.yaml", verbose=False)}, "yolov8n.pt")
    run, export = (shlex.split(line)[1:] for line in example["sh"][:2])

    trained = CliRunner().invoke(app, [*run, "--data", str(shapes), "--steps", "61", "--seeds", "0"])
    assert trained.exit_code == 0, trained.output
    records = [read(RunRecord, find_run(f"results/ablation-quick/{row}") / "run.json") for row in ROWS]
    assert ["model.10" in record.loaded.new for record in records] == [False, True, False, True]
    assert ["model.12" in record.loaded.new for record in records] == [False, False, True, True]
    assert all(record.curve[-1].val_ap is not None for record in records)
    assert all(str(record.loaded) in trained.output for record in records)
    assert "YOLOv8-n" in (tmp_path / "results/ablation-quick/tables/results.tex").read_text()

    exported = CliRunner().invoke(app, export, catch_exceptions=False)
    assert "layers.py on Python's path" in exported.output

    def pending():
        choices = {"data": shapes, "steps": 61, "seeds": [0], "models": ROWS[-1:], "dry_run": True, "quiet": True}
        return shipbench.run("ablation.yaml", **choices).results["status"].tolist() == ["pending"]

    assert not pending()
    (tmp_path / "layers.py").write_text(example["layers.py"].replace("reduction=16", "reduction=8"))
    assert pending()
