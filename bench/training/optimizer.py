"""The optimiser, its learning rate along the schedule, and the average of the weights."""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn

from shipbench.baselines.detector import Detector
from shipbench.studies.recipe import Recipe
from shipbench.training.muon import Muon, hidden_kernels


def build_optimizer(model: Detector, recipe: Recipe) -> torch.optim.Optimizer:
    """Only weight matrices and kernels decay; biases and normalisation scales do not. A group learns at its `share`."""
    backbone = set((model.backbone() or nn.Module()).parameters()) if recipe.backbone_lr < 1 else set()
    side = recipe.crop if isinstance(recipe.crop, int) else recipe.size
    hidden = hidden_kernels(model, side) if recipe.optimizer == "muon" else set()
    alike = defaultdict(list)
    for weight in model.parameters():
        if weight.requires_grad:
            decay, share = recipe.weight_decay * (weight.ndim > 1), recipe.backbone_lr if weight in backbone else 1
            alike[decay, share, weight in hidden].append(weight)
    groups = [
        dict(zip(("weight_decay", "share", "hidden"), traits, strict=True), params=weights)
        for traits, weights in alike.items()
    ]
    if recipe.optimizer == "sgd":
        # The fused kernel cannot take up parameters that thaw after its first step.
        return torch.optim.SGD(groups, recipe.lr, recipe.momentum, nesterov=True, foreach=True)
    betas = (recipe.momentum, 0.99)
    if recipe.optimizer == "muon":
        return Muon(groups, recipe.lr, betas, torch.bfloat16 if model.reduced is torch.bfloat16 else torch.float32)
    return torch.optim.AdamW(groups, recipe.lr, betas, fused=True)


def learning_rate(recipe: Recipe, step: int) -> float:
    """A linear warm-up to `lr`, then half a cosine down to `lr * final_lr` at the last step."""
    warmup = math.ceil(recipe.warmup * recipe.steps)
    if step < warmup:
        return recipe.lr * (step + 1) / warmup
    cosine = (1 + math.cos(math.pi * (step - warmup) / max(1, recipe.steps - 1 - warmup))) / 2
    return recipe.lr * (recipe.final_lr + (1 - recipe.final_lr) * cosine)


class Average:
    """An exponential moving average of a model's weights and BatchNorm statistics."""

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.live = [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
        self.mean: list[Tensor] = []
        self.span = recipe.ema * recipe.steps
        # Earlier steps would weigh under 2% in the end, so they are not worth their time.
        self.first = recipe.steps - 4 * self.span if self.span > 1 else math.inf

    def update(self, step: int) -> None:
        if self.mean:
            torch._foreach_lerp_(self.mean, self.live, 1 / self.span)
        elif step >= self.first:
            self.mean = [tensor.clone() for tensor in self.live]

    def apply(self) -> None:
        """Replace the model's weights by their average."""
        if self.mean:
            torch._foreach_copy_(self.live, self.mean)
