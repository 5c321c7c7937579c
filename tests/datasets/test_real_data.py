import functools
import shutil

import cv2
import numpy as np
import pytest

from shipbench.datasets.audit import audit
from shipbench.datasets.copies.landmarks import find_landmarks, overlapping
from shipbench.datasets.copies.thumbnails import make_thumbnail, resized
from shipbench.datasets.dataset import corners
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
    leaks = {(int(pair.first), int(pair.second)): pair.kind for pair in audit(dataset).leaks}
    identical = {(test, train) for test, copies in IDENTICAL.items() for train in copies}
    assert {pair for pair, kind in leaks.items() if kind == "identical"} == identical
    assert [leaks[pair] for pair in ((11, 226), (59, 218), (901, 898))] == ["shifted"] * 3
    split = make_split(dataset)
    assert not {train for _, train in leaks} & {int(sample.name) for sample in split.train + split.val}
    assert (len(split.train), len(split.val), len(split.test), split.fingerprint) == (427, 48, 232, "0aed6298666eae51")


def test_cross_correlation_finds_the_same_overlap_in_each_of_ssdds_leaks(real_data):
    dataset, canvas = open_dataset("ssdd"), np.array([768, 1024])
    samples = {sample.name: sample for sample in dataset.samples}

    @functools.lru_cache(32)
    def spectrum(name):
        grey = cv2.imread(str(samples[name].path), cv2.IMREAD_GRAYSCALE).astype(np.float32)
        speckle = np.sign(cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 3))
        return cv2.dft(np.pad(speckle - speckle.mean(), [(0, pad) for pad in canvas - grey.shape]))

    leaks, ships = audit(dataset).leaks, set()
    for pair in leaks:
        product = cv2.mulSpectrums(spectrum(pair.second), spectrum(pair.first), 0, conjB=True)
        peak = np.unravel_index(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT).argmax(), canvas)
        shift = ((peak + canvas // 2) % canvas - canvas // 2)[::-1]
        ours, theirs = (np.array([samples[name].width, samples[name].height]) for name in (pair.first, pair.second))
        start, end = np.maximum(-shift, 0), np.minimum(ours, theirs - shift)
        assert (end - start).prod() / min(ours.prod(), theirs.prod()) == pytest.approx(pair.overlap, abs=0.01)
        boxes = corners(samples[pair.first].boxes)
        inside = (boxes[:, :2] >= start).all(axis=1) & (boxes[:, 2:] <= end).all(axis=1)
        ships |= {(pair.first, ship) for ship in np.flatnonzero(inside)}
    assert (len(leaks), len({pair.first for pair in leaks}), len(ships)) == (654, 197, 420)


def jpeg(grey, quality=75):
    return cv2.imdecode(cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_GRAYSCALE)


@pytest.mark.parametrize(
    ("plant", "least"),
    [
        (lambda grey: (grey, jpeg(grey, 50)), 194),
        (lambda grey: (grey, jpeg(cv2.resize(grey, (640, 640)))), 194),
        (lambda grey: (grey, jpeg(cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))), 188),
        (lambda grey: (grey, jpeg(grey[7:, 13:])), 194),
        (lambda grey: (jpeg(grey[:, : 2 * (third := grey.shape[1] // 3)]), jpeg(grey[:, third : 3 * third])), 194),
    ],
    ids=["re-encoded", "stretched", "halved", "shifted", "half in common"],
)
def test_copies_planted_among_ssdd_are_found(real_data, plant, least):
    paths = sorted((real_data / "ssdd/JPEGImages").iterdir())[::6]
    images = [image for path in paths for image in plant(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))]
    found = {pair[:2] for pair in overlapping(list(map(find_landmarks, images)))}
    found |= set(resized(list(map(make_thumbnail, images))))
    assert sum((first, first + 1) in found for first in range(0, len(images), 2)) >= least


def test_land_fires_leaks_are_found(real_data):
    report = audit(open_dataset("land-fire"))
    assert [(part.images, part.boxes) for part in report.splits.values()] == [(1396, 2232), (153, 243)]
    assert len({pair.first for pair in report.leaks}) == 19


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
