"""A detector with one weight, whose boxes are a grid that is scored by the brightness under each."""

import torch
from torchvision.ops import roi_align

from shipbench import Boxes, Detector


class Fixed(Detector):
    def __init__(self, task, side=16):
        super().__init__()
        self.network, self.side = torch.nn.PReLU(), side

    def loss(self, batch):
        return {"slope": (self.network.weight - 1).square().sum() + 1}

    def predict(self, images, limits):
        corners = torch.cartesian_prod(torch.arange(0.0, 52, 6), torch.arange(0.0, 30, 6))
        boxes = torch.cat([corners, corners + self.side], dim=1)
        found = []
        for image in images:
            scores, best = roi_align(image[None, :1], [boxes], 4).mean(dim=(1, 2, 3)).topk(6)
            found.append(Boxes(boxes[best], scores, torch.zeros(6)))
        return found
