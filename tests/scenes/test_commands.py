import json
import shutil

import numpy as np
import pytest
from affine import Affine
from PIL import Image
from typer.testing import CliRunner

import shipbench
from shipbench.cli import app
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.records.folder import find_run

FRAMING = ("scale", "whole_up_to", "overlap", "bands", "stretch")


def boxes(table):
    return sorted(table["bbox"])


def record_of(folder):
    return json.loads((find_run(folder / "blobs") / "run.json").read_text())


def test_a_study_on_scenes_records_its_scale_and_finds_every_ship(study):
    [row] = study.results.to_dict("records")
    assert (row["recall"], row["precision"], row["AP"]) == (1, 1, 1)
    assert [record_of(study.folder)["recipe"][key] for key in FRAMING] == [1, 0, 32, ["VV"], "sar"]
    page = (study.folder / "report.html").read_text()
    assert "scaled by 1 and cut into windows of 320 px" in page
    assert "the busiest part is shown" in page
    assert "one megapixel" in page


def test_speed_scores_whole_scenes_and_times_a_megapixel(study):
    speeds = shipbench.speed([study.folder / "blobs"], device="cpu")
    [run] = speeds.as_json()
    assert (run["AP"], run["per_megapixel"]) == (1, True)
    assert "one megapixel" in speeds.text()


@pytest.mark.slow
def test_a_checkpoint_keeps_its_runs_framing_and_a_scale_that_hides_the_ships_is_reported(study, tmp_path):
    root, weights = study.folder.parent, str(find_run(study.folder / "blobs"))
    shutil.copy(root / "blobs.py", tmp_path)
    for kind in ("images", "labels"):
        shutil.copytree(root / "data" / kind / "test", tmp_path / "data" / kind / "test")
    row = {"factory": "blobs:build", "checkpoint": weights}
    rows = [row | {"name": "blobs"}, row | {"name": "whole", "recipe": {"scale": None}}]
    (tmp_path / "study.yaml").write_text(json.dumps({"data": "data", "rows": rows}))
    with pytest.warns(InputWarning, match=r"the median test object is 3\.\d px long"):
        outcome = shipbench.run(tmp_path / "study.yaml", out=tmp_path / "out", device="cpu")
    found = outcome.results.set_index("model")["AP"]
    assert found["blobs"] == 1 > 0.5 > found["whole"]
    assert "so few can be found" in (outcome.folder / "report.html").read_text()


def test_predict_puts_a_scenes_ships_on_the_map(study, sea, save_tiff, tmp_path):
    values, truth = sea(1100, 1300, 230, seed=7)
    (tmp_path / "in").mkdir()
    grid = {"crs": "EPSG:4326", "transform": Affine(1e-4, 0, 4, 0, -1e-4, 52)}
    path = save_tiff(tmp_path / "in/a.tif", [values, values * 0], ("HH", "HV"), **grid)
    words = ["predict", str(study.folder / "blobs"), str(path), "--out", str(tmp_path / "out")]
    with pytest.raises(InputError, match="has no band VV"):
        CliRunner().invoke(app, words, catch_exceptions=False)
    assert "230 boxes" in CliRunner().invoke(app, [*words, "--bands", "HH"], catch_exceptions=False).output
    features = json.loads((tmp_path / "out/boxes.geojson").read_text())["features"]
    pixels = (np.array([feature["geometry"]["coordinates"][0] for feature in features]) - [4, 52]) / [1e-4, -1e-4]
    placed = np.hstack([pixels.min(axis=1), np.ptp(pixels, axis=1)]).round(2)
    assert sorted(placed.tolist()) == sorted(truth.tolist())
    assert [feature["properties"]["left"] for feature in features] == placed[:, 0].tolist()

    page = np.asarray(Image.open(tmp_path / "out/a.boxes.jpg"))
    assert np.median(page[-22 - 102, 100::200, 2]) > 180  # the last row of close-ups has ships in their middles
    shipbench.predict(study.folder / "blobs", values[:90, :90], out=tmp_path / "out")
    assert not (tmp_path / "out/boxes.geojson").exists()


def test_arrays_give_the_boxes_of_their_files(study, sea, save_tiff, tmp_path):
    values, truth = sea(400, 500, 9)
    picture = np.dstack([np.where(values > 500, 255, 40 + values % 20)] * 3).astype(np.uint8)
    picture[:5, :5] = 200  # a stretch would make this as bright as a ship
    forms = [values, values**2.0, np.stack([values] * 2), picture, picture / 255, picture.astype(int), picture[..., 0]]
    table = shipbench.predict(study.folder / "blobs", [*forms, save_tiff(tmp_path / "a.tif", values)], bands=1)
    assert list(table["file_name"].unique()) == [*(f"array-{n}" for n in range(len(forms))), str(tmp_path / "a.tif")]
    assert all(boxes(own) == sorted(truth.tolist()) for _, own in table.groupby("file_name"))
    assert len(shipbench.predict(study.folder / "blobs", np.stack([picture] * 2), bands=1)) == 18


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (np.zeros(9), {}, r"array-0: float64 of shape \(9,\) is not an image"),
        (np.zeros((20, 30, 40)), {}, "give several images as a list"),
        (np.zeros((0, 9)), {}, "is not an image"),
        (Image.new("L", (9, 9)), {}, "Convert it with numpy.asarray"),
        (np.zeros((9, 9)), {"scale": 0}, "--scale: Input should be greater"),
        (np.zeros((9, 9)), {"bands": [1, 2, 3, 4]}, "--bands: .* at most 3"),
    ],
)
def test_what_is_no_image_is_refused_by_name(images, options, message):
    with pytest.raises(InputError, match=message):
        shipbench.predict("no-such-run", images, **options)


def test_a_version_1_run_takes_its_own_images_whole_and_larger_ones_in_windows(study, tmp_path):
    old = shutil.copytree(study.folder, tmp_path / "old")
    record = record_of(old)
    record["recipe"] = {key: value for key, value in record["recipe"].items() if key not in FRAMING}
    (find_run(old / "blobs") / "run.json").write_text(json.dumps(record))
    image = np.zeros((700, 9000), np.uint8)
    image[300:360, 8000:8100] = 255
    [box] = shipbench.predict(old / "blobs", image)["bbox"]
    assert box == pytest.approx([8000, 300, 100, 60], abs=5)
    image[5:8, 5:8] = 255
    with pytest.warns(InputWarning, match="was shrunk whole to 320 px"):
        assert shipbench.predict(old / "blobs", image[:, :2000]).empty
    assert boxes(shipbench.predict(old / "blobs", image[:, :2000], scale=1)) == [[5, 5, 3, 3]]


@pytest.mark.slow
def test_a_model_learns_small_ships_from_large_scenes_with_no_setting_changed(save_scenes, tmp_path):
    save_scenes(tmp_path / "data", {"train": 4, "val": 1, "test": 2}, 6000, 60)
    (tmp_path / "study.yaml").write_text("data: data\nrows: [{name: ours, model: yolov8-n}]\n")
    outcome = shipbench.run(tmp_path / "study.yaml", out=tmp_path / "out")
    assert outcome.results["AP50"][0] > 0.8
    assert {path.stem for path in outcome.folder.glob("figures/*")} >= {"detections", "grad-cam"}


@pytest.mark.slow
def test_a_model_of_ssdd_finds_the_ships_of_a_real_harbour(real_data, tmp_path):
    """The places of the ships in open water are model-labelled."""
    ships = [(1295, 1426), (840, 327), (959, 458), (990, 367), (812, 490), (641, 977), (1254, 448), (1206, 1237)]
    ships += [(1118, 513), (1310, 1137), (1418, 1264)]
    (tmp_path / "study.yaml").write_text("data: ssdd\nrows: [{name: ours, model: yolov8-n}]\n")
    outcome = shipbench.run(tmp_path / "study.yaml", out=tmp_path / "out")
    found = np.array(boxes(shipbench.predict(outcome.folder / "ours", real_data / "scenes/harbour-2500x1752.jpg")))
    hits = [np.sum(np.abs(found[:, :2] + found[:, 2:] / 2 - ship).max(axis=1) < 12) for ship in ships]
    assert hits.count(1) >= len(ships) - 1
