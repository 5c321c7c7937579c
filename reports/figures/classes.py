"""Figures with a part for each class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from shipbench.reports.figures.panels import model_lines
from shipbench.reports.figures.style import grid, wrap


def class_curves(figure: Figure, curves: pd.DataFrame) -> None:
    """Columns: panel, model, label, recall, precision."""
    lines = curves.assign(x=100 * curves["recall"], y=100 * curves["precision"])
    for axes in model_lines(figure, lines, "Precision (%)"):
        axes.set(xlabel="Recall (%)", xlim=(0, 100), ylim=(0, 101))


def confusion_matrices(figure: Figure, matrices: Sequence[tuple[str, pd.DataFrame]]) -> None:
    """Titled tables of shares, with a row for each true class and a column for each detected one."""
    size = len(matrices[0][1])
    panels = grid(figure, len(matrices), 2 if size <= 10 else 1, 2.8 if size <= 10 else 0.26 * size + 1)
    for axes, (title, shares) in zip(panels, matrices, strict=True):
        percent = 100 * shares.to_numpy()
        axes.imshow(percent, cmap="Blues", vmin=0, vmax=100)
        for row, column in np.argwhere(percent >= 0.5):
            value = percent[row, column]
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", size=7, color="w" if value > 55 else "k")
        across, down = ([wrap(name, 24) for name in names] for names in (shares.columns, shares.index))
        axes.set_xticks(range(size), across, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(size), down)
        axes.set(title=wrap(title, 44), xlabel="Detected as", ylabel="True class")
        axes.spines[:].set_visible(True)
        axes.tick_params(length=0)
