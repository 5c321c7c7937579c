"""Whole commands, with real workers, on a tiny three-class dataset that is read-only."""

import hashlib
import json
import os
import shlex
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image
from pycocotools import mask

import shipbench
from shipbench.records.folder import OutputFolder, find_run

ROWS = """
recipe: {size: 96, crop: null, batch: 4, images: 320, mosaic: 0, on_clutter: 0, gain_jitter: 0, scale_jitter: 1.1}
rows:
  - {name: grid, factory: "grid:Grid", recipe: {images: 1200, lr: 1e-2}}
  - {name: mmdet, model: yolox-tiny}
  - {name: ultralytics, ultralytics: yolo11n, recipe: {images: 640, batch: 8, lr: 3e-3}}
"""
SLOW_ROWS = """\
  - {name: darknet, model: yolov4-tiny, recipe: {images: 1600, lr: 3e-3}}
  - {name: effdet, model: efficientdet-d0, recipe: {images: 640}}
"""
ADAPTERS = ["mmdet", "ultralytics", *(pytest.param(row, marks=pytest.mark.slow) for row in ("darknet", "effdet"))]


def command(*arguments, cwd, status=0):
    """The finished process, and whether it imported torch."""
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "shipbench", *map(str, arguments)],
        cwd=cwd,
        text=True,
        capture_output=True,
    )
    lines = done.stderr.splitlines()
    done.torch = any(line.endswith(" torch._C") for line in lines)
    done.stderr = "\n".join(line for line in lines if not line.startswith("import time:"))
    assert done.returncode == status, done.stderr
    return done


def contents(folder):
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def home(tmp_path_factory, example, shapes):
    """A folder with a finished study in `out`."""
    home = tmp_path_factory.mktemp("home")
    (home / "grid.py").write_text(example["grid.py"])
    (home / "study.yaml").write_text(ROWS)
    before = contents(shapes)
    for path in (shapes, *before):
        path.chmod(0o555 if path.is_dir() else 0o444)
    command("run", "study.yaml", "--data", shapes, "--out", "out", cwd=home)
    yield home
    for path in (shapes, *before):
        path.chmod(0o755 if path.is_dir() else 0o644)
    assert contents(shapes) == before


@pytest.fixture(scope="module")
def slow_out(home, shapes):
    (home / "slow.yaml").write_text(ROWS + SLOW_ROWS)
    command("run", "slow.yaml", "--data", shapes, "--out", "slow", "--models", "darknet,effdet", cwd=home)
    return home / "slow"


@pytest.fixture
def out(request, home, row):
    """The output folder that holds `row`."""
    return request.getfixturevalue("slow_out") if f"name: {row}," in SLOW_ROWS else home / "out"


@pytest.mark.parametrize("row", ["grid", *ADAPTERS])
def test_three_classes_keep_their_names_through_each_adapter(out, shapes, row):
    scores = shipbench.evaluate(find_run(out / row) / "predictions.json", shapes)
    assert list(scores.per_class) == ["barge", "ferry", "tug"]
    assert min(scores.per_class.values()) > 0.1
    assert scores.AP50 > 0.5
    assert pd.read_csv(out / "results.csv").set_index("model").loc[row, "AP"] == pytest.approx(scores.AP)


@pytest.mark.parametrize("row", ADAPTERS)
@pytest.mark.parametrize(
    ("scale", "canvas"), [(4, (512, 260)), (3, (200, 384)), (0.25, (32, 24))], ids=["wide", "tall", "tiny"]
)
def test_boxes_are_in_the_images_own_coordinates(out, tmp_path, row, scale, canvas):
    left, top, width, height = (round(length * scale) for length in (20, 16, 32, 36))
    picture = Image.new("RGB", canvas, (35, 35, 35))
    picture.paste((222, 42, 22), (left, top, left + width, top + height))
    picture.save(tmp_path / "barge.png")
    best = shipbench.predict(out / row, tmp_path / "barge.png", score=0.01).iloc[0]
    assert best["category_name"] == "barge"
    # These models are barely trained; tests/inference checks the mapping itself to a pixel.
    assert mask.iou([best["bbox"]], [[left, top, width, height]], [False]).item() > 0.35


def test_a_second_command_trains_nothing_and_never_imports_torch(home, shapes):
    before = {path: path.stat().st_mtime_ns for path in (home / "out/runs").rglob("*")}
    again = command("run", "study.yaml", "--data", shapes, "--out", "out", cwd=home)
    assert "0 of 3 runs to do" in again.stderr
    assert not again.torch
    assert before == {path: path.stat().st_mtime_ns for path in (home / "out/runs").rglob("*")}


def test_scoring_auditing_and_reporting_never_import_torch(home, shapes):
    a, b = (find_run(home / "out" / row) / "predictions.json" for row in ("grid", "mmdet"))
    scores = command("evaluate", a, "--data", shapes, "--json", cwd=home)
    gain = command("compare", a, b, "--data", shapes, "--json", cwd=home)
    audit = command("audit", shapes, "--json", cwd=home)
    assert json.loads(gain.stdout)["AP"]["delta"] == pytest.approx(
        shipbench.evaluate(b, shapes).AP - json.loads(scores.stdout)["AP"]
    )
    assert json.loads(audit.stdout)["splits"]["test"]["boxes"] == 12
    others = command("report", "out", cwd=home), command("--help", cwd=home)
    assert not any(done.torch for done in (scores, gain, audit, *others))


def test_predict_writes_boxes_that_score_as_the_run_did(home, shapes, tmp_path):
    images = [shapes / f"JPEGImages/{name}.png" for name in (shapes / "ImageSets/Main/test.txt").read_text().split()]
    done = command("predict", "out/grid", *images, "--out", tmp_path, "--score", "0.001", cwd=home)
    assert done.torch
    assert sorted(path.name for path in tmp_path.glob("*.jpg")) == [f"{image.stem}.boxes.jpg" for image in images]
    recorded = shipbench.evaluate(find_run(home / "out/grid") / "predictions.json", shapes)
    assert pytest.approx(recorded.AP50, abs=0.02) == shipbench.evaluate(tmp_path / "boxes.json", shapes).AP50
    with pytest.raises(shipbench.InputError, match="never written to"):
        shipbench.predict(home / "out/grid", shapes / "JPEGImages", out=shapes / "JPEGImages/boxes")


def test_rows_from_elsewhere_score_as_their_source_and_a_transfer_starts_from_its_first_stage(
    home, shapes, draw_shapes
):
    run = find_run(home / "out/mmdet")
    draw_shapes(home / "boats", 12, seed=3)
    (home / "others.yaml").write_text(f"""
recipe: {{size: 96, batch: 4, images: 4}}
rows:
  - {{name: "=1+1", predictions: {run / "predictions.json"}}}
  - {{name: weights, model: yolox-tiny, checkpoint: {run / "weights.safetensors"}}}
  - {{name: moved, model: yolov4-tiny, transfer: boats}}
""")
    outcome = shipbench.run(home / "others.yaml", data=shapes, out=home / "others", quiet=True)
    assert not outcome.failed
    assert outcome.results["AP"][:2].tolist() == [shipbench.evaluate(run / "predictions.json", shapes).AP] * 2
    folder = OutputFolder(home / "others")
    records = [folder.record(entry.key) for entry in folder.manifest().entries]
    assert [record.start for record in records] == ["external", "external", "transfer"]
    assert folder.record(records[2].start_source).dataset == "boats"


def test_another_study_shares_an_equal_run_and_a_dry_run_writes_nothing(home, shapes):
    choices = {"data": shapes, "models": ["grid"], "out": home / "next", "share": home, "quiet": True}
    listed = shipbench.run(home / "study.yaml", seeds=[0, 1], dry_run=True, **choices).results
    assert listed["status"].tolist() == ["done", "pending"]
    assert listed["seconds"][0] == 0 < listed["seconds"][1]
    assert not (home / "next").exists()
    shipbench.run(home / "study.yaml", **choices)
    assert os.path.samefile(*(find_run(home / out / "grid") / "weights.safetensors" for out in ("out", "next")))  # noqa: PTH121


def test_the_documented_model_learns(example, tmp_path):
    (tmp_path / "grid.py").write_text(example["grid.py"])
    (tmp_path / "mine.yaml").write_text(example["mine.yaml"])
    command(*shlex.split(example["sh"][-1])[1:], cwd=tmp_path)
    [row] = pd.read_csv(tmp_path / "results/mine-quick/results.csv").to_dict("records")
    assert row["AP50"] > 0.2
    for path in (tmp_path / "results/mine-quick").rglob("*"):
        if path.suffix in (".csv", ".md", ".tex", ".html") and path.parent.name != "figures":  # drawn in there
            assert "simulated" in path.read_text().lower(), path


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{name: mine, model: afmsffnet, options: {mgaa: false}}", "Its options are: attention, awf, mga"),
        ("{name: mine, factory: 'grid:Gird'}", "cannot be imported"),
        ("{name: mine, mmdet: faster-rcnn_r50-dconv-c3-c5_fpn_1x_coco}", "compiled"),
        ("{name: mine, model: fcos, start: imagenet}", "SHIPBENCH_OFFLINE"),
    ],
)
def test_a_row_that_cannot_start_is_refused_before_any_row_trains(write_study, shapes, tmp_path, row, message):
    done = command("run", write_study(f"[yolov8-n, {row}]"), "--data", shapes, "--out", "out", cwd=tmp_path, status=2)
    assert "Row 'mine'" in done.stderr
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out/runs").exists()


def test_a_folder_with_another_tools_results_is_left_alone(write_study, shapes, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(shipbench.InputError, match="would be replaced"):
        shipbench.run(write_study("[yolov8-n]"), data=shapes, out=tmp_path, quiet=True)
    assert (tmp_path / "results.csv").read_text() == "mine"
