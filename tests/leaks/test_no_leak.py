"""The slow checks of the search for shared ground, as tests."""

import runpy
from pathlib import Path

import pytest

import shipbench
from shipbench.datasets.opening import open_dataset

pytestmark = pytest.mark.slow
EXHAUSTIVE, PLANTED = (runpy.run_path(str(Path(__file__).with_name(f"{n}.py"))) for n in ("exhaustive", "planted"))


def test_an_exhaustive_search_finds_nothing_of_ssdds_test_set_in_training(real_data, tmp_path):
    split = shipbench.split("ssdd")
    assert not list(EXHAUSTIVE["findings"](split.test, split.train + split.val, tmp_path))


def test_that_search_finds_the_leaks_of_the_official_split(real_data, tmp_path):
    given = open_dataset("ssdd").splits
    pairs = {"000071": "000072", "000219": "000738", "000589": "000244", "000169": "000167"}  # zoomed, mirrored, beside
    test = [sample for sample in given["test"] if sample.name in pairs]
    lines = list(EXHAUSTIVE["findings"](test, [s for s in given["train"] if s.name in pairs.values()], tmp_path))
    assert all(any(f"{ours} is in {theirs}" in line for line in lines) for ours, theirs in pairs.items())
    assert any("000169 shares ground with 000167" in line for line in lines)


@pytest.mark.parametrize("kind", PLANTED["KINDS"])
def test_planted_copies_are_found(real_data, kind):
    trials = [PLANTED["trial"](real_data / data, kind, 100) for data in ("ssdd", "hrsid-560")]
    planted, found, _ = map(sum, zip(*trials, strict=True))
    assert found >= 0.98 * planted
