import json
import shutil
import subprocess
import sys

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import shipbench
from shipbench.commands.compare import compare
from shipbench.commands.evaluate import evaluate
from shipbench.datasets.coco import write_truth
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.predictions import write_predictions
from shipbench.datasets.splits import select
from shipbench.evaluation.metrics import AP_METRICS, METRICS


def stock(truth, predictions):
    """pycocotools, on the files as they are."""
    labels = COCO(truth)
    labels.dataset.setdefault("info", {})
    run = COCOeval(labels, labels.loadRes(str(predictions)), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return run.stats[:6].tolist()


def six(scores):
    return [scores[metric] for metric in AP_METRICS]


@pytest.fixture
def files(scene, tmp_path):
    detections, samples, classes = scene(1)
    write_truth(samples, classes, tmp_path / "truth.json")
    write_predictions(detections, samples, classes, tmp_path / "found.json")
    (tmp_path / "nothing.json").write_text("[]")
    return tmp_path


def test_cocos_own_example_gives_its_published_figures(real_data):
    folder = real_data / "reference/cocoapi"
    truth, predictions = folder / "instances_val2014_100.json", folder / "instances_val2014_fakebbox100_results.json"
    found = six(evaluate(predictions, truth))
    assert found == pytest.approx([0.504581, 0.696973, 0.572982, 0.585626, 0.519400, 0.501398], abs=1e-6)
    assert found == pytest.approx(stock(truth, predictions), abs=1e-9)


@pytest.mark.parametrize("run", ["yolov8n-seed0", "yolox-tiny-seed0", "yolox-tiny-seed1", "yolox-tiny-seed2"])
def test_ssdd_detections_equal_pycocotools(run, real_data, tmp_path):
    predictions, dataset = real_data / f"reference/ssdd-detections/{run}.json", open_dataset("ssdd")
    write_truth(select(dataset), dataset.classes, tmp_path / "truth.json")
    # Some scores tie within an image, so pycocotools is given the canonical order.
    rows = sorted(json.loads(predictions.read_text()), key=lambda row: (-row["bbox"][2] * row["bbox"][3], row["bbox"]))
    (tmp_path / "sorted.json").write_text(json.dumps(rows))
    expected = stock(tmp_path / "truth.json", tmp_path / "sorted.json")
    assert six(evaluate(predictions, "ssdd")) == pytest.approx(expected, abs=1e-9)


def test_a_subset_scores_the_same_by_either_route(real_data):
    predictions = real_data / "reference/ssdd-detections/yolov8n-seed0.json"
    whole = evaluate(predictions, "ssdd")
    with pytest.warns(InputWarning, match="left out"):
        inshore = evaluate(predictions, "ssdd", "inshore")
    assert six(whole.subsets["inshore"]) == six(inshore)
    assert (whole.scope.objects, inshore.scope.images, inshore.scope.objects, inshore.subsets) == (546, 46, 172, {})
    assert whole.scope.fingerprint != inshore.scope.fingerprint


def test_scores_tied_across_images_go_by_image_id_as_in_pycocotools(tmp_path):
    box = {"category_id": 1, "bbox": [0, 0, 10, 10]}
    truth = {
        "images": [{"id": n, "file_name": f"img{n}.jpg", "width": 99, "height": 99} for n in (2, 10)],
        "categories": [{"id": 1, "name": "ship"}],
        "annotations": [{"id": 1, "image_id": 2, "area": 100, "iscrowd": 0, **box}],
    }
    paths = tmp_path / "truth.json", tmp_path / "found.json"
    paths[0].write_text(json.dumps(truth))
    paths[1].write_text(json.dumps([{"image_id": n, "score": 0.5, **box} for n in (10, 2)]))
    assert evaluate(paths[1], paths[0])["AP"] == pytest.approx(stock(*paths)[0]) == 1


def test_the_result_prints_as_json_and_as_text(files):
    result = evaluate(files / "found.json", files / "truth.json", voc="11-point")
    printed = json.loads(json.dumps(result.as_json(), allow_nan=False))
    assert list(printed)[:11] == [*METRICS, "VOC_AP50", "voc"]
    assert (printed["AP"], printed["images"], printed["limit"]) == (result.AP, 12, 100)
    assert all(part in result.text() for part in ("VOC AP50 (11-point)", f"{result.AP * 100:.1f}", "class 2"))
    assert "VOC_AP50" not in evaluate(files / "found.json", files / "truth.json").as_json()


def test_compare_gives_b_minus_a_and_null_where_a_score_is_undefined(files):
    with pytest.warns(InputWarning, match="no detections"):
        result = compare(files / "nothing.json", files / "found.json", files / "truth.json")
    printed = json.loads(json.dumps(result.as_json(), allow_nan=False))
    assert printed["AP"]["delta"] == evaluate(files / "found.json", files / "truth.json").AP
    assert printed["AP"]["low"] < printed["AP"]["delta"] < printed["AP"]["high"]
    assert (printed["precision"]["delta"], printed["precision"]["a"]) == (None, None)
    assert "leaves out training noise" in result.text()


def test_a_file_does_not_differ_from_itself(files):
    gap = compare(files / "found.json", files / "found.json", files / "truth.json")["AP"]
    assert (gap.value, gap.low, gap.high, gap.p) == (0, 0, 0, 1)


@pytest.mark.parametrize(
    ("options", "message"), [({"voc": "all"}, "all-point"), ({"resamples": 0}, "100"), ({"seed": -1}, "seed")]
)
def test_a_bad_option_is_refused_with_a_remedy(files, options, message):
    with pytest.raises(InputError, match=message):
        compare(files / "found.json", files / "found.json", files / "truth.json", **options)


def test_evaluating_imports_no_heavy_library(files):
    code = (
        "import sys; from shipbench.commands.evaluate import evaluate; evaluate(*sys.argv[1:]);"
        "print(sorted({'torch', 'pandas', 'scipy'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", code, files / "found.json", files / "truth.json"]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout == "[]\n"


def test_a_dataset_without_a_split_is_scored_whole_if_the_predictions_cover_it(draw_shapes, tmp_path):
    data = draw_shapes(tmp_path / "data", 20)
    shutil.rmtree(data / "ImageSets")
    samples = open_dataset(data).samples

    def scored(images):
        """The first of each image's two objects is found."""
        found = [{"file_name": image.name, "bbox": image.boxes[0].tolist(), "score": 0.9} for image in images]
        (tmp_path / "found.json").write_text(json.dumps(found))
        scores = shipbench.evaluate(tmp_path / "found.json", data)
        return scores.scope.split, scores.scope.images, scores.recall

    assert scored(samples) == ("all", 20, 0.5)
    assert scored(shipbench.split(data).test) == ("test", 2, 0.5)
