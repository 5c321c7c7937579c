"""All that the tables, the figures and the prose of one report draw on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from shipbench.analysis.contrasts import Contrasts, ablation, differences
from shipbench.analysis.notes import conditions, warning
from shipbench.analysis.results import Results, summarise
from shipbench.reports.sheet import Column, Marks, Sheet


@dataclass(frozen=True, eq=False)
class Analysis:
    """A study's results, by run, by model and as comparisons."""

    results: Results
    summary: pd.DataFrame
    differences: Contrasts
    effects: dict[str, Contrasts]  # by the name of the ablation's table

    @classmethod
    def of(cls, results: Results) -> Self:
        summary, compared = summarise(results), differences(results, results.tables[0], results.entries)
        effects = {table.name: ablation(results, summary, table) for table in results.tables if table.ablation}
        return cls(results, summary, compared, effects)

    @property
    def featured(self) -> list[str]:
        """The finished rows that the study's tables picture, or else the baseline and the best other row."""
        results = self.results
        if declared := results.finished(dict.fromkeys(row for table in results.tables for row in table.pictured)):
            return declared
        rows = list(self.differences.rows) or results.finished()
        return rows[:1] + list(self.summary.loc[rows[1:], "AP"].dropna().nlargest(1).index)

    def sheet(
        self,
        name: str,
        title: str,
        columns: Sequence[Column],
        values: pd.DataFrame,
        *,
        rows: Sequence[str],
        notes: Sequence[str | None],
        marks: Marks | None = None,
    ) -> Sheet:
        """A table about `rows` that states, in print and in CSV, what its figures hold for."""
        results = self.results
        under = conditions(results, self.summary, rows)
        values = values.assign(**results.provenance).reset_index(drop=True)
        return Sheet(
            name, title, columns, values, marks or {}, [note for note in notes if note], under, warning(results)
        )
