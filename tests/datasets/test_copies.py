from itertools import combinations

import cv2
import numpy as np
import pytest

from shipbench.datasets.audit import audit, draw_leaks
from shipbench.datasets.copies.finding import copy_groups
from shipbench.datasets.copies.neighbours import near_pairs
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import read_image
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.simulator import simulate_chips


def pairs(folder):
    return {(pair.first, pair.second): pair for pair in audit(open_dataset(folder)).pairs}


@pytest.mark.parametrize(
    ("change", "kind", "overlap"),
    [
        (lambda scene: scene[:256, :256], "identical", 1),
        (lambda scene: scene[:256, :256] * 2 + 10, "copy", 1),
        (lambda scene: cv2.resize(scene[:256, :256], (150, 150), interpolation=cv2.INTER_AREA), "copy", 1),
        (lambda scene: cv2.resize(scene[:256, :256], (640, 416)), "copy", 1),
        (lambda scene: scene[6:262, 5:261], "shifted", 250 * 251 / 256**2),
        (lambda scene: scene[:256, 128:384], "overlapping", 0.5),
        (lambda scene: scene[125:381, 3:259], "overlapping", 131 * 253 / 256**2),
    ],
)
def test_a_copy_is_found_with_its_kind_and_overlap(files, change, kind, overlap):
    scene = files.sea(400, 400)
    files.yolo("train/images/original", pixels=scene[:256, :256])
    files.yolo("train/images/other", pixels=files.sea())
    files.yolo("test/images/changed", pixels=change(scene))
    report = audit(open_dataset(files.root))
    assert report.as_json()["leaks"] == [["changed", "original"]]
    assert (report.leaks[0].kind, report.leaks[0].overlap) == (kind, pytest.approx(overlap, abs=0.005))
    assert "1 of 1 test images" in report.summary()[1]


@pytest.mark.parametrize("level", [1.8, 4, 60])
@pytest.mark.parametrize("shared", ["nothing", "a ship", "a banner", "black bars", "a gradient"])
def test_two_stretches_of_sea_are_never_a_copy(files, level, shared):
    banner = files.sea(level=120)
    for number in range(8):
        sea = files.sea(level=level)
        if shared == "a ship":
            sea[110:140, 120:130] = 255
        elif shared == "a banner":
            sea[:70] = banner[:70]
        elif shared == "black bars":
            sea[:60] = sea[-60:] = 0
        elif shared == "a gradient":
            sea += np.linspace(0, 80, 256).astype(np.uint8)
        files.image(f"{number}.{'jpg' if level > 2 else 'png'}", sea)  # JPEG would erase the faintest sea
    files.text("0.txt", "")
    assert not pairs(files.root)


def test_stripes_are_not_a_shift_of_one_another(files):
    stripes = files.sea(400, 1).repeat(256, axis=0)
    for number in range(3):
        files.yolo(str(number), pixels=stripes[:, 40 * number : 40 * number + 256])
    assert not pairs(files.root)


def test_a_fixed_cameras_frames_are_copies_only_where_nothing_changed(files):
    harbour = files.sea(level=80)
    for number in range(20):
        frame = harbour.copy()
        frame[100:130, 12 * number : 12 * number + 10] = 255
        files.yolo(f"{'test' if number % 5 == 4 else 'train'}/{number}", pixels=frame)
    files.image("train/again.png", frame)
    assert set(pairs(files.root)) == {("19", "again")}


def test_exactly_the_neighbours_among_chips_are_found(tmp_path):
    simulate_chips(tmp_path, images=48, grid=4)
    cells = {path.stem: np.array(path.stem.split("_"), int) for path in sorted(tmp_path.glob("*.jpg"))}
    neighbours = {(a, b) for a, b in combinations(cells, 2) if abs(cells[a] - cells[b]) @ (9, 1, 1) == 1}
    assert set(pairs(tmp_path)) == neighbours
    assert sorted(copy_groups(open_dataset(tmp_path).samples).values()) == [0] * 16 + [1] * 16 + [2] * 16


def test_many_identical_tiles_list_few_pairs_and_name_every_image(files):
    for number in range(150):
        files.yolo(f"{number:03d}", pixels=np.zeros((8, 8), np.uint8))
    report = audit(open_dataset(files.root))
    assert (len(report.pairs), [len(group) for group in report.groups]) == (149, [150])


def test_near_codes_are_found_as_brute_force_finds_them():
    rng = np.random.default_rng(0)
    bits = rng.random((300, 128)) < 0.5
    bits = np.concatenate([bits, bits ^ (rng.random(bits.shape) < 0.05)])
    expected = np.argwhere(np.triu((bits[:, None] != bits).sum(axis=2) <= 28, 1))
    np.testing.assert_array_equal(near_pairs(np.packbits(bits, axis=1).view(np.uint64), 28, 12, 2), expected)


def test_each_leak_gets_a_picture_outside_the_dataset(files, tmp_path):
    sea = files.sea()
    for stem in ("train/a", "train/b", "test/船 <1>"):
        files.yolo(stem, pixels=sea)
    dataset = open_dataset(files.root)
    pictures = draw_leaks(audit(dataset), dataset, tmp_path / "leaks")
    assert [path.name for path in pictures] == ["0001-船__1_--a.jpg", "0002-船__1_--b.jpg"]
    assert np.median(read_image(pictures[0])) == pytest.approx(np.median(sea), abs=5)
    with pytest.raises(InputError, match="inside the dataset"):
        draw_leaks(audit(dataset), dataset, files.root / "leaks")
