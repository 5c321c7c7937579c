import numpy as np
import pytest

from shipbench.datasets.coco import read_truth, write_truth
from shipbench.datasets.copies.finding import scene_numbers
from shipbench.datasets.dataset import OBJECT_FIELDS, Sample
from shipbench.datasets.errors import InputError
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import make_split, select

CLEAN = {"a": [("ship", 10, 10, 20, 10)], "b": [("ship", 10, 10, 20, 10)]}


def test_ids_from_zero_and_an_unused_parent_change_nothing(files, contents):
    content = files.coco(first_id=0)
    content["categories"] = [
        {"id": 0, "name": "vessels", "supercategory": "none"},
        {"id": 1, "name": "ship", "supercategory": "vessels"},
    ]
    dataset = open_dataset(files.json("labels.json", content))
    assert (dataset.classes, contents(dataset)) == (("ship",), CLEAN)
    assert (dataset.samples[0].areas.tolist(), dataset.samples[0].crowd.tolist()) == ([200], [False])


def test_string_ids_change_nothing(files, contents):
    content = files.coco()
    content["images"][0]["id"] = content["annotations"][0]["image_id"] = "first"
    content["images"][1]["id"] = "2"
    assert contents(open_dataset(files.json("labels.json", content))) == CLEAN


def test_categories_are_joined_by_name_across_splits(files, contents):
    files.json("annotations/instances_train2017.json", files.coco("a", [(1, "ship"), (2, "buoy")]))
    files.json("annotations/instances_val2017.json", files.coco("b", [(2, "ship"), (1, "buoy")]))
    files.json("annotations/person_keypoints_val2017.json", files.coco("z"))
    files.image("train2017/a.jpg")
    files.image("val2017/b.jpg")
    dataset = open_dataset(files.root)
    assert (dataset.classes, contents(dataset)) == (("ship", "buoy"), CLEAN)
    assert [sample.path.parent.name for sample in dataset.samples] == ["train2017", "val2017"]


def test_each_split_finds_its_own_image_of_a_shared_name(files):
    for part in ("train", "valid"):
        files.json(f"{part}/_annotations.coco.json", files.coco("a"))
        files.image(f"{part}/a.jpg")
    assert [held[0].path.parent.name for held in open_dataset(files.root).splits.values()] == ["train", "valid"]


def test_labels_without_images_can_be_scored_but_not_trained_on(files):
    dataset = open_dataset(files.json("labels.json", files.coco()))
    assert scene_numbers(dataset) == {"a": 0, "b": 1}
    with pytest.raises(InputError, match="found no image for a"):
        make_split(dataset)


def test_a_lone_file_finds_its_images_and_is_scored_whole(files):
    files.image("images/a.jpg")
    files.image("images/b.jpg")
    dataset = open_dataset(files.json("annotations/test.json", files.coco()))
    assert [sample.path.name for sample in select(dataset)] == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c["annotations"][1].update(image_id=9), r"annotations\[1\] has the image id 9"),
        (lambda c: c["annotations"][0].update(category_id=9), r"annotations\[0\] has the category id 9"),
        (lambda c: c["annotations"][1].update(bbox=[1, 2]), r"annotations\[1\].bbox"),
        (lambda c: c["images"][1].update(id=1), "two images have the id 1"),
        (lambda c: c.pop("categories"), "categories"),
        (lambda c: c.update(Annotations=c.pop("annotations")), "annotations"),
    ],
)
def test_a_broken_file_is_refused_with_the_place(files, change, message):
    content = files.coco()
    change(content)
    with pytest.raises(InputError, match=message):
        open_dataset(files.json("labels.json", content))


def test_a_nan_box_is_reported(files):
    content = files.coco()
    content["annotations"][1]["bbox"][0] = float("nan")
    (problem,) = open_dataset(files.json("labels.json", content)).problems
    assert (problem.file, problem.detail[:14], problem.serious) == ("labels.json", "annotations[1]", True)


def test_deep_nesting_is_refused(files):
    with pytest.raises(InputError, match="nested past"):
        open_dataset(files.text("labels.json", '{"info": ' + "[" * 100_000))


@pytest.mark.parametrize("names", [["000010", "000002"], ["b", "a.jpg"], ["1", "01"], ["val/1.png", "test/1.png"]])
def test_truth_round_trips_exactly(tmp_path, names):
    rng = np.random.default_rng(0)
    flags = np.array([True, False, False])
    samples = [
        Sample(name, None, 64, 48, rng.random((3, 4)), np.array([2, 0, 2]), rng.random(3), flags, flags[::-1])
        for name in names
    ]
    write_truth(samples, ("=1+1", "unused", "船"), tmp_path / "truth.json")
    read, classes = read_truth(tmp_path / "truth.json")
    assert classes == ("=1+1", "unused", "船")
    assert [(sample.name, sample.width, sample.height) for sample in read] == [(name, 64, 48) for name in names]
    for ours, theirs in zip(samples, read, strict=True):
        for field in OBJECT_FIELDS:
            np.testing.assert_array_equal(getattr(ours, field), getattr(theirs, field))


def test_a_damaged_split_file_is_not_passed_over(files):
    files.json("train.json", files.coco())
    files.text("test.json", "")
    with pytest.raises(InputError, match=r"test.json: Expecting value"):
        open_dataset(files.root)


def test_frames_that_share_a_name_are_told_apart_by_their_folders(files):
    for clip in ("one", "two"):
        files.image(f"images/{clip}/frames/1.png")
    dataset = open_dataset(files.json("labels.json", files.coco(["two/frames/1", "D:\\one\\frames\\1"])))
    assert {sample.image_id: sample.path.parts[-3] for sample in dataset.samples} == {1: "two", 2: "one"}
    with pytest.raises(InputError, match=r"1.jpg could be .*one.* or .*two"):
        open_dataset(files.json("labels.json", files.coco(["1"])))
