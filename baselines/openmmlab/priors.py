"""Clustered anchors in the forms that the libraries' anchor generators take."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch

from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Anchors


def by_level(anchors: Anchors, counts: Sequence[int]) -> list[list[tuple[float, float]]]:
    """Deal anchors to levels that take `counts` of them, the smallest to the first."""
    if len(anchors) != sum(counts):
        raise ModelError(f"This model takes {sum(counts)} anchors, not {len(anchors)}. Give as many, or none.")
    return [[(w, h) for w, h in anchors[start:end]] for start, end in pairwise(accumulate(counts, initial=0))]


def resize_anchors(generator: Any, anchors: Anchors, levels: int) -> None:
    """Give the anchors of a built generator's finest `levels` these sizes, about the same centres."""
    for level, sizes in enumerate(by_level(anchors, generator.num_base_priors[:levels])):
        centres = generator.base_anchors[level].view(-1, 2, 2).mean(dim=1)
        halves = torch.tensor(sizes) / 2
        generator.base_anchors[level] = torch.cat([centres - halves, centres + halves], dim=1)
