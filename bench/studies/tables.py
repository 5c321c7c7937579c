"""The tables that a study declares."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from shipbench.evaluation.metrics import ALL_METRICS
from shipbench.studies.citing import Cite, Latex
from shipbench.studies.recipe import Strict

COSTS = ("params", "gflops", "fps", "latency", "train_time")
COLUMNS = (*ALL_METRICS, *COSTS)
DEFAULT_COLUMNS = ("recall", "precision", "F1", "AP", "AP50", "AP75", "APs", "params", "fps")
RESERVED = ("verdicts", "differences", "anchors", "errors", "all", "all-rows")  # the report's own tables


def split_column(column: str) -> tuple[str, str | None]:
    """'AP50@inshore' -> ('AP50', 'inshore'); 'AP50' -> ('AP50', None)."""
    metric, _, subset = column.partition("@")
    return metric, subset or None


def _known_column(column: str) -> str:
    metric, subset = split_column(column)
    if metric not in COLUMNS or column.endswith("@"):
        raise ValueError(f"there is no column {column!r}. Choose from {', '.join(COLUMNS)}")
    if subset and metric in COSTS:
        raise ValueError(f"{metric} is not measured on a subset. Remove '@{subset}'")
    return column


def _file_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("a table's name is its file's name. Use up to 64 letters, digits, '-' and '_'")
    if name.lower() in RESERVED or name.lower().endswith("-effects"):
        raise ValueError(f"the report writes a table of its own under the name {name!r}. Choose another")
    return name


Column = Annotated[str, AfterValidator(_known_column)]
Figures = dict[Column, float]  # in the units that a table prints: percent, millions, milliseconds, seconds


class Quoted(Strict):
    """A row that is only quoted from another paper. It is never run, ranked or compared."""

    title: str
    latex_title: Latex | None = None
    source: str
    cite: Cite | None = None
    figures: Figures


class Table(Strict):
    """One table of the report."""

    name: Annotated[str, AfterValidator(_file_name)]
    title: str = ""
    latex_title: Latex | None = None
    width: Literal["column", "page"] | None = None  # in a two-column paper; by default, a column if it fits
    rows: tuple[str, ...] = ()  # empty for all of the study's; every row that another key names is among them
    columns: Annotated[tuple[Column, ...], Field(min_length=1)] = DEFAULT_COLUMNS
    paper: dict[str, Figures] = {}  # row -> the figures that the paper gives for it
    quoted: tuple[Quoted, ...] = ()
    paper_note: str | None = None  # how the paper got them; printed wherever they are
    baseline: str | None = None  # the row that the others' differences are taken from; by default the first
    pictured: tuple[str, ...] = ()  # the rows whose detections and Grad-CAM maps are drawn
    ablation: bool = False  # also report the effects of the rows' `factors`

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key, names in (("rows", self.rows), ("columns", self.columns), ("pictured", self.pictured)):
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"`{key}` holds {repeated[0]!r} twice. Remove one")
        for name, key in self.named.items():
            if self.rows and name not in self.rows:
                raise ValueError(f"`{key}` names {name!r}, which the table's `rows` do not list. Add it there")
        return self

    @property
    def named(self) -> dict[str, str]:
        """Each row that the table names, with a key that names it."""
        baseline = () if self.baseline is None else (self.baseline,)
        keys = {"rows": self.rows, "paper": tuple(self.paper), "baseline": baseline, "pictured": self.pictured}
        return {name: key for key, names in keys.items() for name in names}
