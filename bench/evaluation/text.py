"""Scores as plain text for a terminal."""

from collections.abc import Sequence

from shipbench.evaluation.metrics import Metric, VocMethod

MISSING = "-"


def percent(fraction: float | None, sign: str = "") -> str:
    return MISSING if fraction is None else f"{fraction * 100:{sign}.1f}"


def heading(metric: Metric, voc: VocMethod | None) -> str:
    return f"VOC AP50 ({voc})" if metric == "VOC_AP50" else metric


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table with its first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
