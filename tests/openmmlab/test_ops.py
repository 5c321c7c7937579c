"""mmcv's own functions, on the ops that torchvision supplies, against values worked out by hand."""

import importlib
import math
import sys
from types import SimpleNamespace

import pytest
import torch
import torchvision

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab import workarounds
from shipbench.baselines.openmmlab.pooling import pooled


@pytest.fixture
def ops():
    return importlib.import_module("mmcv.ops")


@pytest.mark.parametrize(("offset", "kept"), [(0, [1, 0, 2]), (1, [1, 2])])
def test_nms_counts_the_far_edge_when_asked(ops, offset, kept):
    # The first two have IoU 2/6 as they are, and 6/12 with both edges counted.
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 11, 11]])
    assert ops.nms(boxes, torch.tensor([0.8, 0.9, 0.1]), 0.4, offset)[1].tolist() == kept


def test_roi_align_reads_a_plane_at_the_centres_of_its_bins(ops):
    plane = torch.arange(8.0) + 10 * torch.arange(6.0)[:, None]
    features = torch.stack([torch.zeros(6, 8), plane])[:, None]
    # At scale 1/2 the region is x 1..7, y 1..5. Its bins' centres are x 2, 4, 6 and y 2, 4, less half a pixel.
    pooled = ops.RoIAlign((2, 3), spatial_scale=0.5)(features, torch.tensor([[1.0, 2, 2, 14, 10]]))
    torch.testing.assert_close(pooled[0, 0], torch.tensor([[16.5, 18.5, 20.5], [36.5, 38.5, 40.5]]))


def test_the_gradient_of_roi_align_matches_finite_differences(ops):
    features = torch.rand(2, 2, 5, 7, dtype=torch.double, requires_grad=True)
    rois = torch.tensor([[0, 0.7, 1.1, 9.3, 7.9], [1, 3.2, 0.4, 12.6, 6.5]], dtype=torch.double)
    assert torch.autograd.gradcheck(lambda x: ops.RoIAlign((2, 3), spatial_scale=0.5)(x, rois), features)


def test_focal_loss_and_its_gradient(ops):
    logits = torch.tensor([[0.0, math.log(3)], [0.0, 0.0]], dtype=torch.double, requires_grad=True)
    labels = torch.tensor([1, 2])  # the second is background

    def loss(x):
        return ops.sigmoid_focal_loss(x, labels, 2.0, 0.25, None, "none")

    miss, hit = 0.75 * 0.5**2 * math.log(2), 0.25 * 0.25**2 * math.log(4 / 3)
    assert loss(logits).flatten().tolist() == pytest.approx([miss, hit, miss, miss])
    assert torch.autograd.gradcheck(loss, logits)


def test_an_op_that_torchvision_lacks_fails_by_name_when_called():
    op = workarounds.TorchvisionOps("mmcv._ext").softnms
    with pytest.raises(ModelError, match="compiled op `softnms`"):
        op()


def test_opencv_without_libgl_gives_the_install_command(tmp_path, monkeypatch):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cv2")
    monkeypatch.delitem(sys.modules, workarounds.__name__)
    with pytest.raises(ModelError, match=r"libGL\.so\.1.*apt-get install libgl1"):
        importlib.import_module(workarounds.__name__)


@pytest.mark.parametrize(("ratio", "stride"), [(0, 1), (0, 2), (2, 2)])
def test_pooling_after_a_pointwise_convolution_is_torchvisions_before_it(ratio, stride):
    torch.manual_seed(0)
    features = torch.randn(3, 5, 19, 31, requires_grad=True)
    starts, sides = torch.rand(60, 2) * 400 - 60, torch.rand(60, 2) ** 3 * 500  # some overhang the map, or miss it
    sides[0] = 0
    images = torch.tensor([0.0, 2.0]).repeat_interleave(30)  # the second image has no region
    regions = torch.column_stack([images, starts, starts + sides])
    pool = SimpleNamespace(output_size=(7, 6), spatial_scale=1 / 16, sampling_ratio=ratio)
    conv = torch.nn.Conv2d(5, 4, 1, stride)
    ours = pooled(pool, conv, (features, regions))
    theirs = conv(torchvision.ops.roi_align(features, regions, (7, 6), 1 / 16, ratio, aligned=True))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    weights = torch.randn_like(theirs)
    grads = [torch.autograd.grad(side, (features, conv.weight), weights) for side in (ours, theirs)]
    torch.testing.assert_close(*grads, atol=1e-3, rtol=0)
    assert pooled(pool, conv, (features, regions[:0])).shape == (0, *theirs.shape[1:])
