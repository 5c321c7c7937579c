"""All that the tables, the figures and the prose of one report draw on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from shipbench.analysis.contrasts import Contrasts, ablation, differences
from shipbench.analysis.notes import flag, sentence
from shipbench.analysis.results import Results, summarise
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
        """The finished rows that the study's tables picture, or else the baseline and the best other row.

        A row that was trained here comes before one that was only filled in.
        """
        results = self.results
        if declared := results.finished(dict.fromkeys(row for table in results.tables for row in table.pictured)):
            return declared
        rows = list(self.differences.rows) or results.finished()
        others = results.trained_here(rows[1:]) or rows[1:]
        others = [row for row in others if row in results.ranked()] or others
        return rows[:1] + list(self.summary.loc[others, "AP"].dropna().nlargest(1).index)

    @property
    def pictured(self) -> list[str]:
        """The featured rows that have boxes; others make up for those that were only filled in."""
        own, featured = self.results.trained_here(), self.featured
        return list(dict.fromkeys([*self.results.trained_here(featured), *own]))[: len(featured)]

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
        for place, row in enumerate(values.get("model", ())):
            if own := results.rows.own_splits(row):
                values.loc[place, "split"] = " ".join(dict.fromkeys(one.fingerprint for one in own))
                values.loc[place, "leaked_images"] = results.rows.leaked(row)
        declared = {row.name: Name(row.title or row.name, row.latex_title, row.cite) for row in results.study.rows}
        names = {place: declared[row] for place, row in enumerate(values.get("model", ())) if row in declared}
        labels = [*values.get("label", ()), *(one.heading for one in columns if one.key != "label")]
        single = any(len(results.keys[row]) == 1 for row in results.whole(rows))
        line = [
            *legend,
            "With one seed, an interval leaves out training noise." * (single and any(one.bounds for one in columns)),
            *results.key_to(labels),
            "The data have faults that change scores: see the methods." * bool(results.data.cautions),
            results.study.note and sentence(results.study.note),
        ]
        full, short = (list(filter(None, texts)) for texts in (notes, line))
        return Sheet(name, title, columns, values, marks or {}, full, short, flag(results), names=names)
