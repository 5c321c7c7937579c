import shutil

import numpy as np
import pytest

from shipbench.datasets.audit import audit
from shipbench.datasets.copies.names import overlapping_tiles
from shipbench.datasets.copies.search import search
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.predictions import read_predictions
from shipbench.datasets.splits import make_split, select

IDENTICAL = {1: [93], 11: [227], 229: [456], 389: [33, 637], 501: [502], 631: [6], 639: [237, 634], 641: [243]}
IDENTICAL |= {739: [1108], 1121: [1122]}


def counts(samples):
    return len(samples), sum(len(sample.boxes) for sample in samples)


def test_ssdd_has_its_published_counts_by_name_and_by_path(real_data):
    for dataset in (open_dataset("ssdd"), open_dataset(real_data / "ssdd" / "JPEGImages")):
        assert (dataset.name, dataset.label_set, dataset.problems) == ("ssdd", "official", ())
        found = [counts(select(dataset, part)) for part in ("train", "test", "inshore", "offshore")]
        assert found == [(928, 2041), (232, 546), (46, 172), (186, 374)]


@pytest.mark.slow
def test_ssdds_old_labels_take_its_images_and_split_and_have_their_own_fingerprint(real_data):
    for data in ("ssdd-old-labels", real_data / "ssdd-old-labels"):
        old = open_dataset(data)
        assert (old.name, old.label_set, counts(old.samples)) == ("ssdd", "old", (1160, 2540))
    assert make_split(old).fingerprint != make_split(open_dataset("ssdd")).fingerprint


def test_one_edited_box_makes_the_labels_unofficial(real_data, tmp_path):
    labels = tmp_path / "Annotations"
    labels.mkdir()
    for path in (real_data / "ssdd/Annotations").iterdir():
        shutil.copyfile(path, labels / path.name)
    assert open_dataset(tmp_path).label_set == "official"
    (labels / "000001.xml").write_text((labels / "000001.xml").read_text().replace("218", "219"))
    assert open_dataset(tmp_path).label_set == "other"


def test_ssdds_known_leaks_are_found_and_never_trained_on(real_data):
    dataset = open_dataset("ssdd")
    leaks = {(int(pair.first), int(pair.second)): pair for pair in audit(dataset).leaks}
    identical = {(test, train) for test, copies in IDENTICAL.items() for train in copies}
    assert {key for key, pair in leaks.items() if pair.kind == "identical"} == identical
    assert [leaks[key].kind for key in ((11, 226), (59, 218), (901, 898))] == ["copy", "shifted", "shifted"]
    for test, train, *_ in np.loadtxt(real_data / "reference/ssdd-missed-overlaps.csv", delimiter=",", skiprows=1):
        assert (test, train) in leaks
    split = make_split(dataset)
    assert not {train for _, train in leaks} & {int(sample.name) for sample in split.train + split.val}
    assert (len(split.train), len(split.val), len(split.test), split.fingerprint) == (185, 20, 232, "64a805e7897cc106")


@pytest.mark.slow
def test_the_pixels_find_each_overlap_that_hrsids_names_give(real_data):
    samples = open_dataset(real_data / "hrsid-560").samples
    pairs, placements, _ = search([sample.path for sample in samples])
    found, (named, expected) = dict(zip(map(tuple, pairs), placements, strict=True)), overlapping_tiles(samples)
    assert len(named) == 130
    np.testing.assert_allclose([found[tuple(pair)] for pair in named], expected, atol=0.002)


@pytest.mark.slow
def test_land_fires_leaks_are_found(real_data):
    report = audit(open_dataset("land-fire"))
    assert [(part.images, part.boxes) for part in report.splits.values()] == [(1396, 2232), (153, 243)]
    assert len({pair.first for pair in report.leaks}) >= 19


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("voc-rotated", {"all": (5, 17)}),
        ("voc-polygon", {"all": (5, 17)}),
        ("coco-ssdd", {"train": (2, 4), "test": (2, 4)}),
        ("coco-roboflow", {"test": (5, 50)}),
        ("yolo-roboflow", {"train": (6, 6), "val": (6, 6), "test": (6, 7)}),
    ],
)
def test_real_exports_load_with_their_images(real_data, folder, expected):
    dataset = open_dataset(real_data / "formats" / folder)
    assert {part: counts(held) for part, held in dataset.splits.items()} == expected
    assert all(sample.path.is_file() for sample in dataset.samples)


def test_detections_numbered_by_stem_join_ssdd(real_data):
    test = select(open_dataset("ssdd"))
    found = read_predictions(real_data / "reference/ssdd-detections/yolov8n-seed0.json", test, ("ship",))
    assert [test[image].name for image in found.images[:2]] == ["000001", "000009"]
