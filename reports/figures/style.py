"""The look that all figures share, and their files."""

import io
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from shipbench.reports.sheet import one_line

WIDTH = 7.0  # inches: both columns of a journal's page

# Okabe and Ito's palette for colour-blind readers, without its yellow, which white paper swallows.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED = COLOURS[:2]
GREY = "#777777"

_STYLE: dict[str, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E4E4E4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "figure.dpi": 200,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a row's title may hold dollar signs
}


@dataclass(frozen=True)
class Files:
    """A figure's two files."""

    pdf: bytes
    png: bytes


def grid(figure: Figure, count: int, columns: int, height: float, **shared: Any) -> list[Axes]:
    """`count` panels, each `height` inches tall, in reading order."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure.set_size_inches(WIDTH, rows * height + 0.5)
    panels = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def wrap(text: str, width: int) -> str:
    """A label on at most three lines."""
    return textwrap.fill(one_line(text), width, max_lines=3, placeholder="...")


def render(draw: Callable[[Figure], None], source: str) -> Files:
    """Draw a figure whatever the user's matplotlibrc says, with `source` in small print along its foot."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(layout="constrained")
        canvas = FigureCanvasAgg(figure)
        figure.supxlabel(textwrap.fill(one_line(source), 150), x=0.005, ha="left", fontsize=5.5, color=GREY)
        draw(figure)
        canvas.draw()
        figure.set_layout_engine(None)  # the layout costs as much as the drawing, and holds for both files
        pdf, png = io.BytesIO(), io.BytesIO()
        pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        pixels.save(png, "PNG", dpi=(figure.dpi, figure.dpi), compress_level=3)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Files(pdf.getvalue(), png.getvalue())
