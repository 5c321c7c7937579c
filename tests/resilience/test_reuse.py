"""What an edit reruns. A run is reused exactly when its key is unchanged."""

import shutil
from pathlib import Path

import pytest

from shipbench.analysis.tables import write_tables
from shipbench.sweep.progress import make_console
from shipbench.sweep.sweep import Sweep

ROOT = Path(__file__).resolve().parents[2]
MODELS = ("afmsffnet", "yolox-tiny", "yolov8-n", "yolov4-tiny")


def keys(study, local):
    return {entry.row: entry.key for entry in study.plan(local).manifest.entries}


def rerun(before, after):
    return {row for row in before if before[row] != after[row]}


@pytest.mark.parametrize(
    ("file", "added", "expected"),
    [
        ("proposed/afmsffnet/lca.py", "EDITED = 1", {"afmsffnet"}),
        ("baselines/ultralytics/adapter.py", "EDITED = 1", {"yolov8-n"}),
        ("baselines/openmmlab/yolox.py", "EDITED = 1", {"afmsffnet", "yolox-tiny"}),
        ("bench/training/augmentation.py", "EDITED = 1", set(MODELS)),
        ("bench/training/augmentation.py", "# A comment.", set()),
        ("bench/analysis/tables.py", "EDITED = 1", set()),
        ("reports/latex.py", "EDITED = 1", set()),
    ],
)
def test_an_edit_to_shipbench_reruns_the_models_that_use_it(project, local, monkeypatch, file, added, expected):
    study = project()
    study.write(*MODELS)
    before, read = keys(study, local), Path.read_bytes

    def edited(path):
        return read(path) + (f"\n{added}\n".encode() if path.resolve() == ROOT / file else b"")

    assert (ROOT / file).is_file()
    monkeypatch.setattr(Path, "read_bytes", edited)
    assert rerun(before, keys(study, local)) == expected


def test_an_edit_to_a_users_model_reruns_that_model(project, local):
    study = project()
    shutil.copy(study.root / "tiny.py", study.root / "other.py")
    study.write(study.row("a"), study.row("b") | {"factory": "other:build"})
    before = keys(study, local)
    study.edit("other.py", "Dropout(0.1)", "Dropout(0.2)")
    assert rerun(before, keys(study, local)) == {"b"}


def test_a_test_label_only_rescores_and_a_training_label_retrains(project, local):
    study = project()
    study.data = shutil.copytree(study.data, study.root / "data")
    study.write(study.row("a"))

    def scores():
        Sweep(study.plan(local), make_console(quiet=True)).carry_out(local, local, None)
        return write_tables(study.out.root).results["AP50"].item()

    before, planned = scores(), keys(study, local)
    box = "<xmin>1</xmin><ymin>1</ymin><xmax>4</xmax><ymax>4</ymax>"
    unfound = f"<object><name>ship</name><bndbox>{box}</bndbox></object></annotation>"
    study.edit("data/Annotations/011.xml", "</annotation>", unfound)
    assert scores() < before
    assert study.steps_taken("a") == study.steps
    study.edit("data/Annotations/000.xml", "</annotation>", unfound)
    assert rerun(planned, keys(study, local)) == {"a"}
