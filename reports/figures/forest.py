"""Differences and their intervals."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from shipbench.reports.figures.style import BLUE, GREY, RED, grid, wrap


def forest(figure: Figure, differences: pd.DataFrame) -> None:
    """Columns: key, label, panel, delta, low, high, paper. A line for each key, and a panel for each metric."""
    labels = differences.drop_duplicates("key").set_index("key")["label"]
    groups = differences.groupby("panel", sort=False)
    panels = grid(figure, groups.ngroups, 3, 0.6 + 0.24 * len(labels), sharey=True)
    for axes, (title, group) in zip(panels, groups, strict=True):
        lines = labels.index.get_indexer(pd.Index(group["key"]))
        delta, low, high, paper = (100 * group[key].to_numpy(float) for key in ("delta", "low", "high", "paper"))
        colours = np.where((low > 0) | (high < 0), BLUE, GREY).tolist()
        axes.axvline(0, color="black", linewidth=0.6)
        axes.hlines(lines, low, high, colors=colours, linewidth=1.2)
        axes.scatter(delta, lines, s=16, c=colours, zorder=3)
        axes.scatter(paper, lines, s=20, marker="D", facecolors="none", edgecolors=RED, linewidths=0.8, zorder=4)
        axes.set_xlabel(wrap(str(title), 150 // (len(panels) + 1)))
        axes.set_yticks(range(len(labels)), [wrap(label, 34) for label in labels])
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
    keys = {
        "95% interval excludes zero": Line2D([], [], color=BLUE, marker="o", markersize=4),
        "95% interval holds zero": Line2D([], [], color=GREY, marker="o", markersize=4),
    }
    if differences["paper"].notna().any():
        keys["The paper's figure"] = Line2D([], [], color=RED, marker="D", markersize=4, fillstyle="none", linestyle="")
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=len(keys))
