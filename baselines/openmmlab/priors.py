"""Which of a config's anchors give way to clustered ones. Nothing here imports torch."""

from typing import Any

from shipbench.baselines.anchors import finest_levels
from shipbench.baselines.openmmlab.configs import sections, type_of


def generator_of(model: dict[str, Any]) -> tuple[dict[str, Any], list[int]]:
    """The section of the anchor generator, and how many clustered anchors each of its finest levels takes.

    A head with one anchor a cell, such as ATSS, takes none: its assigner does not depend on their size.
    """
    for section in sections(model):
        generator = section.get("anchor_generator") or section.get("prior_generator") or {}
        match type_of(generator):
            case "YOLOAnchorGenerator":
                return generator, [len(level) for level in generator["base_sizes"]]
            case "SSDAnchorGenerator":
                return generator, finest_levels([2 + 2 * len(ratios) for ratios in generator["ratios"]])
            case "AnchorGenerator":
                count = len(generator["ratios"]) * (generator.get("scales_per_octave") or len(generator["scales"]))
                return generator, finest_levels([count] * len(generator["strides"])) if count > 1 else []
    return {}, []
