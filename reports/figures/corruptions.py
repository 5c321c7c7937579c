"""Accuracy against the strength of each corruption."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from shipbench.reports.figures.panels import model_lines
from shipbench.reports.figures.style import GREY
from shipbench.reports.sheet import MINUS


def against_strength(figure: Figure, points: pd.DataFrame, clean: Mapping[str, float]) -> None:
    """Columns: panel, model, label, x, y, spread. `clean` has each panel's strength that changes nothing."""
    panels = model_lines(figure, points, "AP50 (%)", marker="o")
    for axes, (heading, panel) in zip(panels, points.groupby("panel", sort=False), strict=True):
        for line, (_, model) in zip(axes.get_lines(), panel.groupby("model", sort=False), strict=True):
            low, high = model["y"] - model["spread"], model["y"] + model["spread"]
            axes.fill_between(model["x"], low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.axvline(clean[str(heading)], color=GREY, linewidth=0.7, linestyle="dotted")
        strengths = panel["x"].unique()
        axes.set_xticks(strengths, [f"{strength:g}".replace("-", MINUS) for strength in strengths])
        axes.set(title="", xlabel=heading)
    panels[0].set_ylim(bottom=0)
