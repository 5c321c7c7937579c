"""Panels that each have a line for every model, under one legend."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shipbench.reports.figures.curves import line_style
from shipbench.reports.figures.style import grid, wrap


def model_lines(figure: Figure, lines: pd.DataFrame, measure: str, marker: str | None = None) -> list[Axes]:
    """Columns: panel, model, label, x, y. Returns the panels, in the order of the rows."""
    panels, models = lines.groupby("panel", sort=False), list(dict.fromkeys(lines["model"]))
    columns = 3 if panels.ngroups in (5, 6, 9) else 4
    drawn, keys = grid(figure, panels.ngroups, columns, 1.7, sharey=True), {}
    for number, (axes, (title, panel)) in enumerate(zip(drawn, panels, strict=True)):
        for model, line in panel.groupby("model", sort=False):
            (handle,) = axes.plot(line["x"], line["y"], marker=marker, markersize=3, **line_style(models.index(model)))
            keys[model] = handle, wrap(line["label"].iloc[0], 30)
        axes.set(title=wrap(str(title), 28), ylabel=measure if number % columns == 0 else None)
        axes.grid()
    figure.set_figheight(figure.get_figheight() + 0.16 * -(-len(models) // 4))
    figure.legend(*zip(*keys.values(), strict=True), loc="outside upper center", ncols=4, handlelength=2.8)
    return drawn
