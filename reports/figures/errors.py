"""What kinds of mistake each model makes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shipbench.reports.figures.style import BLUE, COLOURS, grid, wrap


def error_types(figure: Figure, counts: pd.DataFrame) -> None:
    """A row for each model, indexed by its label, and a column for each kind. The last column holds the misses."""
    (axes,) = grid(figure, 1, 1, 0.7 + 0.22 * len(counts))
    lines, left = np.arange(len(counts)), np.zeros(len(counts))
    colours = [*COLOURS[1:][: counts.shape[1] - 1], BLUE]
    bars = []
    for kind, colour in zip(counts, colours, strict=True):
        bars.append(axes.barh(lines, counts[kind], 0.7, left, color=colour, linewidth=0)[0])
        left = left + counts[kind].to_numpy(float)
    axes.set_yticks(lines, [wrap(label, 34) for label in counts.index])
    axes.set(xlabel="Errors on the test set", xlim=(0, max(1, 1.03 * left.max())), ylim=(len(counts) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    figure.legend(bars, counts.columns.tolist(), loc="outside upper center", ncols=len(bars))
