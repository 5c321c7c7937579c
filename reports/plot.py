"""A figure as data. It imports no matplotlib, so that tables are written without it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    """A figure that is yet to be drawn."""

    name: str
    caption: str
    draw: Callable[["Figure"], None]
    photograph: bool = False
    legend: Sequence[str] = ()  # what the marks after its rows' names mean
