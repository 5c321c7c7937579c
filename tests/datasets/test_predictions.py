import numpy as np
import pytest
from pycocotools.coco import COCO

from shipbench.datasets.coco import read_truth, write_truth
from shipbench.datasets.dataset import Detections
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.predictions import read_predictions, write_predictions
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import score


def hit(image, category=1, **changes):
    return {"image_id": image, "category_id": category, "bbox": [40, 15, 20, 20], "score": 0.5, **changes}


def read(files, dataset, content):
    return read_predictions(files.json("../predictions.json", content), dataset.samples, dataset.classes)


@pytest.fixture
def ships(files):
    files.voc("000001")
    files.voc("000009")
    return open_dataset(files.root)


@pytest.fixture
def three_classes(files):
    files.voc("a", "".join(files.object(name=name) for name in ("boat", "buoy", "ship")))
    return open_dataset(files.root)


@pytest.mark.parametrize("image", [9, 9.0, "9", "000009", "000009.jpg", "C:\\test\\000009.png"])
@pytest.mark.parametrize("category", [0, 1, "1", "Ship"])
def test_an_image_is_found_by_number_stem_or_file_and_one_class_by_0_or_1(files, ships, image, category):
    found = read(files, ships, [hit(image, category)])
    assert (found.images.tolist(), found.labels.tolist(), found.boxes.tolist()) == ([1], [0], [[40, 15, 20, 20]])


def test_coco_labels_lend_their_own_ids_even_where_stems_are_numbers(files):
    dataset = open_dataset(files.json("labels.json", files.coco(["2", "1"], [(18, "dog"), (3, "car")])))
    found = read(files, dataset, [hit(1, 18), hit(2, 3)])
    assert [dataset.samples[image].name for image in found.images] == ["2", "1"]
    assert [dataset.classes[label] for label in found.labels] == ["dog", "car"]


def test_a_whole_coco_file_is_joined_by_name(files):
    dataset = open_dataset(files.json("labels.json", files.coco("ab", [(1, "ship"), (2, "buoy")])))
    own = files.coco("ba", [(1, "buoy"), (2, "ship")]) | {"annotations": [hit(1, 2), hit(2, 1)]}
    found = read(files, dataset, own)
    assert (found.images.tolist(), found.labels.tolist()) == ([1, 0], [0, 1])


def test_a_folder_of_yolo_rows_is_joined_by_stem(files, ships):
    folder = files.text("../found/labels/000009.txt", "0 .5 .5 .2 .4 .75\n").parents[1]
    found = read_predictions(folder, ships.samples, ships.classes)
    assert (found.images.tolist(), found.boxes.tolist(), found.scores.tolist()) == ([1], [[40, 15, 20, 20]], [0.75])
    files.text("../found/labels/000001.txt", "\n0 .5 .5 .2 .4\n")
    with pytest.raises(InputError, match=r"000001.txt:2: no score"):
        read_predictions(folder, ships.samples, ships.classes)


@pytest.mark.parametrize(("ids", "labels"), [([0, 1], [0, 1]), ([1, 3], [0, 2])])
def test_class_ids_count_from_where_the_file_shows(files, three_classes, ids, labels):
    assert read(files, three_classes, [hit("a", number) for number in ids]).labels.tolist() == labels


def test_class_ids_that_could_count_from_0_or_1_are_refused(files, three_classes):
    with pytest.raises(InputError, match=r"'boat' if the ids count from 1, and 'buoy' if"):
        read(files, three_classes, [hit("a", 1), hit("a", 2)])


def test_no_detections_score_zero_with_a_warning(files, ships):
    with pytest.warns(InputWarning, match="no detections"):
        found = read(files, ships, [])
    assert score(match(found, ships.samples, ships.classes))["AP"] == 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"image_id": 77}, "the image 77"),
        ({"category_id": 5}, "the class 5"),
        ({"category_id": 0}, "the class [01]"),
        ({"score": float("nan")}, "NaN"),
        ({"score": None}, "no score"),
        ({"bbox": [1, float("inf"), 2, 3]}, "no bbox, or one that is NaN"),
    ],
)
def test_a_fault_is_refused_with_the_first_case_and_the_count(files, ships, fault, message):
    with pytest.raises(InputError, match=rf"detection [13]: .*{message}.*\(2 of 4 detections\)"):
        read(files, ships, [hit(1), hit(1), hit(9, **fault), hit(9, **fault)])


def test_the_rest_of_the_dataset_can_be_ignored_but_not_be_all_there_is(files, ships):
    path = files.json("../both.json", [hit(1), hit(9)])
    with pytest.warns(InputWarning, match="1 of 2 detections"):
        assert read_predictions(path, ships.samples[1:], ships.classes, ships.samples).images.tolist() == [0]
    with pytest.raises(InputError, match="another part of the dataset"):
        read_predictions(files.json("../one.json", [hit(1)]), ships.samples[1:], ships.classes, ships.samples)


def test_the_order_of_tied_detections_changes_nothing(files, ships):
    rows = [hit(1, bbox=[10, 10, 20, 10]), hit(1), hit(9), hit(9, bbox=[11, 10, 20, 10])]
    forwards, backwards = (read(files, ships, order) for order in (rows, rows[::-1]))
    ap = [score(match(found, ships.samples, ships.classes))["AP"] for found in (forwards, backwards)]
    assert 0 < ap[0] == ap[1] < 1


@pytest.mark.parametrize("source", ["numbered VOC", "named VOC", "COCO", "COCO whose splits reuse ids"])
def test_written_predictions_read_back_exactly_and_load_in_pycocotools(files, tmp_path, source):
    kinds = [(7, "boat"), (9, "buoy"), (12, "ship")]
    if "VOC" in source:
        for stem in ("02", "10") if "numbered" in source else ("1", "b"):
            files.voc(stem, "".join(files.object(name=name) for _, name in kinds))
    else:
        files.json("train.json", files.coco("21" if source == "COCO" else "2", kinds))
        if source != "COCO":
            files.json("test.json", files.coco("1", [(1, "ship"), (2, "boat")]))
    dataset, rng = open_dataset(files.root), np.random.default_rng(0)
    written = Detections(np.array([1, 0, 1]), rng.random((3, 4)), rng.random(3), np.array([1, 0, 1]))
    truth, path = tmp_path / "truth.json", tmp_path / "predictions.json"
    write_truth(dataset.samples, dataset.classes, truth)
    write_predictions(written, dataset.samples, dataset.classes, path)
    for samples, classes in ((dataset.samples, dataset.classes), read_truth(truth)):
        for field, values in vars(read_predictions(path, samples, classes)).items():
            np.testing.assert_array_equal(values, getattr(written, field))
    theirs = COCO(str(truth)).loadRes(str(path))
    first = theirs.anns[1]
    assert theirs.imgs[first["image_id"]]["file_name"].removesuffix(".jpg") == dataset.samples[1].name
    assert theirs.cats[first["category_id"]]["name"] == "buoy"


def test_a_text_file_is_read_even_if_its_image_is_named_like_a_list_or_a_note(files):
    stems = ["license_plate", "test_0001", "val_12"]
    for stem in stems:
        files.voc(stem)
        folder = files.text(f"../found/{stem}.txt", "0 .5 .5 .2 .4 .9").parent
    dataset = open_dataset(files.root)
    assert read_predictions(folder, dataset.samples, dataset.classes).images.tolist() == [0, 1, 2]


def test_a_path_tells_a_test_image_from_others_with_its_stem(files):
    images = ["train/images/1", "test/images/a/1", "test/images/b/1", "test/images/scene.tif"]
    for image in images:
        files.yolo(image)
    dataset = open_dataset(files.root)
    test, rows = dataset.splits["test"], [hit(None, 0, file_name=f"my-ships/{image}.jpg") for image in images]
    with pytest.warns(InputWarning, match="1 of 4 detections are on other images"):
        found = read_predictions(files.json("../boxes.json", rows), test, dataset.classes, dataset.samples)
    assert [test[index].path for index in found.images] == [files.root / f"{image}.jpg" for image in images[1:]]
