import os
import subprocess
import sys

import numpy as np
import pytest

from shipbench.datasets import cache, limits
from shipbench.datasets.audit import audit
from shipbench.datasets.coco import write_truth
from shipbench.datasets.errors import InputError, MissingDataset
from shipbench.datasets.formats import voc
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.predictions import read_predictions
from shipbench.datasets.splits import make_split, select
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import score


def test_one_dataset_in_three_formats_scores_the_same(files):
    rng, classes, found = np.random.default_rng(1), ("boat", "ship"), []
    for number in range(12):
        boxes, labels = rng.integers(1, (150, 100, 110, 110), (4, 4)).tolist(), rng.integers(2, size=4).tolist()
        rows, pixels = list(zip(labels, boxes, strict=True)), np.zeros((217, 263), np.uint8)
        objects = "".join(files.object((x, y, x + w, y + h), classes[label]) for label, (x, y, w, h) in rows)
        files.voc(f"p{number}", objects, pixels=pixels, under="voc/")
        lines = [f"{k} {(x + w / 2) / 263} {(y + h / 2) / 217} {w / 263} {h / 217}" for k, (x, y, w, h) in rows]
        files.yolo(f"yolo/p{number}", "\n".join(lines), pixels)
        found += [
            {"image_id": f"p{number}", "category_id": k + 1, "bbox": (box + rng.integers(0, 6, 4)).tolist(), "score": s}
            for (k, box), s in zip(rows, rng.random(4), strict=True)
        ]
    files.text("yolo/classes.txt", "boat\nship")
    write_truth(open_dataset(files.root / "voc").samples, classes, files.root / "coco.json")
    results = []
    for name in ("voc", "yolo", "coco.json"):
        dataset = open_dataset(files.root / name)
        detections = read_predictions(files.json("../found.json", found), dataset.samples, dataset.classes)
        scores = score(match(detections, dataset.samples, dataset.classes))
        results.append([scores[metric] for metric in ("AP", "AP75", "APs", "APm")])
    assert 0.1 < results[0][0] < 0.9
    assert results[1] == pytest.approx(results[0], abs=1e-6) == results[2]


@pytest.mark.parametrize(
    "level",
    [
        "",
        "Official-SSDD-OPEN",
        "Official-SSDD-OPEN/BBox_SSDD",
        "Official-SSDD-OPEN/BBox_SSDD/voc_style",
        "Official-SSDD-OPEN/BBox_SSDD/voc_style/Annotations",
        "Official-SSDD-OPEN/BBox_SSDD/voc_style/JPEGImages_BBox_GT",
        "Official-SSDD-OPEN/BBox_SSDD/voc_style/ImageSets/Main",
    ],
)
def test_ssdds_archive_is_found_at_any_level_and_never_its_drawn_on_images(files, contents, level):
    home = "Official-SSDD-OPEN/BBox_SSDD/voc_style/"
    for stem in ("000001", "000002"):
        label = files.voc(stem, under=home)
        files.voc(stem, files.object((1, 1, 9, 9)), under="Official-SSDD-OPEN/RBox_SSDD/voc_style/")
        files.text(f"{home}Annotations_test/{stem}.xml", label.read_text())
        files.image(f"{home}JPEGImages_BBox_GT/{stem}.jpg")
        files.image(f"{home}JPEGImages_test/{stem}.jpg")
    files.json("Official-SSDD-OPEN/BBox_SSDD/coco_style/annotations/test.json", files.coco())
    files.lists(home, train=["000002"], test=["000001"], test_inshore=["000001"])
    dataset = open_dataset(files.root / level)
    assert [sample.path.parent for sample in dataset.samples] == [files.root / home / "JPEGImages"] * 2
    assert (contents(dataset)["000001"], dataset.subsets) == ([("ship", 10, 10, 20, 10)], {"inshore": {"000001"}})


def test_known_datasets_are_found_under_their_own_folder_names(files, monkeypatch):
    monkeypatch.setenv("SHIPBENCH_DATA", str(files.root))
    files.yolo("ship_dataset_v0/a")
    for name, stems in (("train2017", "a"), ("test2017", "bc"), ("train_test2017", "abc")):
        files.json(f"HRSID_JPG/annotations/{name}.json", files.coco(stems))
    files.json("HRSID_JPG/inshore_offshore/inshore.json", files.coco("c"))
    for part, stem in zip(("train", "val", "test"), "abc", strict=True):
        files.json(f"SARDet_100K/Annotations/{part}.json", files.coco(stem))
        files.image(f"SARDet_100K/JPEGImages/{part}/{stem}.jpg")
        files.image(f"HRSID_JPG/JPEGImages/{stem}.jpg")
    assert open_dataset("sar-ship-dataset").classes == ("ship",)
    assert [sample.path.name for sample in select(open_dataset("hrsid"), "inshore")] == ["c.jpg"]
    assert make_split(open_dataset("sardet-100k")).val[0].name == "b"
    assert open_dataset(files.root / "HRSID_JPG").name == "hrsid"


def test_sar_ship_datasets_first_release_is_read(files):
    files.voc("a").parent.rename(files.root / "Annotations_new")
    assert len(open_dataset(files.root).samples[0].boxes) == 1


@pytest.mark.parametrize(
    ("name", "fetch", "message"),
    [("ssdd", False, "shipbench fetch ssdd"), ("ssdd", True, "SHIPBENCH_OFFLINE"), ("hrsid", True, "Download it from")],
)
def test_a_missing_dataset_says_why_and_how_to_get_it(name, fetch, message):
    with pytest.raises(MissingDataset, match=message):
        open_dataset(name, fetch=fetch)


def test_what_is_no_dataset_is_refused_with_a_remedy(files):
    files.voc("a", under="two/VOC2007/")
    files.voc("b", under="two/VOC2012/")
    for data, message in (
        ("sdd", "Did you mean ssdd"),
        (files.image("plain/a.jpg").parent, "1 images and no labels"),
        (files.text("ships.zip", ""), "Unpack it first"),
        (files.root / "two", r"more than one dataset \(VOC2007, VOC2012\)"),
        (files.text("deep/" + "d/" * 40 + "a", "").parents[40], f"limit of {limits.FOLDER_DEPTH} folders"),
    ):
        with pytest.raises(InputError, match=message):
            open_dataset(data)


def test_an_oversized_label_file_is_refused(files):
    os.truncate(files.voc("a"), limits.LABEL_BYTES + 1)
    with pytest.raises(InputError, match=f"limit of {limits.LABEL_BYTES:,}"):
        open_dataset(files.root)


def test_a_link_to_a_parent_folder_is_not_followed_for_ever(files):
    files.yolo("a")
    (files.root / "again").symlink_to(files.root)
    assert len(open_dataset(files.root).samples) == 1


def test_labels_are_parsed_once_and_a_change_is_noticed_even_with_its_size_and_time_kept(files, monkeypatch):
    label, parsed, parse = files.voc("a"), [], voc.read_annotation
    monkeypatch.setattr(voc, "read_annotation", lambda path: parsed.append(path) or parse(path))
    monkeypatch.setattr(cache, "SETTLE_NS", -(10**9))
    assert [open_dataset(files.root).samples[0].boxes[0, 2] for _ in range(2)] == [20, 20]
    assert len(parsed) == 1
    before = label.stat()
    while label.stat().st_ctime_ns == before.st_ctime_ns:
        label.write_text(label.read_text().replace("<xmax>30", "<xmax>40"))
        os.utime(label, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert open_dataset(files.root).samples[0].boxes[0, 2] == 30


def test_a_file_too_young_to_trust_its_time_is_read_again(files, monkeypatch):
    path, read = files.text("a.txt", ""), []
    monkeypatch.setattr(cache, "SETTLE_NS", 3600 * 10**9)
    for _ in range(2):
        cache.per_file("test", [path], lambda path: read.append(path) or 0, int)
    assert len(read) == 2


def test_a_damaged_or_unwritable_cache_changes_nothing(files, monkeypatch, tmp_path):
    monkeypatch.setenv("SHIPBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "SETTLE_NS", -(10**9))
    for stem in "abc":
        files.voc(stem)
    expected = make_split(open_dataset(files.root)).fingerprint
    entries = list((tmp_path / "cache").rglob("*.msgpack"))
    assert len(entries) == 4
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-1])
    assert make_split(open_dataset(files.root)).fingerprint == expected
    monkeypatch.setenv("SHIPBENCH_CACHE", str(entries[0]))
    assert make_split(open_dataset(files.root)).fingerprint == expected


def test_a_dataset_is_never_written_to(files):
    def state():
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in files.root.rglob("*")}

    for stem in "abc":
        files.voc(stem, head="")
    before = state()
    dataset = open_dataset(files.root)
    make_split(dataset), select(dataset), audit(dataset)
    assert state() == before


def test_scoring_against_a_coco_file_loads_no_heavy_library(files):
    script = (
        "import sys; from shipbench.datasets import opening, predictions, splits;"
        "splits.select(opening.open_dataset(sys.argv[1]));"
        "print(sorted({'torch', 'cv2', 'PIL', 'lxml', 'yaml', 'requests'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, files.json("labels.json", files.coco())]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == "[]"
