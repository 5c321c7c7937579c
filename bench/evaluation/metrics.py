"""The metrics, by name. This module imports nothing heavy, so that a study file can be checked against it."""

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
