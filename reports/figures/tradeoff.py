"""Accuracy against a cost."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter
from matplotlib.transforms import Bbox

from shipbench.reports.figures.style import BLUE, GREY, RED, grid, wrap

# Where a label may sit, nearest first: an offset from its point in points, and its alignment.
_PLACES = [
    (side * across, up, "left" if side > 0 else "right")
    for across, rise in ((5, 0), (4, 7), (9, 15), (14, 24), (20, 33), (26, 42), (32, 52))
    for up in dict.fromkeys((rise, -rise))
    for side in (1, -1)
]


def _label(axes: Axes, points: pd.DataFrame) -> None:
    """Put each label at the nearest place where it covers least."""
    scale = axes.figure.dpi / 72
    centres = axes.transData.transform(points[["cost", "accuracy"]].to_numpy(float))
    taken = [Bbox.from_bounds(x - 3 * scale, y - 3 * scale, 6 * scale, 6 * scale) for x, y in centres]
    for (x, y), point in zip(centres, points.to_dict("records"), strict=True):
        anchor = (point["cost"], point["accuracy"])
        probe = axes.text(*anchor, wrap(point["label"], 30), fontsize=6.5)
        width, height = probe.get_window_extent().size
        probe.remove()
        frames = [
            Bbox.from_bounds(x + across * scale - width * (across < 0), y + up * scale - height / 2, width, height)
            for across, up, _ in _PLACES
        ]
        clashes = [
            frame.count_overlaps(taken) + 10 * (axes.bbox.count_contains(frame.corners()) < 4) for frame in frames
        ]
        choice = clashes.index(min(clashes))
        across, up, align = _PLACES[choice]
        leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkA": 0, "relpos": (across < 0, 0.5)}
        axes.annotate(
            probe.get_text(),
            anchor,
            (across, up),
            textcoords="offset points",
            ha=align,
            va="center",
            fontsize=6.5,
            arrowprops=leader if abs(up) > 7 else None,
        ).set_in_layout(False)
        taken.append(frames[choice].padded(scale))


def tradeoff(figure: Figure, points: pd.DataFrame, cost: str, accuracy: str) -> None:
    """Columns: label, panel, cost, accuracy, low, high, featured, hollow. Only like costs share a panel."""
    points = points.assign(**{key: 100 * points[key] for key in ("accuracy", "low", "high")})
    groups = points.groupby("panel", sort=False)
    panels = grid(figure, groups.ngroups, 1, 3.3, sharey=True)
    for axes, (title, group) in zip(panels, groups, strict=True):
        colours = [RED if featured else BLUE for featured in group["featured"]]
        faces = ["white" if hollow else colour for hollow, colour in zip(group["hollow"], colours, strict=True)]
        axes.vlines(group["cost"], group["low"], group["high"], colors=colours, linewidth=0.7, alpha=0.45)
        axes.scatter(group["cost"], group["accuracy"], s=18, facecolors=faces, edgecolors=colours, zorder=3)
        span = group["cost"].max() / group["cost"].min()
        if span > 4:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 1000 else (1,)))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.margins(0.12, 0.08)
        axes.set(xlabel=cost, ylabel=accuracy, title=wrap(str(title), 110) if len(panels) > 1 else "")
        axes.grid()
    figure.draw_without_rendering()  # labels are placed in the final layout
    figure.set_layout_engine(None)
    for axes, (_, group) in zip(panels, groups, strict=True):
        _label(axes, group.sort_values("featured", ascending=False, kind="stable"))
