import cv2
import numpy as np
import pytest
import torch

from shipbench import Limits
from shipbench.datasets import images
from shipbench.datasets.dataset import corners
from shipbench.datasets.windows import Framing
from shipbench.inference.predictor import Predictor
from shipbench.inference.seams import NONE, ImageDetections, joined

CPU = torch.device("cpu")


def find(detector, image, scale=1, overlap=16):
    [found] = Predictor(detector, Framing(64, scale, 0, overlap), Limits(), CPU).find([image])
    return found


def ordered(boxes):
    return np.array(sorted(np.asarray(boxes).tolist())).reshape(-1, 4)


def fleet(seed, longest, shape=(300, 380)):
    """Ships at any angle, whose boxes do not touch."""
    rng, image, taken = np.random.default_rng(seed), np.zeros(shape, np.uint8), np.zeros(shape, bool)
    for _ in range(150):
        length = rng.uniform(8, longest)
        hull = (rng.uniform(0, shape[::-1]), (length, max(4, length / 6)), rng.uniform(0, 180))
        ship = cv2.fillConvexPoly(np.zeros_like(image), cv2.boxPoints(hull).round().astype(int), 255)
        left, top, width, height = cv2.boundingRect(ship)
        if not taken[top : top + height, left : left + width].any():
            taken[max(0, top - 2) : top + height + 2, max(0, left - 2) : left + width + 2] = True
            image |= ship
    return image


@pytest.mark.parametrize("longest", [14, 40, 150])
@pytest.mark.parametrize("seed", range(8))
def test_windows_find_each_ship_once_and_whole(blobs, seed, longest):
    image = fleet(seed, longest)
    found = find(blobs.Blobs(), image)
    np.testing.assert_array_equal(ordered(corners(found.boxes)), ordered(blobs.boxes_of(image).boxes))
    assert (np.diff(found.scores) <= 0).all()


def test_ships_side_by_side_on_a_seam_stay_apart(blobs):
    image = np.zeros((64, 200), np.uint8)
    for top in (10, 16, 22):
        image[top : top + 5, 30:90] = 255
    assert ordered(find(blobs.Blobs(), image).boxes).tolist() == [[30, top, 60, 5] for top in (10, 16, 22)]


@pytest.mark.parametrize("scale", [0.2, 0.64, 1, 2])
@pytest.mark.parametrize("shape", [(25, 25), (26, 900), (700, 30), (500, 410)])
def test_a_box_comes_back_at_any_scale_and_from_a_scene_smaller_than_a_window(blobs, shape, scale):
    image = np.zeros(shape, np.uint8)
    image[-22:-2, -20:] = 255
    [box] = find(blobs.Blobs(), image, scale).boxes
    assert box == pytest.approx([shape[1] - 20, shape[0] - 22, 20, 20], abs=max(1, 1.5 / scale))


def test_windows_vote_on_what_none_of_them_sees_whole():
    left, right = Framing(100, 1, 0, 20).grid(100, 180)

    def view(*box):
        return ImageDetections(np.array([box], float), np.array([0.9]), np.zeros(1, int))

    assert joined([(left, view(60, 0, 30, 9)), (right, NONE)], 1).scores.tolist() == [0.9]
    assert joined([(left, view(60, 0, 40, 9)), (right, NONE)], 1).scores.tolist() == [0.6]  # 40 pixels against 20
    both = joined([(left, view(60, 0, 40, 9)), (right, view(0, 0, 50, 9))], 1)
    assert (both.boxes.tolist(), both.scores.tolist()) == ([[60, 0, 70, 9]], [0.9])


def test_windows_without_data_are_skipped(blobs, sea):
    values = np.full((640, 640), np.nan, np.float32)
    values[:60, :60], [box] = sea(60, 60, 1)
    detector = blobs.Blobs()
    predictor = Predictor(detector, Framing(64, 1, 0, 0), Limits(), CPU)
    detector.seen, told = 0, []
    assert predictor.find([values], told.append)[0].boxes.tolist() == [box.tolist()]
    assert detector.seen == 1
    assert (told, told[-1], len(set(told)) > 50) == (sorted(told), 1, True)
    assert not len(predictor.find([values[100:]])[0].boxes)


def test_a_wide_scene_is_read_in_bounded_pieces(monkeypatch):
    monkeypatch.setattr(images, "RUN_PIXELS", 20_000)
    pixels = np.random.default_rng(0).integers(0, 256, (100, 2000, 3), np.uint8)
    windows = [cell.window for cell in Framing(64, 1, 0, 16).grid(100, 2000)]
    with images.open_image(pixels) as image:
        read, asked = image.read, []
        monkeypatch.setattr(image, "read", lambda window: asked.append(np.prod(window.shape)) or read(window))
        for window, part in zip(windows, image.windows(windows), strict=True):
            np.testing.assert_array_equal(part, pixels[window.slices])
    assert max(asked) <= 20_000
    assert len(asked) < len(windows) / 4


@pytest.mark.parametrize("coupled", [False, True])
def test_windows_go_in_batches_only_if_that_changes_nothing(blobs, coupled):
    class Batched(blobs.Blobs):
        replayable = True

        def predict(self, images, limits):
            sizes.append(len(images))
            share = len(images) if coupled else 1
            return [found._replace(scores=found.scores / share) for found in super().predict(images, limits)]

    image, sizes = fleet(0, 40), []
    for ours, plain in zip(find(Batched(), image), find(blobs.Blobs(), image), strict=True):
        np.testing.assert_array_equal(ours, plain)
    assert (sizes.count(8) > 1) != coupled


def test_a_pass_begins_again_if_the_fast_engine_gives_way(blobs):
    class Unsound(blobs.Blobs):
        def predict(self, images, limits):
            if self.runtime and self.seen == 4:
                self.runtime.engine = "eager"
            shift = 5 if self.runtime and self.runtime.engine != "eager" else 0
            return [found._replace(boxes=found.boxes + shift) for found in super().predict(images, limits)]

    detector, image = Unsound(), np.zeros((64, 64), np.uint8)
    detector.runtime, image[10:20, 10:20] = None, 255
    predictor = Predictor(detector, 64, Limits(), CPU)
    detector.runtime, detector.seen, predictor.runtime.engine = predictor.runtime, 0, "onednn"
    assert [found.boxes.tolist() for found in predictor.find([image] * 6)] == [[[10, 10, 10, 10]]] * 6
