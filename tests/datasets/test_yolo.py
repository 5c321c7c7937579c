import pytest

from shipbench.datasets.audit import audit
from shipbench.datasets.errors import InputError
from shipbench.datasets.opening import open_dataset


@pytest.mark.parametrize(
    "row",
    [
        "1 0.5 0.5 0.2 0.4",
        "1.0e+00 .5 .5 .2 .4",
        "1\t.5\t.5\t.2\t.4\t",
        "1,.5,.5,.2,.4",
        "1, 0.5, 0.5, 0.2, 0.4",
        "1 0,5 0,5 0,2 0,4",
        "1;0,5;0,5;0,2;0,4",
        "\ufeff  1  .5 .5 .2 .4\r\n\r\n",
        "1 .4 .3 .6 .3 .5 .7",
    ],
)
def test_every_spelling_of_a_row_gives_one_box(files, contents, row):
    files.yolo("a", row)
    files.text("classes.txt", "boat\r\nship\r\n")
    assert contents(open_dataset(files.root)) == {"a": [("ship", 40, 15, 20, 20)]}


def test_a_polygon_may_stand_among_boxes(files, contents):
    files.yolo("a", "0 .5 .5 .2 .4\n0 .1 .1 .9 .1 .5 .9")
    assert contents(open_dataset(files.root))["a"] == [("0", 40, 15, 20, 20), ("0", 10, 5, 80, 40)]


def test_a_box_a_little_over_the_edge_is_clipped_and_counted(files, contents):
    files.yolo("a", "0 .95 .5 .2 .4")
    dataset = open_dataset(files.root)
    assert contents(dataset) == {"a": [("0", 85, 15, 15, 20)]}
    assert [(problem.kind, problem.file) for problem in dataset.problems] == [("clipped box", "a.txt")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0 50 25 20 20", "looks like pixels"),
        ("2 .5 .5 .2 .4", "class 2, but classes.txt names only 2"),
        ("-1 .5 .5 .2 .4", "not a whole number"),
        ("0 .5 .5 .2", "3 numbers follow"),
        ("ship .5 .5 .2 .4", "not a row of numbers"),
    ],
)
def test_a_bad_row_is_refused_with_file_and_line(files, row, message):
    files.yolo("a", f"0 .5 .5 .2 .4\n\n{row}")
    files.text("classes.txt", "boat\nship")
    with pytest.raises(InputError, match=f"a.txt:3: .*{message}"):
        open_dataset(files.root)


@pytest.mark.parametrize("row", ["0 nan .5 .2 .4", "0 .5 .5 -.2 .4", "0 .5 .5 0 .4"])
def test_an_unusable_box_is_reported(files, row):
    files.yolo("a", row)
    assert [(problem.file, problem.serious) for problem in open_dataset(files.root).problems] == [("a.txt", True)]


def test_images_without_labels_are_backgrounds(files):
    files.yolo("images/a")
    files.yolo("images/b", "")
    files.image("images/c.png")
    files.text("labels/classes.txt", "ship")
    dataset = open_dataset(files.root)
    assert dataset.classes == ("ship",)
    assert (audit(dataset).splits["all"].images, audit(dataset).splits["all"].backgrounds) == (3, 2)


@pytest.mark.parametrize("names", ["[no, '007']", "{1: 007, 0: no}", "\n- no\n- 007"])
@pytest.mark.parametrize(
    "keys",
    [
        "train: ../train/images\nval: ../valid/images",
        "train: fire-8/train/images\nval: fire-8/valid/images",
        "path: ../datasets/gone\ntrain: [train/images]\nval: valid\ntest:",
        "train: C:\\Users\\me\\fire\\train\\images\nval: /content/fire/valid/images",
        "train: train.txt\nval: valid/images",
    ],
)
def test_a_data_yaml_finds_its_folders_beside_it(files, contents, keys, names):
    files.yolo("train/images/a")
    files.yolo("valid/images/b", "1 .5 .5 .2 .4")
    files.image("../train/images/of_another_dataset.jpg")
    files.text("train.txt", "./train/images/a.jpg\n")
    path = files.text("data.yaml", f"{keys}\nnames: {names}")
    for dataset in (open_dataset(path), open_dataset(files.root)):
        assert [held[0].name for held in dataset.splits.values()] == ["a", "b"]
        assert contents(dataset) == {"a": [("no", 40, 15, 20, 20)], "b": [("007", 40, 15, 20, 20)]}


def test_a_missing_split_never_resolves_to_the_folder_of_all_splits(files):
    files.yolo("images/train/a")
    files.text("data.yaml", "train: images/train\nval: val/images\nnames: [ship]")
    with pytest.raises(InputError, match="val: found no 'val/images'"):
        open_dataset(files.root)


def test_names_do_not_hold_the_place_of_a_dataset_outside_its_yaml(files):
    files.yolo("images/train/1")
    files.yolo("images/val/1")
    path = files.text("../config/ships.yaml", f"path: {files.root}\ntrain: images/train\nval: images/val\nnames: [a]")
    assert open_dataset(path).samples[0].name == "../data/images/train/1.jpg"


def test_nothing_in_a_data_yaml_is_executed(files, tmp_path):
    files.yolo("train/images/a")
    mark = tmp_path / "ran"
    script = f"download: |\n  open({str(mark)!r}, 'w')\nother: !!python/object/apply:os.mkdir [{str(mark)!r}]"
    files.text("data.yaml", f"train: train/images\nnames: [ship]\n{script}")
    assert open_dataset(files.root).classes == ("ship",)
    assert not mark.exists()


def test_a_label_file_without_its_image_is_reported(files):
    files.yolo("train/images/a")
    files.text("train/labels/lost.txt", "0 .5 .5 .2 .4")
    assert [problem.file for problem in open_dataset(files.root).problems] == ["train/labels/lost.txt"]
    files.text("data.yaml", "train: train/images\nnames: [ship]")
    assert [problem.file for problem in open_dataset(files.root).problems] == ["train/labels/lost.txt"]
