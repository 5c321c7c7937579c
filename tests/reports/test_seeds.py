"""The stopping rule and the advice. A seed's number is how many more objects it finds, so the seeds set the noise."""

import re

import pytest

from shipbench.analysis.results import Results
from shipbench.analysis.seeds import advice, more_seeds
from shipbench.records.folder import OutputFolder

FIVE = range(5)


@pytest.fixture
def study(output):
    def build(rows, seeds, size=None, **more):
        claim = {"kind": "gain", "text": "So.", "row": "b", "baseline": "a", "metric": "recall", "gain": size}
        return Results(OutputFolder(output(rows, seeds=seeds, study={"claims": [claim] if size else [], **more})))

    return build


def test_the_first_look_is_at_five_seeds_however_narrow_the_interval(study):
    assert more_seeds(study({"a": 40, "b": 40, "other": 40}, (0, 1), size=90)) == {"a": 5, "b": 5}


def test_seeds_stop_on_width_and_not_on_significance(study):
    clear = study({"a": 20, "b": 60}, FIVE, size=4)
    assert clear.verdicts[0].outcome == "supported"
    assert more_seeds(clear) == {"a": 10, "b": 10}
    assert more_seeds(study({"a": 40, "b": 40}, FIVE, size=8)) == {}


def test_seeds_stop_at_the_budget(study):
    assert more_seeds(study({"a": 40, "b": 40}, FIVE, size=1, max_seeds=7)) == {"a": 7, "b": 7}
    assert more_seeds(study({"a": 40, "b": 40}, FIVE, size=1, max_seeds=5)) == {}


def test_without_claims_each_comparable_row_is_held_to_the_margin(study):
    rows = {"a": 40, "b": 40, "apart": {"skill": 40, "start": "coco"}, "broke": {"skill": 9, "status": {0: "failed"}}}
    assert more_seeds(study(rows, FIVE)) == {"a": 10, "b": 10}
    assert more_seeds(study(rows, FIVE, margin=10)) == {}


def test_the_advice_gives_seeds_and_time(study):
    words = advice(study({"a": 40, "b": 40}, FIVE, size=1))
    seeds, runs, minutes = map(int, re.search(r"(\d+) seeds a row: (\d+) more runs, about (\d+) min", words).groups())
    assert seeds > 5
    assert (runs, minutes) == (2 * (seeds - 5), round(runs * 12 / 60))
    assert "5 seeds a row: 8 more runs, about 2 minutes" in advice(study({"a": 40, "b": 60}, (0,), size=2))
    assert advice(study({"a": 20, "b": 60}, FIVE, size=4)) is None


def test_the_advice_says_when_the_test_set_is_too_small(study):
    assert advice(study({"a": 40, "b": 42}, FIVE, size=1)).startswith("No number of seeds")
