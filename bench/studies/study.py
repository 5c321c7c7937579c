"""The schema of a study file."""

from typing import Any, Literal

from shipbench.studies.claims import Claim
from shipbench.studies.strict import Strict
from shipbench.studies.tables import Table


class Row(Strict):
    """One model of a study."""

    name: str
    title: str
    model: str | None = None
    options: dict[str, Any] = {}
    factors: dict[str, bool] = {}  # its place in an ablation


class Study(Strict):
    """A dataset, the rows to train on it, and what to report of them."""

    name: str
    title: str = ""
    paper: str | None = None  # the citation, where the study reproduces one
    paper_data: str | None = None  # the known dataset that the paper used; None if it is not public
    data: str | None = None
    note: str | None = None  # printed under every table
    voc_ap: Literal["all-point", "11-point"] | None = None  # also report VOC AP, labelled as such
    rows: tuple[Row, ...]
    tables: tuple[Table, ...] = ()
    claims: tuple[Claim, ...] = ()
