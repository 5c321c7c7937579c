from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from shipbench.datasets.dataset import Sample
from shipbench.studies.recipe import Recipe, box_sizes, resolve
from shipbench.training import pictures
from shipbench.training.sampler import Sampler


def sample(side, boxes, path=None):
    boxes = np.array(boxes, float).reshape(-1, 4)
    flags = np.zeros(len(boxes), bool)
    return Sample("a", path, side, side, boxes, np.zeros(len(boxes), np.int64), boxes[:, 2:].prod(1), flags, flags)


def images(count, side, length, objects=3):
    return [sample(side, [[0, 0, length, length / 2]] * objects)] * count


@pytest.mark.parametrize(
    ("train", "whole", "scenes", "scale"),
    [
        (images(9, 500, 45), [300, 700], [2500, 16_000], 0.64),  # chips
        (images(9, 800, 30), [800], [3000], 0.4),
        (images(9, 640, 300) + images(2, 5000, 2000), [640, 5000, 8000], [20_000], 0.5),  # photographs
        (images(3, 6000, 15), [], [200, 6000], 1),
        (images(9, 800, 12), [], [800], 1),
        (images(3, 6000, 6), [], [6000], 2),
        (images(3, 12_000, 100), [], [12_000], 0.27),
        (images(30, 500, 45) + images(2, 20_000, 20), [500], [20_000], 1),
        ([], [4000], [16_000], 1),
        ([sample(500, [])], [4000], [16_000], 1),
    ],
)
def test_the_training_objects_decide_what_is_a_scene_and_its_scale(train, whole, scenes, scale):
    recipe = resolve(Recipe(), train)
    assert [side for side in whole + scenes if recipe.framing.is_scene(side, side)] == scenes
    assert recipe.scale == scale
    assert (box_sizes(train, recipe).max(axis=1) >= 12).all()
    assert Recipe.model_validate_json(recipe.model_dump_json()).framing == recipe.framing


def test_a_study_may_set_the_scale_or_turn_windows_off():
    assert box_sizes(images(1, 500, 40, 1), Recipe(scale=2)).tolist() == [[80, 40]]
    assert box_sizes(images(1, 6400, 40, 1), Recipe(scale=None)).tolist() == [[2, 1]]


def test_an_epoch_on_scenes_counts_their_objects():
    assert resolve(Recipe(epochs=4), images(2, 6000, 15, 100) + images(10, 500, 45)).images == 4 * 210
    assert resolve(Recipe(epochs=4), []).steps == 1


@pytest.mark.parametrize(("given", "bands"), [("VV", ("VV",)), (2, (2,)), ("VH, 1", ("VH", 1)), (["2", 1], (2, 1))])
def test_bands_may_be_written_in_any_usual_way(given, bands):
    assert Recipe(bands=given).bands == bands


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Red ships on a dark sea, with a corner of green land, and no data in the lowest quarter."""
    rng, pixels = np.random.default_rng(0), np.zeros((2400, 2400, 3), np.uint8)
    pixels[:1800, :, 2] = rng.integers(20, 40, (1800, 2400))
    pixels[:500, :700, 1] = np.kron(rng.integers(100, 256, (25, 35)), np.ones((20, 20)))
    boxes = [[800 + 130 * index, rng.integers(1700), 16, 8] for index in range(12)]
    for left, top, width, height in boxes:
        pixels[top : top + height, left : left + width] = 255, 0, 0
    Image.fromarray(pixels).save(path := tmp_path_factory.mktemp("scene") / "a.bmp")
    return sample(2400, boxes, path)


def sampler(scene, **changes):
    recipe = resolve(Recipe(gain_jitter=0, scale_jitter=1, **changes), [scene])
    return Sampler([scene], recipe, 0, 32, 32)


def test_training_shows_a_scenes_ships_at_their_own_size_with_their_boxes(scene):
    own = sampler(scene, mosaic=0)
    drawn = [picture for step in range(8) for picture in own.draw(step)]
    for picture in drawn:
        ships = cv2.connectedComponentsWithStats((picture.pixels[..., 0] > 127).astype(np.uint8))[2][1:]
        for left, top, width, height, _ in ships[ships[:, 4] > 50]:
            assert np.abs(picture.boxes - [left, top, left + width, top + height]).max(axis=1).min() <= 1
        assert len(picture.boxes) <= len(ships)
    boxes = np.concatenate([picture.boxes for picture in drawn])
    assert len(boxes) > len(drawn) / 3
    assert np.median(boxes[:, 2:] - boxes[:, :2], axis=0) == pytest.approx([16, 8])


def test_backgrounds_show_land_and_sea_but_no_missing_data(scene):
    own = sampler(scene).pictures
    empty = [own[index].pixels for index in range(len(own)) if not len(own[index].boxes)]
    assert 0.25 < len(empty) / len(own) < 0.45
    assert all(pixels.any() for pixels in empty)
    assert {bool(pixels[..., 1].any()) for pixels in empty} == {True, False}


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_windows_that_memory_cannot_hold_give_the_same_batches_from_one_decoding(scene, tmp_path, monkeypatch, mode):
    with Image.open(scene.path) as image:
        image.convert(mode).save(tmp_path / "a.bmp")
    scene = replace(scene, path=tmp_path / "a.bmp")
    roomy = sampler(scene)
    expected = [roomy.draw(step) for step in range(3)]
    monkeypatch.setattr(pictures, "CACHE_BYTES", 1_000_000)
    tight = sampler(scene)
    tight.draw(7)
    scene.path.unlink()
    for theirs, ours in zip(expected, tight.draw_ahead(range(3)), strict=True):
        for one, other in zip(theirs, ours, strict=True):
            np.testing.assert_array_equal(one.pixels, other.pixels)
            np.testing.assert_array_equal(one.boxes, other.boxes)
