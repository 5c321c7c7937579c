import hashlib
import shutil

import cv2
import numpy as np
import pytest

import shipbench
from shipbench.datasets.copies.finding import sharing_ground
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.simulator import simulate_chips
from shipbench.datasets.splits import export_split, make_split, select
from shipbench.sweep.data import describe


def names(samples):
    return [sample.name for sample in samples]


def parts(split):
    return [names(part) for part in (split.train, split.val, split.test)]


@pytest.fixture
def leaky(files):
    """Twenty plain training images; `copy` and `chip` leak the test image `t1`."""
    scene = files.sea(384, 256)
    plain = [f"{number:02d}" for number in range(20)]
    for stem in (*plain, "t2"):
        files.voc(stem)
    for stem, left in (("t1", 0), ("copy", 0), ("chip", 128)):
        files.voc(stem, pixels=scene[:, left : left + 256])
    files.lists(train=[*plain, "copy", "chip"], test=["t1", "t2"], test_inshore=["t2"])
    return files.root


def test_the_default_keeps_the_test_set_and_drops_its_copies(leaky):
    split = make_split(open_dataset(leaky))
    assert (names(split.test), split.dropped) == (["t1", "t2"], ("chip", "copy"))
    assert (len(split.train), len(split.val)) == (18, 2)
    assert split.groups == {"t1": 0, "t2": 1}


def test_the_given_split_is_left_as_it_is(leaky):
    split = make_split(open_dataset(leaky), "given")
    assert (len(split.train), split.val, len(split.test), split.dropped) == (22, (), 2, ())


def test_val_is_the_test_set_where_there_is_none(leaky):
    (leaky / "ImageSets/Main/test.txt").rename(leaky / "ImageSets/Main/val.txt")
    dataset = open_dataset(leaky)
    assert names(make_split(dataset).test) == names(select(dataset)) == ["t1", "t2"]


def test_a_given_validation_set_loses_its_copies_of_train_and_of_test(files):
    one, other = files.sea(), files.sea()
    for stem, pixels in (("a", one), ("a2", one), ("v", None), ("t", other), ("t2", other)):
        files.voc(stem, pixels=pixels)
    files.lists(train=["a"], val=["a2", "t2", "v"], test=["t"])
    split = make_split(open_dataset(files.root))
    assert (parts(split), split.dropped, split.set_aside) == ([["a"], ["v"], ["t"]], ("t2",), ("a2",))


def test_a_flat_folder_of_chips_is_split_by_scene(tmp_path):
    simulate_chips(tmp_path, images=40, grid=2)
    dataset = open_dataset(tmp_path)
    split = make_split(dataset)
    assert [len(part) for part in parts(split)] == [28, 8, 4]
    assert [len({name[:5] for name in part}) for part in parts(split)] == [7, 2, 1]
    assert names(select(dataset)) == names(split.test)
    assert parts(make_split(dataset, "7:2:1")) == parts(split) != parts(make_split(dataset, seed=1))


@pytest.mark.parametrize("seed", range(3))
def test_one_scene_that_holds_every_chip_is_cut_so_that_no_pixel_is_shared(tmp_path, seed):
    simulate_chips(tmp_path, images=100, grid=10)
    split = make_split(open_dataset(tmp_path), "7:2:1", seed)
    cells = [np.array([name.split("_")[1:] for name in part], int) for part in parts(split)]
    assert [len(part) for part in cells[1:]] == pytest.approx([17, 10], abs=3)
    assert len(cells[0]) >= 30
    assert sum(map(len, cells)) + len(split.dropped) + len(split.set_aside) == 100
    for ours, theirs in ((0, 1), (0, 2), (1, 2)):
        assert abs(cells[ours][:, None] - cells[theirs]).max(axis=2).min() >= 2


def film(files, clip, frames, pan=0, parts=("",)):
    """Frames whose names tell nothing of their clip. Returns those names."""
    yard = cv2.resize(files.rng.integers(30, 160, (24, 32 + pan * frames // 4), np.uint8), None, fx=4, fy=4)
    stems = [hashlib.sha256(f"{clip} {number}".encode()).hexdigest()[:8] for number in range(frames)]
    for number, stem in enumerate(stems):
        frame = yard[:, pan * number :][:, :128].copy()
        frame[40:60, 50:70] = files.rng.integers(150, 255, (20, 20))
        files.yolo(parts[number % len(parts)] + stem, pixels=frame)
    return set(stems)


def test_frames_of_one_clip_stay_together_however_long_it_is(files):
    clips = [film(files, "still", 40), film(files, "panning", 50, pan=4), film(files, "short", 18)]
    split = make_split(open_dataset(files.root), "7:2:1")
    assert sorted(map(set, parts(split)), key=len) == sorted(clips, key=len)


@pytest.mark.parametrize("folders", [("",), ("test/", "train/", "train/")])
def test_one_clip_leaves_no_split_and_the_remedy_is_named(files, folders):
    film(files, "only", 20, parts=folders)
    with pytest.raises(InputError, match=r"and 19 more. are of one scene, clip or group.*other scenes or clips.*given"):
        make_split(open_dataset(files.root))


@pytest.mark.parametrize("groups", [r"^(day\d)", "days.csv"])
def test_named_groups_serve_test_validation_and_the_bootstrap(files, tmp_path, groups):
    stems = [f"day{day}-{number}" for day in range(10) for number in range(3)]
    for stem in stems:
        files.yolo(stem)
    (tmp_path / "days.csv").write_text("image,group\n" + "".join(f"{stem}.jpg,{stem[:4]}\n" for stem in stems))
    split = shipbench.split(files.root, "6:2:2", groups=tmp_path / groups if groups.endswith("csv") else groups)
    assert [(len(part), len({name[:4] for name in part})) for part in parts(split)] == [(18, 6), (6, 2), (6, 2)]
    assert sorted(split.groups.values()) == [0, 0, 0, 1, 1, 1]


def test_a_named_group_is_kept_out_of_training_with_its_test_image(files):
    for stem in ("test/a-1", "train/a-2", "train/b-1"):
        files.yolo(stem)
    assert shipbench.split(files.root, groups="^.").dropped == ("a-2",)
    assert shipbench.split(files.root, "given", groups="^.").leaked == ("a-1",)
    assert [pair.relation() for pair in shipbench.audit(files.root, groups="^.").leaks] == ["of one group"]


def test_test_images_that_a_training_image_joins_are_one_scene(files):
    scene = files.sea(560, 200)
    for stem, left in (("test/a", 0), ("train/between", 160), ("test/b", 320)):
        files.yolo(stem, pixels=scene[:, left : left + 240])
    files.yolo("train/other")
    assert make_split(open_dataset(files.root)).groups == {"a": 0, "b": 0}


def test_the_leaks_are_those_of_the_split_that_is_used(leaky, files, tmp_path):
    dataset = open_dataset(leaky)
    export_split(make_split(dataset, "given"), tmp_path / "given.json")
    # As version 1 wrote one: it dropped the copy, and missed the overlap.
    old = files.json("../old.json", {"format": 1, "train": ["chip"], "test": ["t1", "t2"], "dropped": ["copy"]})
    facts = [describe(make_split(dataset, str(s)), None) for s in ("default", "given", tmp_path / "given.json", old)]
    assert [(data.leaked, data.seen) for data in facts] == [(0, 0), (1, 1), (1, 1), (1, 0)]


def test_a_dataset_that_loses_most_of_train_is_told_what_a_fresh_split_keeps(files):
    for number in range(10):
        sea = files.sea(96, 96)
        for stem in (f"train/{number}", f"{'test' if number else 'train'}/copy{number}"):
            files.yolo(stem, pixels=sea)
    advice = "would keep 14 training, 4 validation and 2 test images"
    assert advice in make_split(open_dataset(files.root)).advice
    assert advice in shipbench.audit(files.root).summary()[1]


def test_a_seeded_split_is_the_same_everywhere(files):
    for number in range(10):
        files.yolo(str(number))
    assert parts(make_split(open_dataset(files.root), "6:2:2", seed=3))[1:] == [["0", "5"], ["2", "4"]]


def test_the_fingerprint_ignores_place_and_order_and_follows_labels_and_pixels(leaky, files, tmp_path):
    def fingerprints(folder):
        split = make_split(open_dataset(folder))
        return split.fingerprint, split.run_fingerprint

    original, moved = fingerprints(leaky), shutil.copytree(leaky, tmp_path / "elsewhere")
    listed = moved / "ImageSets/Main/train.txt"
    listed.write_text("\r\n".join(reversed(listed.read_text().split())))
    assert fingerprints(moved) == original
    for stem, alters_training in (("t2", False), ("00", True)):
        label = moved / f"Annotations/{stem}.xml"
        label.write_text(label.read_text().replace("<xmax>30", "<xmax>31"))
        assert [a != b for a, b in zip(fingerprints(moved), original, strict=True)] == [True, alters_training]
    files.image("JPEGImages/t2.jpg")
    assert not set(fingerprints(leaky)) & set(original)


def test_an_exported_split_comes_back_the_same(leaky, files, tmp_path):
    split, path = make_split(open_dataset(leaky), "3:1:1", seed=5), tmp_path / "split.json"
    export_split(split, path)
    again = make_split(open_dataset(leaky), str(path))
    assert (parts(again), again.fingerprint, again.policy) == (parts(split), split.fingerprint, "file")
    files.voc("t2", files.object((1, 1, 5, 5)))
    with pytest.warns(InputWarning, match="fingerprint differs"):
        make_split(open_dataset(leaky), str(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"train": ["00"], "test": ["ghost"]}, "no image 'ghost'"),
        ({"train": ["00"], "test": ["00"]}, "'00' is in two parts"),
        ({"train": ["00"], "valid": ["01"], "test": ["t1"]}, "unknown field valid"),
        ({"train": [], "test": ["t1"]}, "leaves 0 images to train on"),
    ],
)
def test_a_wrong_split_file_is_refused(leaky, files, content, message):
    with pytest.raises(InputError, match=message):
        make_split(open_dataset(leaky), str(files.json("../split.json", content)))


@pytest.mark.parametrize("policy", ["random", "7:2:0", "0:1", "7:2:1:1", ""])
def test_a_wrong_policy_is_refused(leaky, policy):
    with pytest.raises(InputError, match="7:2:1"):
        make_split(open_dataset(leaky), policy)


def test_parts_and_subsets_are_selected_by_name(leaky):
    dataset = open_dataset(leaky)
    assert names(select(dataset, "inshore")) == names(select(dataset, "test_inshore")) == ["t2"]
    assert names(select(dataset, "val")) == names(make_split(dataset).val)
    assert [len(select(dataset, part)) for part in ("train", "all")] == [22, 24]
    with pytest.raises(InputError, match="Choose from train, val, test, all, inshore"):
        select(dataset, "offshore")


def test_the_python_call_names_its_split_as_the_command_does(leaky):
    assert parts(shipbench.split(leaky, split="7:2:1")) == parts(make_split(open_dataset(leaky), "7:2:1"))


def test_an_export_replaces_no_file(leaky, tmp_path):
    out, notes = tmp_path / "split.json", tmp_path / "notes.json"
    notes.write_text("mine")
    for _ in range(2):
        shipbench.split(leaky, out=out)
    first = out.read_bytes()
    for path in (out, notes, tmp_path):
        with pytest.raises(InputError, match="would be replaced"):
            shipbench.split(leaky, "given", out=path)
    assert (out.read_bytes(), notes.read_text()) == (first, "mine")


@pytest.mark.parametrize("policy", ["default", "given"])
def test_test_images_alone_serve_a_caller_that_trains_nothing(files, policy):
    files.yolo("test/a")
    assert parts(make_split(open_dataset(files.root), policy, trains=False)) == [[], [], ["a"]]
    with pytest.raises(InputError, match="0 images to train on"):
        make_split(open_dataset(files.root), policy)


def test_a_split_knows_each_images_digest(leaky):
    digest = hashlib.sha256((leaky / "JPEGImages/t2.jpg").read_bytes()).hexdigest()
    assert make_split(open_dataset(leaky)).digests["t2"] == digest


def test_parts_are_selected_from_a_split_file(leaky, files):
    dataset, path = open_dataset(leaky), str(files.json("../s.json", {"train": ["t1"], "test": ["03", "t2"]}))
    assert names(select(dataset, path)) == ["03", "t2"]
    assert [names(select(dataset, part, path)) for part in ("train", "inshore")] == [["t1"], ["t2"]]
    assert names(select(dataset, "1:1")) == names(make_split(dataset, "1:1").test)


def test_shared_ground_is_found_between_two_datasets_with_the_same_names(files):
    scene = files.sea(384, 256)
    for stem, pixels in (("a/1", scene[:, :256]), ("a/2", None), ("b/1", None), ("b/2", scene[:, 128:])):
        files.yolo(stem, pixels=pixels)
    one, other = (open_dataset(files.root / name).samples for name in "ab")
    assert (names(sharing_ground(one, other)), names(sharing_ground(other, one))) == (["1"], ["2"])
