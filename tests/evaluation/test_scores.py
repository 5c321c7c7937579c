from dataclasses import replace

import numpy as np
import pytest

from shipbench.datasets.dataset import Detections
from shipbench.evaluation import overlaps
from shipbench.evaluation.matching import Matches, detection_limit, match
from shipbench.evaluation.metrics import ALL_METRICS, AP_METRICS
from shipbench.evaluation.scores import score
from shipbench.statistics.bootstrap import Bootstrap

SHIP = [10, 10, 20, 20]


def six(scores):
    return {metric: scores[metric] for metric in AP_METRICS}


def copied(detections, samples, chosen):
    """The detections and samples of the `chosen` images, which may repeat."""
    rows = [np.flatnonzero(detections.images == image) for image in chosen]
    images, rows = np.repeat(np.arange(len(chosen)), [len(row) for row in rows]), np.concatenate(rows)
    return (
        Detections(images, detections.boxes[rows], detections.scores[rows], detections.labels[rows]),
        [samples[image] for image in chosen],
    )


@pytest.mark.parametrize("seed", range(30))
def test_equals_pycocotools_with_crowds_ties_and_empty_images(seed, scene, oracle):
    case, limit = scene(seed, classes=1 + seed % 3), (100, 4)[seed % 2]
    assert six(score(match(*case, limit))) == pytest.approx(oracle(*case, limit=limit), abs=1e-9)


def test_per_class_ap_equals_pycocotools(scene, cocoeval):
    case = scene(1)
    expected = cocoeval(*case).eval["precision"][..., 0, 0].mean(axis=(0, 1))
    assert score(match(*case)).per_class == pytest.approx(dict(zip(case[2], expected, strict=True)), abs=1e-9)


@pytest.mark.parametrize(("seed", "resamples"), [(0, 100), (1, 100), (2, 200), (3, 200)])
def test_the_bootstrap_equals_pycocotools_on_an_explicitly_resampled_set(seed, resamples, scene, oracle):
    detections, samples, classes = scene(seed, classes=1 + seed, ties=False)
    matches = match(detections, samples, classes)
    bootstrap = Bootstrap(matches.names, {"001": 0, "004": 0}, resamples)
    fast = bootstrap.resample(matches, ALL_METRICS)
    for column, counts in enumerate(bootstrap.weights(np.arange(4)).T):
        resampled = (*copied(detections, samples, np.repeat(np.arange(12), counts)), classes)
        rematched = score(match(*resampled), "all-point")
        expected = {metric: rematched[metric] for metric in ALL_METRICS} | oracle(*resampled)
        found = {metric: None if np.isnan(run.draws[column]) else run.draws[column] for metric, run in fast.items()}
        assert found == pytest.approx(expected, abs=1e-9)


def test_the_order_of_tied_detections_makes_no_difference(scene):
    detections, samples, classes = scene(5)
    turned = Detections(*(column[::-1] for column in vars(detections).values()))
    assert score(match(turned, samples, classes), "11-point") == score(match(detections, samples, classes), "11-point")


def test_pairs_taken_a_few_at_a_time_give_the_same_scores(scene, monkeypatch):
    expected = score(match(*scene(4)))
    monkeypatch.setattr(overlaps, "PAIRS_AT_ONCE", 2)
    assert score(match(*scene(4))) == expected


def test_a_subset_scores_as_if_matched_alone(scene):
    detections, samples, classes = scene(2)
    chosen = [1, 2, 5, 8, 11]
    subset = match(detections, samples, classes).subset({samples[image].name for image in chosen})
    assert score(subset, "all-point") == score(match(*copied(detections, samples, chosen), classes), "all-point")


def test_an_empty_subset_has_no_scores(scene):
    scores = score(match(*scene(2)).subset([]), "all-point")
    assert {scores[metric] for metric in ALL_METRICS} == {None}


def test_a_saved_table_scores_the_same(scene, tmp_path):
    matches = match(*scene(3), limit=7)
    matches.save(tmp_path / "matches.npz")
    loaded = Matches.load(tmp_path / "matches.npz")
    assert (loaded.names, loaded.limit, score(loaded, "all-point")) == (matches.names, 7, score(matches, "all-point"))


def test_a_second_hit_on_one_ship_is_a_false_alarm(sample, detected):
    scores = score(match(detected([[0, 0, 0.9, *SHIP], [0, 0, 0.5, *SHIP]]), [sample("a", SHIP)], ["ship"]))
    assert (scores.precision, scores.recall, scores.F1) == (0.5, 1.0, 2 / 3)


def test_no_detections_score_zero_and_an_empty_size_range_is_missing(sample, detected):
    scores = score(match(detected([]), [sample("a", SHIP)], ["ship", "buoy"]))
    assert (scores.AP, scores.APs, scores.APm, scores.precision, scores.recall, scores.F1) == (0, 0, None, None, 0, 0)
    assert scores.per_class == {"ship": 0, "buoy": None}


def test_a_difficult_object_is_matched_by_plain_iou_and_is_no_hit_or_miss(sample, detected):
    hard, unseen = [100, 100, 40, 40], [200, 200, 40, 40]
    image = sample("a", [SHIP, hard, unseen], difficult=[0, 1, 1])
    rows = [[0, 0, 0.9, *hard], [0, 0, 0.7, *SHIP], [0, 0, 0.8, 110, 110, 5, 5]]  # the last lies inside `hard`
    clean, inside = (score(match(detected(rows[:n]), [image], ["ship"]), "all-point") for n in (2, 3))
    assert (clean.AP, clean.VOC_AP50, clean.precision, clean.recall) == (1, 1, 1, 1)
    assert (inside.AP, inside.VOC_AP50, inside.precision, inside.recall) == (0.5, 0.5, 0.5, 1)
    assert score(match(detected(rows), [replace(image, crowd=image.difficult)], ["ship"])).AP == 1


def test_the_limit_rises_until_a_full_scene_can_be_found(sample, detected):
    boxes = [[30 * step, 0, 20, 20] for step in range(150)]
    full, found = [sample("a", boxes)], detected([[0, 0, 0.9, *box] for box in boxes])
    assert (detection_limit([sample("a", boxes[:100])]), detection_limit(full)) == (100, 200)
    assert (score(match(found, full, ["ship"])).recall, score(match(found, full, ["ship"], 100)).recall) == (1, 2 / 3)


def test_a_large_scene_has_room_for_its_false_alarms(sample, detected):
    boxes = [[30 * step, 0, 20, 20] for step in range(100)]
    scene = [replace(sample("a", boxes), width=6000)]
    found = detected([[0, 0, 0.9, x, 50, *size] for x, _, *size in boxes] + [[0, 0, 0.8, *box] for box in boxes])
    assert (detection_limit(scene), score(match(found, scene, ["ship"])).AP50) == (1000, pytest.approx(0.5))


def test_voc_ap_by_hand(sample, detected):
    # Hit, false alarm, hit, on three ships. The last has IoU 4/9, and 5/10 with VOC's extra pixel.
    image = sample("a", [SHIP, [50, 50, 9, 9], [90, 90, 9, 9]])
    matches = match(detected([[0, 0, 0.9, *SHIP], [0, 0, 0.8, *SHIP], [0, 0, 0.7, 50, 50, 4, 9]]), [image], ["ship"])
    assert score(matches, "all-point")["VOC_AP50"] == pytest.approx((1 + 2 / 3) / 3)
    assert score(matches, "11-point")["VOC_AP50"] == pytest.approx((4 * 1 + 3 * 2 / 3) / 11)
    assert score(matches)["AP50"] == pytest.approx(34 / 101)


def test_voc_ap_matches_padillas_worked_example(real_data, sample, detected):
    def rows(path):
        return [[float(word) for word in line.split()[1:]] for line in path.read_text().splitlines() if line.strip()]

    folder = real_data / "reference/padilla"
    samples = [sample(path.stem, rows(path)) for path in sorted((folder / "groundtruths").iterdir())]
    found = [[n, 0, *row] for n, image in enumerate(samples) for row in rows(folder / f"detections/{image.name}.txt")]
    matches = match(detected(found), samples, ["person"], voc_iou=0.3)
    assert score(matches, "all-point")["VOC_AP50"] == pytest.approx(0.245687, abs=5e-7)
    assert score(matches, "11-point")["VOC_AP50"] == pytest.approx(0.2684, abs=5e-5)
