"""All that the tables, the figures and the prose of one report draw on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from shipbench.analysis.contrasts import Contrasts, ablation, differences
from shipbench.analysis.notes import flag, sentence
from shipbench.analysis.results import MARKS, Results, summarise
from shipbench.reports.sheet import Column, Marks, Name, Sheet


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
        legend: Sequence[str | None] = (),
        marks: Marks | None = None,
    ) -> Sheet:
        """A table about `rows`. Its `notes` go to the methods, and a short `legend` stands under it."""
        results = self.results
        values = values.assign(**results.provenance).reset_index(drop=True)
        declared = {row.name: Name(results.titles[row.name], row.latex_title, row.cite) for row in results.study.rows}
        names = {place: declared[row] for place, row in enumerate(values.get("model", ())) if row in declared}
        labels = enumerate(values["label"] if "model" in values and "label" in values else ())
        ends = "".join(
            label.removeprefix(names[place].title) if place in names else label[-1] for place, label in labels
        )
        single = any(len(results.keys[row]) == 1 for row in results.whole(rows))
        line = [
            *legend,
            "With one seed, an interval leaves out training noise." * (single and any(one.bounds for one in columns)),
            *(f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in ends),
            "The data have faults that change scores: see the methods." * bool(results.data.cautions),
            results.study.note and sentence(results.study.note),
        ]
        full, short = (list(filter(None, texts)) for texts in (notes, line))
        return Sheet(name, title, columns, values, marks or {}, full, short, flag(results), names=names)
