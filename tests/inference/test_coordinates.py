import numpy as np
import pytest
import torch

from shipbench import Boxes, Detector, Limits
from shipbench.inference.predictor import Predictor


class FindsWhite(Detector):
    """Gives the box of its input's white pixels, and one that lies in the padding or beyond it."""

    def __init__(self):
        super().__init__()
        self.network = torch.nn.Identity()

    def loss(self, batch):
        raise NotImplementedError

    def predict(self, images, limits):
        points = (images[0, 0] > 0.5).nonzero().flip(1).float()
        if not len(points):
            points = torch.zeros(1, 2)
        corner = torch.tensor(images.shape[:1:-1]).float()
        boxes = torch.stack([torch.cat([points.amin(0), points.amax(0) + 1]), torch.cat([corner, corner + 9])])
        return [Boxes(boxes, torch.tensor([0.5, 0.9]), torch.zeros(2).long())]


@pytest.mark.parametrize(("width", "height"), [(1000, 130), (90, 700), (20, 10), (4000, 3000), (320, 320)])
def test_a_box_comes_back_to_within_a_pixel_of_the_input(width, height):
    left, top, right, bottom = width * 3 // 5, height // 5, width * 9 // 10, height * 7 // 10
    image = np.zeros((height, width, 3), np.uint8)
    image[top:bottom, left:right] = 255
    [found] = Predictor(FindsWhite(), 320, Limits(), torch.device("cpu"))([image])
    assert found.scores.tolist() == [0.5]
    assert found.boxes[0] == pytest.approx([left, top, right - left, bottom - top], abs=max(width, height) / 320)
