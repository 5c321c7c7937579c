import pytest

from shipbench.evaluation.errors import ErrorTypes, error_types, image_outcome, pr_curve
from shipbench.evaluation.matching import match


@pytest.fixture
def harbour(sample, detected):
    objects = [[0, 0, 20, 20], [100, 0, 20, 20], [200, 0, 20, 20], [300, 0, 90, 90]]
    rows = [
        [1, 0, 0.9, 0, 0, 20, 20],  # a hit
        [1, 0, 0.8, 1, 0, 20, 20],  # the same ship again
        [1, 0, 0.7, 100, 0, 20, 20],  # the buoy, called a ship
        [1, 0, 0.6, 212, 0, 20, 20],  # IoU 0.25
        [1, 0, 0.4, 200, 0, 20, 20],  # too unsure to count
        [1, 0, 0.9, 310, 10, 20, 20],  # in the crowd
        [0, 1, 0.5, 0, 0, 20, 20],  # in the empty image
    ]
    samples = [sample("sea", []), sample("port", objects, labels=[0, 1, 0, 0], crowd=[0, 0, 0, 1])]
    return match(detected(rows), samples, ["ship", "buoy"])


def test_each_kind_of_error_is_counted_once(harbour):
    assert error_types(harbour) == ErrorTypes(
        1, duplicates=1, wrong_class=1, poor_localisation=1, background=1, misses=2
    )


def test_an_images_boxes_are_sorted_by_outcome(harbour):
    port = image_outcome(harbour, "port")
    lefts = [boxes[:, 0].tolist() for boxes in (port.truth, port.hits, port.false_alarms, port.misses)]
    assert lefts == [[0, 100, 200], [0], [1, 100, 212], [100, 200]]
    assert (port.hit_scores.tolist(), port.false_alarm_scores.tolist()) == ([0.9], [0.8, 0.7, 0.6])


def test_images_without_objects_have_errors_but_no_curve(harbour):
    assert error_types(harbour.subset(["sea"])) == ErrorTypes(0, 0, 0, 0, background=1, misses=0)
    assert pr_curve(harbour.subset(["sea"])) is None


@pytest.mark.parametrize(("iou", "index"), [(0.5, 0), (0.75, 5)])
def test_the_curve_equals_pycocotools(iou, index, scene, cocoeval):
    expected = cocoeval(*scene(1)).eval["precision"][index, :, :, 0, 0].mean(axis=1)
    assert pr_curve(match(*scene(1)), iou).precision == pytest.approx(expected, abs=1e-9)
