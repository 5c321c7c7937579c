"""Grad-CAM (Selvaraju et al., ICCV 2017) for a detector: where the evidence for its best boxes lies."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from shipbench.baselines.detector import Detector
from shipbench.datasets.dataset import Pixels
from shipbench.inference.inputs import as_input, fit, scaled_shape
from shipbench.inference.predictor import canvas

CANDIDATES = 20


def grad_cam(detector: Detector, image: Pixels, size: int, device: torch.device) -> Pixels:
    """[h, w] in 0..255, spanning the whole image: the sum of the maps of the detector's `heat_layers`."""
    features: list[Tensor] = []
    hooks = [
        layer.register_forward_hook(lambda _layer, _inputs, output: features.append(output))
        for layer in detector.eval().heat_layers()
    ]
    shape = canvas(detector, image.shape[0], image.shape[1], size)
    scores = detector.confidence(as_input([fit(image, size, shape)], device).requires_grad_())[0]
    for hook in hooks:
        hook.remove()
    gradients = torch.autograd.grad(scores.topk(min(CANDIDATES, len(scores))).values.sum(), features)

    heat = torch.zeros(shape, device=device)
    for feature, gradient in zip(features, gradients, strict=True):
        weighted = feature.detach().float() * gradient.float().mean(dim=(2, 3), keepdim=True)
        heat += interpolate(weighted.sum(dim=1, keepdim=True).relu(), shape, mode="bilinear")[0, 0]
    rows, columns = scaled_shape(image.shape[0], image.shape[1], size)
    heat = heat[:rows, :columns]
    return np.asarray((255 * heat / heat.max().clamp(min=1e-30)).round().cpu(), np.uint8)
