"""Nothing in a dataset is dropped or mis-scored in silence."""

import pytest

from shipbench.datasets.audit import audit
from shipbench.datasets.cautions import problem_cautions
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import make_split, select
from shipbench.sweep.data import describe


def sizes(dataset):
    return {part: len(held) for part, held in dataset.splits.items()}


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("cargo tanker training_ship", {"all": 3}),
        ("cargo test_vessel training_ship", {"all": 3}),
        ("cargo train", {"all": 2}),
        ("train/cargo train/training_ship test/cargo test/training_ship", {"train": 2, "test": 2}),
        ("ssdd_train ssdd_test", {"train": 1, "test": 1}),
        ("images/train2017 images/val2017", {"train": 1, "val": 1}),
        ("harbour open_sea test", {"train": 2, "test": 1}),
    ],
)
def test_a_class_folder_is_not_taken_for_a_split(files, folders, expected):
    for number, folder in enumerate(folders.split()):
        files.yolo(f"{folder}/{number}")
    assert sizes(open_dataset(files.root)) == expected


def test_labelled_images_outside_every_split_are_counted(files):
    for folder in ("train", "test", "spare", "more"):
        files.yolo(f"{folder}/{folder}_1")
    (caution,) = problem_cautions(open_dataset(files.root))
    assert "(2 in the dataset) are left out" in caution


def write_parts(files, lacking):
    for part in ("train", "val", "test"):
        for number in range(20):
            label = files.yolo(f"{part}/images/{part}{number}")
            if number < lacking.get(part, 0):
                label.unlink()
    return open_dataset(files.root)


def test_a_test_set_that_lost_half_its_label_files_is_audited_but_not_scored(files):
    dataset = write_parts(files, {"test": 10})
    assert "10 of 20 test images have no label file" in audit(dataset).text()
    for use in (make_split, select):
        with pytest.raises(InputError, match="10 of 20 test images have no label file, against 0 of 20"):
            use(dataset)


def test_backgrounds_in_like_shares_are_scored_and_stated(files):
    dataset = write_parts(files, {"train": 8, "test": 10})
    with pytest.warns(InputWarning, match="count as backgrounds"):
        assert len(select(dataset)) == 20
    assert "10 of 20 test images and 8 of 20 train images" in problem_cautions(dataset)[0]


def test_a_test_set_with_no_label_file_gives_way_to_val(files):
    dataset = write_parts(files, {"test": 20})
    with pytest.warns(InputWarning, match="none of the 20 test images has a label file.*val is the test set"):
        assert select(dataset) == dataset.splits["val"]


def test_a_class_that_training_never_sees_is_stated_with_its_cost(files):
    files.voc("a"), files.voc("b", files.object() + files.object(name="buoy")), files.lists(train="a", test="b")
    with pytest.warns(InputWarning, match="an object of 'buoy', but the test set has 1.* at most 50.0%") as caught:
        split = make_split(open_dataset(files.root), "given")
    assert describe(split, None).cautions == (str(caught[0].message),)


def test_an_empty_val_folder_is_left_out_with_a_note(files):
    files.yolo("images/train/a"), (files.root / "images/val").mkdir()
    files.text("data.yaml", "train: images/train\nval: images/val\nnames: [ship]")
    dataset = open_dataset(files.root)
    assert sizes(dataset) == {"train": 1}
    assert "images/val holds no image" in problem_cautions(dataset)[0]


def test_a_sixth_column_is_a_confidence_or_a_track_id_and_never_an_angle(files, contents):
    files.yolo("a", "0 .5 .5 .2 .4 .87"), files.yolo("b", "0 .5 .5 .2 .4 3")
    dataset = open_dataset(files.root)
    assert contents(dataset) == dict.fromkeys("ab", [("0", 40, 15, 20, 20)])  # noqa: RUF024
    assert problem_cautions(dataset)[0].startswith("Sixth column, in a.txt")
    files.yolo("b", "0 .5 .5 .2 .4 -0.7")
    with pytest.raises(InputError, match=r"b.txt:1: .*probably an angle"):
        open_dataset(files.root)


def test_labels_in_a_second_format_are_not_passed_over(files):
    files.voc("a"), files.yolo("JPEGImages/b")
    assert any("b.txt: is not read" in caution for caution in problem_cautions(open_dataset(files.root)))


@pytest.mark.parametrize(("width", "serious"), [(300, True), (50, True), (101, False), (0, False)])
def test_labels_that_were_drawn_at_another_size_change_a_score(files, width, serious):
    files.voc("a", head=f"<size><width>{width}</width><height>50</height></size>")
    assert [(one.kind, one.serious) for one in open_dataset(files.root).problems] == [("wrong size", serious)]


def test_a_contests_test_file_without_boxes_is_left_out(files):
    for part, stems in {"train": "ab", "val": "c", "test": "d"}.items():
        files.json(f"{part}.json", files.coco(stems) | ({"annotations": []} if part == "test" else {}))
    dataset = open_dataset(files.root)
    assert list(dataset.splits) == ["train", "val"]
    assert [(one.kind, one.serious) for one in dataset.problems] == [("unlabelled split", True)]


def test_labelmes_own_names_in_a_class_list_are_no_classes(files):
    files.voc("a")
    files.text("labels.txt", "__ignore__\n_background_\nship\n")
    assert open_dataset(files.root).classes == ("ship",)
