"""The tables that a study declares."""

from shipbench.studies.strict import Strict


class Table(Strict):
    """One table of the report."""

    name: str
