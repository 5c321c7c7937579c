import sys
from itertools import combinations
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from shipbench.datasets.audit import audit, draw_leaks
from shipbench.datasets.copies import workers
from shipbench.datasets.copies.finding import scene_numbers
from shipbench.datasets.copies.neighbours import Effort, near_pairs
from shipbench.datasets.copies.search import search
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import read_image
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.simulator import simulate_chips


def pairs(folder):
    return {(pair.first, pair.second): pair for pair in audit(open_dataset(folder)).pairs}


def zoom(image, factor):
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def with_ships(sea, places):
    for x, y, length in places:
        cv2.line(sea, (x, y), (x + length, y + length // 2), 255, 5)
    return cv2.GaussianBlur(sea, (3, 3), 0.5)


@pytest.mark.parametrize(
    ("change", "relation"),
    [
        (lambda scene: scene[:256, :256], "identical"),
        (lambda scene: scene[:256, :256] * 2 + 10, "copy"),
        (lambda scene: cv2.resize(scene[:256, :256], (150, 150), interpolation=cv2.INTER_AREA), "copy"),
        (lambda scene: cv2.resize(scene[:256, :256], (640, 300)), "copy"),
        (lambda scene: scene[:256, 255::-1], "copy, mirrored"),
        (lambda scene: np.rot90(scene[:256, :256]), "copy, turned by 90 degrees"),
        (lambda scene: np.rot90(scene[:256, 255::-1]), "copy, mirrored, turned by 270 degrees"),
        (lambda scene: scene[6:262, 5:261], "shifted, 96% in common"),
        (lambda scene: scene[:256, 128:384], "overlapping, 50% in common"),
        (lambda scene: scene[:256, 205:461], "overlapping, 20% in common"),
        (lambda scene: scene[128:384, 383:127:-1], "overlapping, mirrored, 25% in common"),
        (lambda scene: zoom(scene[90:180, 60:150], 3), "zoomed 0.33 times, 100% in common"),
        (lambda scene: zoom(scene, 1 / 3), "zoomed 3.00 times, 100% in common"),
    ],
)
def test_shared_ground_is_found_with_its_geometry(files, change, relation):
    scene = files.sea(480, 480, level=60)
    files.yolo("train/images/original", pixels=scene[:256, :256])
    files.yolo("train/images/other", pixels=files.sea())
    files.yolo("test/images/changed", pixels=change(scene))
    report = audit(open_dataset(files.root))
    assert report.as_json()["leaks"] == [["changed", "original"]]
    assert report.leaks[0].relation() == relation
    assert report.text().startswith("Leak: 1 of 1 test images")


def test_an_overlap_too_thin_for_spots_is_placed_by_a_third_image(files):
    scene = files.sea(500, 200)
    for stem, left in (("a", 0), ("b", 120), ("c", 238)):
        files.yolo(stem, pixels=scene[:, left : left + 250])
    assert pairs(files.root)["a", "c"].overlap == pytest.approx(12 / 250, abs=0.002)


def test_a_collage_does_not_join_its_sources(files):
    one, other = files.sea(), files.sea()
    for stem, pixels in (("a", one), ("b", other[:90]), ("collage", np.vstack([other[:70], one[70:]]))):
        files.yolo(stem, pixels=pixels)
    assert set(pairs(files.root)) == {("a", "collage"), ("b", "collage")}


def test_two_polarisations_are_paired_by_their_ships(files):
    places = [(40, 50, 20), (200, 30, 12), (120, 140, 26), (250, 200, 16), (60, 220, 14)]
    files.yolo("hh", pixels=with_ships(files.sea(320, 280), places))
    files.yolo("hv", pixels=zoom(with_ships(files.sea(320, 280, level=15), places)[10:, 15:], 1.3))
    files.yolo("elsewhere", pixels=with_ships(files.sea(320, 280), [(y, x, length) for x, y, length in places]))
    assert {key: pair.zoom for key, pair in pairs(files.root).items()} == {("hh", "hv"): pytest.approx(1.3, abs=0.02)}


def test_objects_are_counted_as_seen_only_wholly_on_shared_ground_and_each_once(files):
    scene, ships = files.sea(384, 256), [(20, 20, 50, 40), (150, 100, 180, 120), (110, 200, 150, 220)]
    files.voc("a", "".join(map(files.object, ships)), pixels=scene[:, :256])
    mirrored = [(204, 100, 234, 120), (234, 200, 256, 220), (10, 10, 40, 30)]  # whole, cut, and its own
    files.voc("b", "".join(map(files.object, mirrored)), pixels=scene[:, :127:-1])
    files.lists(train=["b"], test=["a"])
    report = audit(open_dataset(files.root))
    assert (report.seen, report.distinct) == (1, 4)


@pytest.mark.parametrize(
    ("one", "other", "apart", "relation"),
    [
        (f"boat_jpg.rf.{'a' * 32}", f"boat_jpg.rf.{'b' * 32}", f"boat2_jpg.rf.{'c' * 32}", "of one source"),
        (f"fire_mp4-1_jpg.rf.{'a' * 32}", f"fire_mp4-90_jpg.rf.{'b' * 32}", "fire2_mp4-1", "of one clip"),
        ("P1_0_50_0_100", "P1_25_75_50_150", "P1_50_100_150_250", "overlapping, 25% in common"),
        ("P1_100_0_200_50", "P1_150_0_250_50", "P2_100_0_200_50", "overlapping, 50% in common"),
        ("P1__1__0___0", "P1__1__90___0", "P1__0.5__0___0", "overlapping, 10% in common"),
    ],
)
def test_names_tell_what_the_pixels_do_not(files, one, other, apart, relation):
    for stem in (f"test/{one}", f"train/{other}", f"train/{apart}"):
        files.yolo(stem)
    assert {key: pair.relation() for key, pair in pairs(files.root).items()} == {(one, other): relation}


def test_dates_in_names_are_not_a_tiles_edges(files):
    for stem in ("cam_10_2020_11_30", "cam_10_2020_12_31", "cam_1_12_13_59"):
        files.yolo(stem)
    assert not pairs(files.root)


@pytest.mark.parametrize("level", [1.8, 4, 60])
@pytest.mark.parametrize("shared", ["nothing", "a ship", "a banner", "black bars", "a gradient"])
def test_two_stretches_of_sea_are_never_a_copy(files, level, shared):
    banner = files.sea(level=120)
    for number in range(5):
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


def test_a_logo_on_two_photographs_is_not_shared_ground(files):
    logo = cv2.putText(np.full((44, 110), 255, np.uint8), "News24", (4, 32), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 0, 2)
    for number, factor in enumerate((1, 1.25, 1.5)):
        photograph = cv2.resize(files.rng.integers(0, 160, (5, 6), np.uint8), (320, 240), interpolation=cv2.INTER_CUBIC)
        photograph[190:234, 204:314] = logo
        files.yolo(str(number), pixels=zoom(photograph, factor))
    assert not pairs(files.root)


def test_stripes_are_not_a_shift_of_one_another(files):
    stripes = files.sea(400, 1).repeat(256, axis=0)
    for number in range(3):
        files.yolo(str(number), pixels=stripes[:, 40 * number : 40 * number + 256])
    assert not pairs(files.root)


def test_exactly_the_overlapping_chips_are_found(tmp_path):
    simulate_chips(tmp_path, images=32, grid=4)
    cells = {path.stem: np.array(path.stem.split("_"), int) for path in sorted(tmp_path.glob("*.jpg"))}
    neighbours = {(a, b) for a, b in combinations(cells, 2) if (abs(cells[a] - cells[b]) <= (0, 1, 1)).all()}
    assert set(pairs(tmp_path)) == neighbours
    assert sorted(scene_numbers(open_dataset(tmp_path)).values()) == [0] * 16 + [1] * 16


@pytest.mark.parametrize("platform", ["linux", "darwin"] if sys.platform == "linux" else [sys.platform])
def test_the_number_of_cores_has_no_part_in_the_result(tmp_path, monkeypatch, platform):
    simulate_chips(tmp_path, images=9, grid=3)
    alone = search(sorted(tmp_path.glob("*.jpg")))
    for name, value in {"FEW": 1, "TASK": 2, "cores": lambda: 2, "sys": SimpleNamespace(platform=platform)}.items():
        monkeypatch.setattr(workers, name, value)
    np.testing.assert_equal(search(sorted(tmp_path.glob("*.jpg"))), alone)
    assert len(alone[0]) == 20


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
    np.testing.assert_array_equal(near_pairs(np.packbits(bits, axis=1).view(np.uint64), Effort(28, 12, 2, 4)), expected)


def test_each_leak_gets_a_picture_outside_the_dataset(files, tmp_path):
    sea = files.sea()
    for stem in ("train/a", "train/b", "test/船 <1>"):
        files.yolo(stem, pixels=sea)
    dataset = open_dataset(files.root)
    pictures = draw_leaks(audit(dataset), dataset, tmp_path / "leaks")
    assert [path.name for path in pictures] == ["0001-船__1_--a.jpg", "0002-船__1_--b.jpg"]
    red, green, blue = np.moveaxis(read_image(pictures[0]).astype(int), 2, 0)
    assert np.median(green[60:300, 20:300]) == pytest.approx(np.median(sea), abs=5)
    assert np.count_nonzero(blue - red > 100) > 4 * 320  # the common ground's outline
    assert np.count_nonzero(red - green > 80) > 2 * (64 + 128)  # the ship on it
    with pytest.raises(InputError, match="inside the dataset"):
        draw_leaks(audit(dataset), dataset, files.root / "leaks")
