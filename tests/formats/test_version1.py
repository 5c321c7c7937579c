"""Files of format version 1, as commit 5880068 wrote them. `results.csv` is what that commit made of them."""

import json

import pandas as pd
import pytest

import shipbench
from shipbench.records.folder import OutputFolder, read
from shipbench.records.schema import Manifest, RunRecord, Timing

FIGURES = ["AP", "AP50", "AP75", "APs", "APm", "precision", "recall", "F1", "params", "fps", "latency", "train_time"]


def holds(now, then):
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("folder", ["out", "pack"])
def test_every_stored_value_is_read(version1, folder):
    kinds = {"study.json": Manifest, "runs/*/run.json": RunRecord, "timings/*.json": Timing}
    files = {file: kind for pattern, kind in kinds.items() for file in (version1 / folder).glob(pattern)}
    assert len(files) == 9
    for file, kind in files.items():
        assert holds(read(kind, file).model_dump(mode="json"), json.loads(file.read_text())), file


@pytest.mark.parametrize("folder", ["out", "pack"])
def test_a_report_gives_the_figures_that_it_gave(version1, folder):
    assert shipbench.report(version1 / folder).is_file()
    now, then = pd.read_csv(version1 / folder / "results.csv"), pd.read_csv(version1 / "results.csv")
    assert set(then.columns) <= set(now.columns)
    pd.testing.assert_frame_equal(now[["model", "seed", *FIGURES]], then[["model", "seed", *FIGURES]])


def test_an_output_folder_is_scored_and_packed(version1):
    then = pd.read_csv(version1 / "results.csv").set_index(["model", "seed"])
    scores = shipbench.evaluate(version1 / "out/large", version1 / "data").as_json()
    assert scores["AP50"] == pytest.approx(then.loc[("large", 0), "AP50"])
    packed = OutputFolder(shipbench.pack(version1 / "out", version1 / "again"))
    assert [entry.status for entry in packed.manifest().entries] == ["done"] * 4


def test_stored_weights_predict_the_stored_boxes(version1):
    run = next(version1.glob("out/runs/*-s0-4967*"))
    first = json.loads((run / "predictions.json").read_text())[0]
    out = version1 / "boxes"
    shipbench.predict(run, [version1 / "data/JPEGImages/000.bmp"], out=out, score=0.001)
    found = json.loads((out / "boxes.json").read_text())[0]
    assert found["bbox"] == pytest.approx(first["bbox"], abs=0.01)
    assert found["score"] == pytest.approx(first["score"], abs=1e-3)


def test_a_split_file_gives_the_same_parts(version1):
    stored, split = (
        json.loads((version1 / "split.json").read_text()),
        shipbench.split(version1 / "data", version1 / "split.json"),
    )
    for part in ("train", "val", "test"):
        assert [sample.name for sample in getattr(split, part)] == stored[part]
    assert split.fingerprint == stored["fingerprint"]


def test_a_gate_baseline_passes_the_model_that_made_it_and_fails_a_worse_one(version1):
    def gate():
        return shipbench.gate(version1 / "study.yaml", only="accuracy", seeds=[0], out=version1 / "gate", quiet=True)

    assert [check.status for check in gate().checks] == ["passed"] * 7  # the split, and three figures for each row
    study = version1 / "study.yaml"
    study.write_text(study.read_text().replace("side: 19", "side: 8"))
    assert {check.row for check in gate().checks if check.status == "failed"} == {"large"}
