"""The look that all figures share, and their files."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font
from PIL import Image

from shipbench.reports.plot import Plot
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


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """The installed font families that together print `text`, and the characters that none of them has."""
    families, missing = ["DejaVu Sans"], set(one_line(text))
    installed = (font for font in fontManager.ttflist if not font.name.startswith("Last Resort"))
    # A PDF embeds TrueType outlines best.
    order = sorted(installed, key=lambda font: (font.name != families[0], not font.fname.endswith(".ttf"), font.name))
    for font in order:
        if not missing:
            break
        if font.style == "normal" and font.weight == 400:
            with suppress(OSError, RuntimeError):  # matplotlib's list of fonts outlives their files
                face = FT2Font(font.fname)
                if found := {char for char in missing if face.get_char_index(ord(char))}:
                    families.append(font.name)
                    missing -= found
    return list(dict.fromkeys(families)), missing


def render(plot: Plot, warning: str | None, source: str, fonts: Sequence[str]) -> tuple[bytes, bytes]:
    """The PDF and the PNG, whatever the user's matplotlibrc says. A warning is drawn in, and the source is metadata."""
    with matplotlib.style.context(["default", _STYLE | {"font.family": list(fonts)}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # `fonts_for` has told the caller which
        figure = Figure(layout="constrained")
        canvas: Any = FigureCanvasAgg(figure)  # its methods have no types
        if foot := " ".join(filter(None, (warning, *plot.legend))):
            figure.supxlabel(wrap(foot, 150), x=0.005, ha="left", fontsize=6, color=RED if warning else GREY)
        plot.draw(figure)
        canvas.draw()
        figure.set_layout_engine(None)  # the layout costs as much as the drawing, and holds for both files
        pdf, png = io.BytesIO(), io.BytesIO()
        pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        pixels.save(png, "PNG", dpi=(figure.dpi, figure.dpi), compress_level=3)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Subject": source})
    return pdf.getvalue(), png.getvalue()
