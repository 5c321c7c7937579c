"""Precision against recall, loss and validation AP against training, and the trials of a search."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from shipbench.reports.figures.style import BLUE, COLOURS, RED, WIDTH, grid, wrap

_LOSSES = {"train": ("Training", BLUE), "val": ("Validation", RED)}
_DASHES = ("solid", (0, (4, 1.5)), (0, (1, 1.2)), "dashdot")


def line_style(index: int) -> dict[str, Any]:
    """Tells up to 28 models apart."""
    cycle, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[cycle % len(_DASHES)]}


def pr_curves(figure: Figure, curves: pd.DataFrame) -> None:
    """Columns: model, label, recall, precision."""
    axes = _by_model(figure, curves.assign(x=100 * curves["recall"], y=100 * curves["precision"]))
    axes.set(xlabel="Recall (%)", ylabel="Precision (%)", xlim=(0, 100), ylim=(0, 101))


def validation_curves(figure: Figure, curves: pd.DataFrame) -> None:
    """Columns: model, label, images, AP, and the seeds' low and high."""
    percent = {"y": 100 * curves["AP"], "low": 100 * curves["low"], "high": 100 * curves["high"]}
    axes = _by_model(figure, curves.assign(x=curves["images"] / 1000, **percent), marker=".")
    axes.set(xlabel="Images seen (thousands)", ylabel="Validation AP (%)", xlim=(0, None), ylim=(0, None))


def _by_model(figure: Figure, curves: pd.DataFrame, marker: str = "") -> Axes:
    """Columns: model, label, x, y, and perhaps a band from low to high. The legend keeps the order of the rows."""
    models = curves.groupby("model", sort=False)
    figure.set_size_inches(WIDTH, max(3.8, 0.8 + 0.17 * models.ngroups))
    axes = figure.subplots()
    lines, labels = [], []
    for index, (_, curve) in enumerate(models):
        style = line_style(index)
        lines += axes.plot(curve["x"], curve["y"], marker=marker, **style)
        if "low" in curve:
            axes.fill_between(curve["x"], curve["low"], curve["high"], color=style["color"], alpha=0.15, linewidth=0)
        labels.append(wrap(curve["label"].iloc[0], 44))
    axes.grid()
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1.02, 1), handlelength=2.8, borderaxespad=0)
    return axes


def loss_curves(figure: Figure, points: pd.DataFrame) -> None:
    """Columns: model, label, seed, images, train, val. Each model has its own panel, as it has its own loss."""
    models = points.groupby("model", sort=False)
    columns = 3 if models.ngroups in (5, 6) else 4
    panels = grid(figure, models.ngroups, columns, 1.35 if models.ngroups > columns else 2.1)
    for index, (axes, (_, model)) in enumerate(zip(panels, models, strict=True)):
        for _, run in model.groupby("seed"):
            for key, (_, colour) in _LOSSES.items():
                known = run.dropna(subset=key)
                marker = "." if len(known) < 3 else None
                axes.plot(known["images"] / 1000, known[key], color=colour, linewidth=0.9, marker=marker)
        # An early loss can be a thousand times the rest, and would flatten the whole curve.
        settled = model[["train", "val"]].median().max()
        if axes.get_ylim()[1] > 2 * settled > 0:
            axes.set_ylim(0, 2 * settled)
        axes.set_xlim(left=0)
        axes.set_title(wrap(model["label"].iloc[0], 26), y=1, pad=3)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        if index % columns == 0:
            axes.set_ylabel("Loss")
        if index + columns >= len(panels):
            axes.set_xlabel("Images seen (thousands)")
    keys = {name: Line2D([], [], color=colour) for key, (name, colour) in _LOSSES.items() if points[key].notna().any()}
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=2)


def search_curves(figure: Figure, points: pd.DataFrame) -> None:
    """Columns: model, label, line, lr, AP, chosen. A panel for each model."""
    models, lines = points.groupby("model", sort=False), sorted(set(points["line"]), key=lambda line: (len(line), line))
    panels = grid(figure, models.ngroups, 4, 1.5 if models.ngroups > 4 else 2.1)
    for index, (axes, (_, model)) in enumerate(zip(panels, models, strict=True)):
        for line, trials in model.sort_values("lr").groupby("line"):
            axes.plot(trials["lr"], 100 * trials["AP"], marker=".", **line_style(lines.index(line)))
        best = model[model["chosen"]]
        axes.scatter(best["lr"], 100 * best["AP"], s=60, marker="*", color="black", zorder=3)
        rates = sorted(set(model["lr"]))
        rates = rates[:: -(-len(rates) // 4)]
        axes.set(xscale="log", title=wrap(model["label"].iloc[0], 26), ylabel="" if index % 4 else "Validation AP (%)")
        axes.set(xlabel="Learning rate" if index + 4 >= len(panels) else "")
        axes.set_xticks(rates, [f"{rate:g}" for rate in rates])
        axes.minorticks_off()
    keys = [Line2D([], [], **line_style(index)) for index in range(len(lines))]
    figure.legend(keys, [wrap(line, 30) for line in lines], loc="outside upper center", ncols=min(len(lines), 5))
