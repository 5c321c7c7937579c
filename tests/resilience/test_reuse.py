"""What an edit reruns. A run is reused exactly when its key is unchanged."""

import shutil
from pathlib import Path

import pytest

from shipbench.analysis.tables import write_tables
from shipbench.baselines.weights.pins import HUB
from shipbench.studies.catalog import CATALOG
from shipbench.sweep.local import Local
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
        ("bench/studies/recipe.py", "Recipe.steps = property(lambda self: 1)", set(MODELS)),
        ("bench/studies/tables.py", "EDITED = 1", set()),
        ("bench/inference/heatmaps.py", "CANDIDATES = 1", set()),
        ("datasets/formats/yolo.py", "EDITED = 1", set()),
        ("datasets/splits.py", "EDITED = 1", set()),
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


def test_rewording_an_error_reruns_nothing(project, local):
    study = project("a")
    study.edit(
        "tiny.py", "    return Tiny(", '    if not label:\n        raise ValueError(f"no {label}")\n    return Tiny('
    )
    before = keys(study, local)
    study.edit("tiny.py", "no {label}", "Give a label.")
    assert keys(study, local) == before


FILES = {
    "yolov8-ship.yaml": """
nc: 1
scales: {n: [1, 0.5, 64]}
backbone: [[-1, 1, Conv, [32, 3, 2]], [-1, 1, Conv, [32, 3, 2]], [-1, 1, Conv, [32, 3, 2]]]
head: [[[2], 1, Detect, [nc]]]
""",
    "config.py": """
_base_ = "base.py"
custom_imports = dict(imports=["extra_layers"])
""",
    "base.py": """
model = dict(
    type="FCOS",
    data_preprocessor=dict(type="DetDataPreprocessor"),
    backbone=dict(type="ResNet", depth=18, base_channels=8, stem_channels=8, out_indices=(1,)),
    neck=dict(type="ChannelMapper", in_channels=[16], out_channels=16),
    bbox_head=dict(
        type="FCOSHead", num_classes=1, in_channels=16, feat_channels=32, stacked_convs=1, strides=[8],
        regress_ranges=((-1, 999),),
    ),
    test_cfg=dict(nms_pre=10, score_thr=0.1, nms=dict(type="nms", iou_threshold=0.5), max_per_img=10),
)
""",
    "extra_layers.py": "import extra_helper\n",
    "extra_helper.py": "WIDTH = 1\n",
    "elsewhere/on_path.py": """
from tiny import Tiny

def build(task):
    import far_helper
    return Tiny("far", None)
""",
    "elsewhere/far_helper.py": "WIDTH = 1\n",
    "reader.py": """
from pathlib import Path
from tiny import Tiny

def build(task, settings):
    Path(__file__).with_name("unnamed.txt").read_text()
    return Tiny("reader", None)
""",
    "nested.txt": "1",
    "unnamed.txt": "1",
}
OWN_ROWS = [
    {"name": "yolo", "ultralytics": "yolov8n-ship.yaml"},
    {"name": "mmdet", "mmdet": "config.py"},
    {"name": "far", "factory": "on_path:build"},
    {"name": "reader", "factory": "reader:build", "options": {"settings": {"files": ["nested.txt"]}}},
]
EDITS = [  # at most one for each row at a time
    {"yolo": ("yolov8-ship.yaml", "0.5", "0.25"), "far": ("elsewhere/far_helper.py", "1", "22")},
    {"mmdet": ("extra_helper.py", "1", "22"), "reader": ("nested.txt", "1", "22")},
    {"mmdet": ("base.py", "stacked_convs=1", "stacked_convs=2"), "reader": ("unnamed.txt", "1", "22")},
]


def test_every_file_that_a_users_model_reads_is_in_its_key_but_not_where_it_lies(project, monkeypatch, tmp_path):
    study = project()
    (study.root / "elsewhere").mkdir()
    for name, text in FILES.items():
        (study.root / name).write_text(text)
    study.write(*OWN_ROWS)
    monkeypatch.syspath_prepend(study.root / "elsewhere")
    with Local("cpu") as local:
        before = keys(study, local)
        for edits in EDITS:
            for edit in edits.values():
                study.edit(*edit)
            assert rerun(before, before := keys(study, local)) == edits.keys()
        study.study = shutil.copytree(study.root, tmp_path / "moved") / "study.yaml"
        assert keys(study, local) == before


def test_other_first_weights_under_the_same_name_are_another_run(project, local, monkeypatch):
    study = project()
    study.write({"model": "fcos", "start": "imagenet"})
    before = keys(study, local)
    monkeypatch.setitem(HUB, CATALOG["fcos"].imagenet, ("0" * 40, "0" * 64))
    assert rerun(before, keys(study, local)) == {"fcos"}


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
