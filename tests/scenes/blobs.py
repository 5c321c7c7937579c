"""A user's detector that needs no training: it boxes each patch of bright pixels."""

import cv2
import numpy as np
import torch

from shipbench import Boxes, Detector


class Blobs(Detector):
    def __init__(self):
        super().__init__()
        self.network = torch.nn.Linear(1, 1)
        self.seen = 0

    def loss(self, batch):
        return {"nothing": self.network.weight.sum() * 0}

    def predict(self, images, limits):
        self.seen += len(images)
        return [boxes_of((image[0] > 0.95).numpy()) for image in images]


def boxes_of(mask):
    """Scores are arbitrary, so the end of a ship may well outscore the whole."""
    stats = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:]
    corners = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
    scores = 0.5 + stats.sum(axis=1) * 0.618 % 0.5
    return Boxes(torch.tensor(corners).float(), torch.tensor(scores), torch.zeros(len(stats)))


def build(task):
    return Blobs()
