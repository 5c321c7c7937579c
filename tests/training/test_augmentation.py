import numpy as np
import pytest

from shipbench.studies.recipe import Recipe
from shipbench.training.augmentation import Collage, mixup, mosaic, window
from shipbench.training.pictures import Picture


def block(left=70, top=20, right=110, bottom=36, label=0):
    pixels = np.zeros((120, 200, 3), np.uint8)
    pixels[top:bottom, left:right] = 255
    return Picture(pixels, np.array([[left, top, right, bottom]], float), np.array([label]))


def white_box(pixels):
    rows, columns = np.nonzero(pixels[..., 0] > 128)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("side", [96, 320])
def test_a_box_stays_on_its_object_through_every_flip_and_scale(side):
    recipe = Recipe(size=240, flips="all", scale_jitter=1.5, aspect_jitter=1.3, on_object=1, gain_jitter=0)
    errors = []
    for seed in range(200):
        view = window(block(), (side, side), recipe, np.random.default_rng(seed))
        errors.append(view.boxes[0] - white_box(view.pixels))
    assert np.abs(errors).max() <= 1
    assert np.abs(np.mean(errors, axis=0)).max() < 0.1  # no half-pixel bias


@pytest.mark.parametrize(("flips", "count"), [("none", 1), ("horizontal", 2), ("all", 8)])
def test_flips_give_the_symmetries_that_they_name(flips, count):
    pixels = np.arange(32 * 32 * 3).reshape(32, 32, 3).astype(np.uint8)
    picture = Picture(pixels, np.empty((0, 4)), np.empty(0, int))
    recipe = Recipe(size=32, flips=flips, scale_jitter=1, gain_jitter=0)
    seen = {window(picture, (32, 32), recipe, np.random.default_rng(seed)).pixels.tobytes() for seed in range(100)}
    square = [np.rot90(face, turns) for face in (pixels, pixels[:, ::-1]) for turns in range(4)]
    assert len(seen) == count
    assert seen <= {face.tobytes() for face in square}


def test_a_window_never_keeps_a_box_that_it_does_not_show():
    recipe = Recipe(size=200, on_object=0, on_clutter=0, scale_jitter=1, gain_jitter=0)
    views = [window(block(), (48, 48), recipe, np.random.default_rng(seed)) for seed in range(300)]
    assert 0 < sum(len(view.boxes) for view in views) < 300
    for view in views:
        white = (view.pixels[..., 0] > 128).sum() / (40 * 16)
        assert len(view.boxes) == 1 if white > 0.32 else len(view.boxes) == 0 if white < 0.18 else True


def test_an_object_larger_than_the_window_is_still_a_target():
    view = window(block(10, 10, 190, 110), (32, 32), Recipe(size=200, on_object=1), np.random.default_rng(0))
    assert view.boxes.tolist() == [[0, 0, 32, 32]]


def test_mosaic_moves_each_box_with_its_quarter():
    recipe = Recipe(size=200, on_object=1, scale_jitter=1, gain_jitter=0)
    tiled = mosaic([block(label=label) for label in range(4)], (256, 256), recipe, np.random.default_rng(0))
    assert tiled.labels.tolist() == [0, 1, 2, 3]
    painted = np.zeros((256, 256), bool)
    for left, top, right, bottom in tiled.boxes.round().astype(int):
        painted[top:bottom, left:right] = True
    white = tiled.pixels[..., 0] > 128
    assert (painted & white).sum() / (painted | white).sum() > 0.95


def test_mixup_blends_evenly_and_keeps_both_sets_of_objects():
    mixed = mixup(block(), block(0, 0, 10, 10, label=1))
    assert mixed.labels.tolist() == [0, 1]
    assert mixed.pixels[5, 5, 0] == mixed.pixels[25, 80, 0] == 128


def test_gamma_keeps_black_and_white_and_moves_grey_within_its_bounds():
    picture = Picture(np.repeat(np.uint8([0, 64, 255, 0]), 768).reshape(32, 32, 3), np.empty((0, 4)), np.empty(0, int))
    recipe = Recipe(size=32, scale_jitter=1, gain_jitter=0, gamma_jitter=2)
    seen = np.array(
        [window(picture, (32, 32), recipe, np.random.default_rng(n)).pixels[:24:8, 0, 0] for n in range(200)]
    )
    assert (seen[:, 0].max(), seen[:, 2].min()) == (0, 255)
    assert (int(seen[:, 1].min()), int(seen[:, 1].max())) == pytest.approx((16, 128), abs=3)


def test_a_window_with_no_object_to_show_seeks_the_clutter():
    picture = Picture(block(150, 90, 190, 115).pixels, np.empty((0, 4)), np.empty(0, int))

    def share(on_clutter):
        recipe = Recipe(size=200, on_clutter=on_clutter, scale_jitter=1, flips="all")
        return np.mean([window(picture, (32, 32), recipe, np.random.default_rng(n)).pixels.any() for n in range(200)])

    assert share(0) < 0.2
    assert share(0.5) > 0.85


@pytest.mark.parametrize("seed", range(5))
def test_a_collage_shows_small_and_large_objects_whole(seed):
    rng = np.random.default_rng(seed)
    small, large = block(90, 50, 102, 58), block(30, 20, 170, 100, label=1)
    recipe = Recipe(size=200, on_object=1, scale_jitter=1, gain_jitter=0)
    collage = Collage(lambda: large if rng.random() < 0.2 else small, 32, recipe, rng)
    images = [collage.image(small, 256) for _ in range(6)]
    for image in images:
        painted, white = np.zeros((256, 256), bool), image.pixels[..., 0] > 128
        for left, top, right, bottom in image.boxes.round().astype(int):
            painted[top:bottom, left:right] = True
        assert (painted & white).sum() / (painted | white).sum() > 0.93
    sizes = np.concatenate([image.boxes[:, 2:] - image.boxes[:, :2] for image in images]).round().tolist()
    assert sizes.count([12, 8]) > 6 * 8
    assert sizes.count([140, 80]) >= 5


def test_a_collage_leaves_no_gap():
    rng, plain = np.random.default_rng(0), np.full((600, 600, 3), 7, np.uint8)
    picture = Picture(plain, np.array([[280.0, 290, 340, 310]]), np.array([0]))
    collage = Collage(lambda: picture, 32, Recipe(size=600, on_object=1, on_clutter=0, gain_jitter=0), rng)
    assert all((collage.image(picture, side).pixels == 7).all() for side in range(32, 256, 8))
