"""Anchors over the boxes that they should cover."""

import pandas as pd
from matplotlib.figure import Figure

from shipbench.reports.figures.style import BLUE, RED, grid, wrap


def anchor_clusters(figure: Figure, anchors: pd.DataFrame, boxes: pd.DataFrame) -> None:
    """Both have columns width and height; `anchors` also has label, which names each set."""
    sets = anchors.groupby("label", sort=False)
    panels = grid(figure, sets.ngroups, 2 if sets.ngroups == 4 else 3, 2.5, sharex=True, sharey=True)
    limit = 1.05 * pd.concat([anchors, boxes])[["width", "height"]].max().max()
    for axes, (label, members) in zip(panels, sets, strict=True):
        cloud = axes.scatter(boxes["width"], boxes["height"], s=3, color=BLUE, alpha=0.3, linewidths=0, rasterized=True)
        crosses = axes.scatter(
            members["width"], members["height"], s=36, marker="X", color=RED, edgecolors="white", linewidths=0.5
        )
        axes.set(title=wrap(str(label), 36), xlabel="Width (input pixels)", xlim=(0, limit), ylim=(0, limit))
    panels[0].set_ylabel("Height (input pixels)")
    figure.legend([cloud, crosses], ["Training boxes", "Anchors"], loc="outside upper center", ncols=2, markerscale=1.4)
