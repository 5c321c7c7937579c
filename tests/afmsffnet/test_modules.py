"""Each module against its paper's equations, worked in numpy."""

import numpy as np
import pytest
import torch
from scipy.signal import correlate
from scipy.special import expit

from shipbench.proposed.afmsffnet.awf import AdaptiveWeightedFusion
from shipbench.proposed.afmsffnet.cbam import ConvolutionalBlockAttention
from shipbench.proposed.afmsffnet.eca import EfficientChannelAttention
from shipbench.proposed.afmsffnet.lca import LocalCrossChannelAttention
from shipbench.proposed.afmsffnet.mga import MultiScaleGlobalAttention
from shipbench.proposed.afmsffnet.se import SqueezeExcitation


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def randomised(module):
    """The module in eval mode with every weight and statistic drawn anew, and those as arrays by name."""
    module.double().eval().requires_grad_(False)
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5 if "running_var" in name else -0.6, 0.6)
    return module, {name: tensor.numpy() for name, tensor in module.state_dict().items()}


def check(module, shape, equations):
    """`equations` maps one image's [C, H, W] to what the module must give for it within a batch."""
    features = torch.randn(2, *shape, dtype=torch.double)
    np.testing.assert_allclose(module(features), [equations(image) for image in features.numpy()], atol=1e-10)


def silu(x):
    return x * expit(x)


def convolve(x, weight, dilation=1):
    """[C, H, W] and [D, C, h, w] -> [D, H, W], padded with zeros."""
    spread = np.zeros((*weight.shape[:2], *((side - 1) * dilation + 1 for side in weight.shape[2:])))
    spread[..., ::dilation, ::dilation] = weight
    return np.array(
        [sum(correlate(plane, taps, "same") for plane, taps in zip(x, unit, strict=True)) for unit in spread]
    )


def unit(x, state, name, dilation=1):
    """Convolution, BatchNorm, SiLU."""
    mean, var, gain, bias = (
        state[f"{name}.bn.{key}"][:, None, None] for key in ("running_mean", "running_var", "weight", "bias")
    )
    return silu((convolve(x, state[f"{name}.conv.weight"], dilation) - mean) / np.sqrt(var + 1e-3) * gain + bias)


def test_lca_follows_equations_1_to_4():
    lca, state = randomised(LocalCrossChannelAttention(192))
    kernel = state["mix.weight"].ravel()

    def equations(u):
        t1, t2 = u.mean(axis=(1, 2)), u.max(axis=(1, 2))
        omega = expit(np.correlate(t1, kernel, "same") + np.correlate(t2, kernel, "same"))
        return u * omega[:, None, None]

    check(lca, (192, 3, 5), equations)


def test_lca_has_one_shared_kernel_sized_by_ecas_rule():
    sizes = [sum(weight.numel() for weight in LocalCrossChannelAttention(c).parameters()) for c in (96, 192, 384)]
    assert sizes == [3, 5, 5]


def test_eca_weighs_by_neighbouring_means():
    eca, state = randomised(EfficientChannelAttention(96))
    kernel = state["mix.weight"].ravel()
    check(eca, (96, 3, 5), lambda u: u * expit(np.correlate(u.mean(axis=(1, 2)), kernel, "same"))[:, None, None])


def test_se_squeezes_by_sixteen_and_excites():
    se, state = randomised(SqueezeExcitation(64))
    w1, w2 = state["squeeze.weight"], state["excite.weight"]
    assert w1.shape == (4, 64)
    check(se, (64, 3, 5), lambda u: u * expit(w2 @ np.maximum(w1 @ u.mean(axis=(1, 2)), 0))[:, None, None])


def test_cbam_weighs_channels_then_places():
    cbam, state = randomised(ConvolutionalBlockAttention(64))

    def perceptron(v):
        return state["channel.2.weight"] @ np.maximum(state["channel.0.weight"] @ v, 0)

    def equations(f):
        f = f * expit(perceptron(f.mean(axis=(1, 2))) + perceptron(f.max(axis=(1, 2))))[:, None, None]
        return f * expit(convolve(np.stack([f.mean(axis=0), f.max(axis=0)]), state["spatial.weight"]))

    check(cbam, (64, 8, 9), equations)


def test_awf_follows_equations_5_to_7():
    awf, state = randomised(AdaptiveWeightedFusion([2, 3, 4]))
    levels = [torch.randn(1, c, 8 >> i, 12 >> i, dtype=torch.double) for i, c in enumerate([2, 3, 4])]
    p3, p4, p5 = (level[0].numpy() for level in levels)
    w = state["weights"]

    def up(x, index, factor):
        return unit(x, state, f"align.{index}.0").repeat(factor, axis=1).repeat(factor, axis=2)

    def down(x, index, factor):
        blocks = x.reshape(len(x), x.shape[1] // factor, factor, -1, factor)
        return unit(blocks.max(axis=(2, 4)), state, f"align.{index}.1")

    expected = [
        p3 * w[0] + up(p4, 1, 2) * w[1] + up(p5, 2, 4) * w[2],
        down(p3, 3, 2) * w[3] + p4 * w[4] + up(p5, 5, 2) * w[5],
        down(p3, 6, 4) * w[6] + down(p4, 7, 2) * w[7] + p5 * w[8],
    ]
    for ours, theirs in zip(awf(levels), expected, strict=True):
        np.testing.assert_allclose(ours[0], theirs, atol=1e-10)


def test_mga_concatenates_the_five_branches_of_section_3_4():
    mga, state = randomised(MultiScaleGlobalAttention(4))
    kernels = [[(1, 1), (3, 3)], [(1, 1), (1, 3), (3, 1), (3, 3)], [(1, 1), (3, 3), (3, 3), (3, 3)]]
    assert [[layer.conv.kernel_size for layer in branch] for branch in mga.branches] == kernels

    def branch(x, index, dilations):
        for step, dilation in enumerate(dilations):
            x = unit(x, state, f"branches.{index}.{step}", dilation)
        return x

    def equations(x):
        pooled = silu(state["context.0.weight"][:, :, 0, 0] @ x.mean(axis=(1, 2)) + state["context.0.bias"])
        dilated = branch(x, 0, [1, 1]), branch(x, 1, [1, 1, 1, 3]), branch(x, 2, [1, 1, 1, 5])
        return np.concatenate([x, np.broadcast_to(pooled[:, None, None], x.shape), *dilated])

    check(mga, (4, 12, 13), equations)
