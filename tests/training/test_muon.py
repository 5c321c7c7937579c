import pytest
import torch
from torch import nn

from shipbench import Detector
from shipbench.studies.recipe import Recipe
from shipbench.training.muon import Muon, hidden_kernels, orthogonalize
from shipbench.training.optimizer import build_optimizer


@pytest.mark.parametrize("shape", [(16, 72), (72, 16)])
def test_orthogonalizing_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    in_basis = left.T @ orthogonalize(matrix[None])[0] @ right.T
    torch.testing.assert_close(in_basis, in_basis.diag().diag(), atol=1e-4, rtol=0)
    assert 0.65 < in_basis.diag().min() <= in_basis.diag().max() < 1.25


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 2e-3), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("rank", [0, 1, 8, 96])
def test_each_singular_value_follows_the_quintic_at_any_rank(dtype, error, rank):
    generator = torch.Generator().manual_seed(rank)
    matrix = torch.randn(96, rank, generator=generator) @ torch.randn(rank, 864, generator=generator)
    matrix = (1e-5 * matrix).to(dtype)
    values = torch.linalg.svdvals(matrix.double())
    values /= values.norm().clamp(min=1e-12)
    for _ in range(4):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    found = torch.linalg.svdvals(orthogonalize(matrix[None])[0].double())
    torch.testing.assert_close(found, values.sort(descending=True).values, atol=error, rtol=0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_steps_equal_torchs_muon_on_kernels_and_its_adamw_on_the_rest(layout):
    torch.manual_seed(0)
    kernel, bias = nn.Parameter(torch.randn(16, 8, 3, 3).to(memory_format=layout)), nn.Parameter(torch.randn(16))
    matrix, vector = nn.Parameter(kernel.detach().flatten(1).clone()), nn.Parameter(bias.detach().clone())
    ours = Muon(
        [{"params": [each], "weight_decay": 0.1, "hidden": each is kernel} for each in (kernel, bias)],
        0.1,
        (0.9, 0.99),
        torch.float32,
    )
    theirs = (
        torch.optim.Muon([matrix], 0.1, 0.1, 0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([vector], 0.1, (0.9, 0.99), weight_decay=0.1),
    )
    for _ in range(3):
        kernel.grad, bias.grad = torch.randn_like(kernel), torch.randn_like(bias)
        matrix.grad, vector.grad = kernel.grad.flatten(1).clone(), bias.grad.clone()
        for optimizer in (ours, *theirs):
            optimizer.step()
    torch.testing.assert_close(kernel.flatten(1), matrix, atol=5e-3, rtol=0)  # torch iterates in bf16
    torch.testing.assert_close(bias, vector)


def test_a_wide_layer_moves_as_its_blocks_would_alone():
    gradient = torch.randn(128, 8, 3, 3, generator=torch.Generator().manual_seed(0))
    whole, halves = nn.Parameter(torch.zeros(128, 8, 3, 3)), [nn.Parameter(torch.zeros(64, 8, 3, 3)) for _ in range(2)]
    whole.grad, halves[0].grad, halves[1].grad = gradient.clone(), gradient[:64].clone(), gradient[64:].clone()
    Muon([{"params": [whole, *halves], "hidden": True}], 1, (0.9, 0.99), torch.float32).step()
    torch.testing.assert_close(whole, torch.cat(halves))
    assert whole.square().mean().sqrt().item() == pytest.approx(0.2, rel=0.2)


class Queries(Detector):
    """Its output layers are as wide as its hidden ones, and one of them is not the last to be made."""

    predict = None

    def __init__(self):
        super().__init__()
        layers = {name: nn.Linear(16, 16) for name in ("boxes", "hidden", "classes")}
        layers |= {"stem": nn.Conv2d(3, 16, 32, 32), "norm": nn.BatchNorm2d(16), "queries": nn.Embedding(16, 16)}
        self.network = nn.ModuleDict(layers | {"attention": nn.MultiheadAttention(16, 2, batch_first=True)})

    def loss(self, batch):
        net = self.network
        cells = net.norm(net.stem(batch.images)).flatten(2).mT + net.queries.weight
        cells = cells + net.hidden(net.attention(cells, cells, cells)[0])
        return {"box": net.boxes(cells).sigmoid().mean(), "class": net.classes(cells).square().mean()}

    def backbone(self):
        return self.network.stem


def test_embeddings_and_output_layers_are_left_to_adamw_and_finding_them_changes_nothing():
    detector = Queries()
    before = {key: tensor.clone() for key, tensor in detector.state_dict().items()}
    hidden = hidden_kernels(detector, 128)
    names = {name for name, weight in detector.network.named_parameters() if weight in hidden}
    assert names == {"hidden.weight", "attention.in_proj_weight", "attention.out_proj.weight"}
    torch.testing.assert_close(detector.state_dict(), before, rtol=0, atol=0)


def test_a_pretrained_backbone_learns_at_its_share_of_the_rate():
    detector = Queries()
    groups = build_optimizer(detector, Recipe(size=128, backbone_lr=0.25)).param_groups
    slow = {weight for group in groups if group["share"] == 0.25 for weight in group["params"]}
    assert slow == set(detector.backbone().parameters())
