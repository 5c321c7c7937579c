"""The metrics by name, and as text. Nothing heavy is imported, so that a study file can be checked against them."""

from collections.abc import Sequence
from typing import Literal, get_args

Metric = Literal["AP", "AP50", "AP75", "APs", "APm", "APl", "precision", "recall", "F1", "VOC_AP50"]
VocMethod = Literal["all-point", "11-point"]

ALL_METRICS: tuple[Metric, ...] = get_args(Metric)
METRICS: tuple[Metric, ...] = ALL_METRICS[:-1]  # VOC AP is reported only where it is asked for
AP_METRICS: tuple[Metric, ...] = ALL_METRICS[:6]
HEADLINE: tuple[Metric, ...] = ("AP", "AP50")  # what summaries and references quote


def reported(voc: VocMethod | None) -> tuple[Metric, ...]:
    """The nine usual metrics, and VOC AP if a method is named for it."""
    return ALL_METRICS if voc else METRICS


MISSING = "-"


def percent(fraction: float | None, sign: str = "") -> str:
    return MISSING if fraction is None else f"{fraction * 100:{sign}.1f}"


def heading(metric: Metric, voc: VocMethod | None) -> str:
    return "VOC AP50" + (f" ({voc})" if voc else "") if metric == "VOC_AP50" else metric


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table with its first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
