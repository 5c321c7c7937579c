from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from shipbench.datasets.dataset import Detections
from shipbench.regression.accuracy import compare
from shipbench.regression.baseline import FALSE_ALARMS, MEASURES, bands, shifts
from shipbench.regression.checks import Check, GateResult
from shipbench.regression.speed import alternate, median_interval


def test_sound_seeds_raise_false_alarms_at_the_stated_rate():
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(2000):
        *measured, new = (dict(zip(MEASURES, rng.normal(0.5, 0.03, 5), strict=True)) for _ in range(9))
        held = bands({"row": measured})["row"]
        alarms += any(compare("row", name, band, [new]).status == "failed" for name, band in held.items())
    assert alarms / 2000 == pytest.approx(FALSE_ALARMS, abs=0.008)


def test_a_row_without_seed_noise_has_the_least_tolerance_and_a_gain_passes():
    band = bands({"row": [{"AP": 0.4}]})["row"]["AP"]
    statuses = [compare("row", "AP", band, [{"AP": value}]).status for value in (0.394, 0.396, 0.9, np.nan)]
    assert statuses == ["failed", "passed", "passed", "failed"]


def test_a_shift_is_that_of_the_most_confident_box_as_a_share_of_the_object():
    ship = SimpleNamespace(boxes=np.array([[10.0, 10, 20, 40]]), labels=np.array([0]), crowd=np.array([False]))
    split = SimpleNamespace(test=[ship] * 20, dataset=SimpleNamespace(classes=("ship",)))
    boxes = np.tile([[10.0, 10, 20, 40], [12, 8, 20, 40], [90, 90, 20, 40]], (20, 1))
    found = Detections(np.arange(20).repeat(3), boxes, np.tile([0.2, 0.8, 0.9], 20), np.zeros(60, int))
    assert shifts(found, split) == pytest.approx({"shift_x": 0.1, "shift_y": -0.05})


@pytest.mark.parametrize(("count", "ranks"), [(8, (1, 8)), (20, (4, 17)), (100, (37, 64))])
def test_the_interval_of_the_median_is_the_sign_tests(count, ranks):
    assert median_interval(range(1, count + 1)) == ranks


@pytest.mark.parametrize("slower", [1.0, 1.15])
def test_a_slowdown_is_told_from_drift_and_spikes(slower):
    rng = np.random.default_rng(1)
    machine = SimpleNamespace(pace=0.02)

    def piece(cost):
        machine.pace = np.clip(machine.pace * rng.lognormal(0, 0.05), 0.01, 0.04)
        return cost * machine.pace * (3 if rng.random() < 0.1 else 1)

    ratios = [alternate(lambda _: piece(1), lambda _: piece(slower), 1.07).value for _ in range(50)]
    assert all((ratio > 1.07) == (slower > 1) for ratio in ratios)


def test_a_rows_name_stays_text():
    found = GateResult("study", (Check("accuracy", "a|<b>\x1b", "AP", "failed", "two\nlines"),))
    assert r"| FAILED | accuracy | a\|\<b\> | AP | two lines |" in found.markdown()
    assert ElementTree.fromstring(found.junit()).find("testsuite/testcase").get("name") == "a|<b> AP"
