import subprocess
import sys

import numpy as np
import pytest

from shipbench.datasets.audit import audit
from shipbench.datasets.dataset import corners
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import read_image
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.simulator import simulate, simulate_chips
from shipbench.datasets.splits import make_split, select


def test_the_seed_alone_decides_the_images(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        simulate(tmp_path / name, images=5, seed=seed, size=(96, 64))
    a, b, c = (make_split(open_dataset(tmp_path / name)).fingerprint for name in "abc")
    assert a == b != c


@pytest.mark.parametrize("write", [simulate, simulate_chips])
def test_boxes_hold_bright_ships(tmp_path, write):
    write(tmp_path, images=10)
    contrasts = []
    for sample in open_dataset(tmp_path).samples:
        pixels = read_image(sample.path)
        for left, top, right, bottom in corners(sample.boxes).astype(int):
            contrasts.append(pixels[top:bottom, left:right].mean() / np.percentile(pixels, 25))
    assert len(contrasts) >= 8
    assert min(contrasts) > 1.5


def test_simulated_data_is_marked_by_any_path_that_reaches_it(tmp_path):
    simulate(tmp_path / "scenes", images=2, size=(32, 32))
    simulate_chips(tmp_path / "ship_dataset_v0", images=1, grid=1)
    for path in ("scenes", "scenes/JPEGImages", "ship_dataset_v0"):
        assert open_dataset(tmp_path / path).simulated
    (tmp_path / "outer").mkdir()
    (tmp_path / "ship_dataset_v0").rename(tmp_path / "outer/chips")
    assert open_dataset(tmp_path / "outer").simulated


def test_a_folder_that_holds_files_is_left_alone(files):
    files.text("notes.txt", "mine")
    with pytest.raises(InputError, match="already holds files"):
        simulate(files.root, images=1)


def test_the_built_in_dataset_survives_a_race_and_resembles_ssdd(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIPBENCH_CACHE", str(tmp_path))
    script = "from shipbench.datasets.opening import open_dataset as o; assert len(o('simulated').samples) == 600"
    with subprocess.Popen([sys.executable, "-c", script]) as rival:
        dataset = open_dataset("simulated")
    assert rival.returncode == 0
    report = audit(dataset)
    assert (dataset.name, dataset.simulated, report.pairs, report.problems) == ("simulated", True, (), ())
    assert [len(select(dataset, subset)) for subset in ("inshore", "offshore")] == [24, 96]
    assert report.splits["train"].median_box == pytest.approx((22, 28), abs=6)
    assert report.splits["train"].boxes / 480 == pytest.approx(2041 / 928, rel=0.2)
