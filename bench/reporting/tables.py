"""Write a study's tables. This runs after every finished row, so it leaves the figures and the page alone."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from shipbench.records.folder import OutputFolder
from shipbench.reporting.analysis import Analysis
from shipbench.reporting.conditions import conditions
from shipbench.reporting.declared import declared
from shipbench.reporting.ledger import Ledger, stamp_of, writable
from shipbench.reporting.results import Results
from shipbench.reporting.standard import anchors_sheet, differences_sheet, effects_sheet, errors_sheet, verdicts_sheet
from shipbench.reports.latex import document, latex
from shipbench.reports.plain import csv, frame_csv, markdown
from shipbench.reports.sheet import Sheet
from shipbench.reports.terminal import Screen

RESULTS = "results.csv"


@dataclass(frozen=True, eq=False)
class Tables:
    """What `write_tables` wrote. Rich prints it as the study's tables with their notes."""

    analysis: Analysis
    sheets: dict[str, Sheet]  # every table, by name
    shown: tuple[str, ...]  # those that the terminal gets
    stamp: str

    @property
    def results(self) -> pd.DataFrame:
        """A row for each model and seed, as in `results.csv`."""
        return self.analysis.results.runs

    def __rich__(self) -> Screen:
        results = self.analysis.results
        under = conditions(results, self.analysis.summary, list(results.entries))
        return Screen([self.sheets[name] for name in self.shown], under)


def write_tables(folder: str | Path) -> Tables:
    """Write `results.csv`, and each table as Markdown, CSV and LaTeX under `tables/`.

    A page and figures that were made from other results are removed, since they would now contradict the tables.
    """
    output = OutputFolder(Path(folder).expanduser())
    with writable(output.root):
        results = Results(output)
        stamp, analysis = stamp_of(output, results.manifest), Analysis.of(results)
        own = (
            sheet for table in results.tables for sheet in (declared(analysis, table), effects_sheet(analysis, table))
        )
        shown = [sheet for sheet in (*own, anchors_sheet(analysis)) if sheet]
        more = (differences_sheet(analysis), errors_sheet(analysis), verdicts_sheet(analysis))
        sheets = [*shown, *filter(None, more)]

        texts = {RESULTS: frame_csv(results.runs), "tables/all.tex": document(sheets)}
        for sheet in sheets:
            texts |= {
                f"tables/{sheet.name}.{kind}": form(sheet)
                for kind, form in (("md", markdown), ("csv", csv), ("tex", latex))
            }
        if (page := Ledger(output.root, "page")).written.stamp not in ("", stamp):
            page.publish({}, "")
        Ledger(output.root, "tables").publish({name: text.encode() for name, text in texts.items()}, stamp)
    return Tables(analysis, {sheet.name: sheet for sheet in sheets}, tuple(sheet.name for sheet in shown), stamp)
