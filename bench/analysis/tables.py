"""The tables that a study declares, and the files of all its tables.

They are written after every finished row, which leaves the figures and the page alone.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.cache import WrittenFiles, stamp_of, writable
from shipbench.analysis.columns import MODEL, column, from_paper, from_published, unscaled
from shipbench.analysis.contrasts import detectable, differences
from shipbench.analysis.notes import conditions, sentence
from shipbench.analysis.reference import reference
from shipbench.analysis.results import CONDITIONS, MACHINE, Results, leaders, one_machine, scored
from shipbench.analysis.rows import listed
from shipbench.analysis.standard_tables import (
    anchors_sheet,
    differences_sheet,
    effects_sheet,
    errors_sheet,
    verdicts_sheet,
)
from shipbench.evaluation.metrics import HEADLINE
from shipbench.records.folder import OutputFolder
from shipbench.reports.latex import document, latex
from shipbench.reports.plain import csv, frame_csv, markdown
from shipbench.reports.sheet import PLUS_MINUS, Sheet
from shipbench.reports.terminal import Screen
from shipbench.studies.tables import Table, split_column

_QUOTED = "\N{DOUBLE DAGGER}"


def declared(analysis: Analysis, table: Table) -> Sheet:
    """Our measurements, and the paper's figures under their own heading."""
    results, summary, rows = analysis.results, analysis.summary, list(table.rows)
    seeded = [key for key in table.columns if scored(key) and summary.loc[rows, f"{key}_sd"].notna().any()]
    facts = [*results.provenance, *CONDITIONS, "seeds", "short_schedule", "status"]
    values = summary.loc[rows, ["model", "label", *table.columns, *(f"{key}_sd" for key in seeded)]]

    papers = [table.paper.get(row, {}) for row in rows] + [row.figures for row in table.quoted]
    keys = [
        key
        for key in dict.fromkeys([*table.columns, *(key for row in papers for key in row)])
        if any(key in row for row in papers)
    ]
    shown = keys if results.beside_paper else []
    values = values.reset_index(drop=True)
    if shown:
        values = values.reindex(range(len(papers)))
        values["label"] = [*summary.loc[rows, "label"], *(row.title + _QUOTED for row in table.quoted)]
    for key in shown:
        values[f"paper_{key}"] = [unscaled(key, row[key]) if key in row else None for row in papers]
    references = _references(analysis, table)
    for key, figures in references.columns.items():
        values[f"published_{key}"] = pd.Series(figures, dtype=float)
    values = values.join(summary.loc[rows, facts].reset_index(drop=True))
    values["status"] = values["status"].fillna("quoted")

    group = "Measured here" if shown or references.columns else ""
    columns = [
        MODEL,
        *(replace(column(key), group=group, spread=f"{key}_sd" if key in seeded else None) for key in table.columns),
        *(from_published(key) for key in references.columns),
        *(from_paper(key, [row[key] for row in papers if key in row]) for key in shown),
    ]
    marks = {
        (rows.index(row), key): mark
        for key in table.columns
        for row, mark in leaders(results, summary, rows, key).items()
    }
    notes = _measure_notes(analysis, table)
    if seeded:
        notes.append(f"A value is the mean over seeds, {PLUS_MINUS} their standard deviation.")
    notes.append(references.note)
    if shown:
        notes.append("The paper's figures are quoted from it: they were not measured here.")
        notes.append(table.paper_note and sentence(table.paper_note))
        if table.quoted:
            notes.append(f"{_QUOTED} Quoted, not run: {listed(f'{row.title} ({row.source})' for row in table.quoted)}.")
    elif keys and not results.data.simulated:
        notes.append(f"The paper's figures are left out: they are for {results.study.paper_data}.")
    if table.ablation:
        notes.append(analysis.effects[table.name].obstacle)
    return analysis.sheet(table.name, table.title or table.name, columns, values, rows=rows, notes=notes, marks=marks)


class _References(NamedTuple):
    columns: dict[str, list[float | None]]
    note: str | None


def _references(analysis: Analysis, table: Table) -> _References:
    """shipbench's own results for these models, in those of the table's columns that it publishes."""
    results, keys = analysis.results, [key for key in table.columns if key in HEADLINE]
    by_name = {row.name: row for row in results.study.rows}
    found = {row: reference(results.manifest, by_name[row]) for row in table.rows if keys}
    known = {row: published for row, published in found.items() if published}
    if not known:
        return _References({}, None)
    short = results.names([row for row, published in known.items() if published.short])
    note = (
        f"Published: shipbench's own results for the same models, labels and split, with the "
        f"{listed(published.profile for published in known.values())} profile"
        + (f" and a short schedule for {listed(short)}" if short else "")
        + ". They were not measured here."
    )
    return _References({key: [known[row].scores[key] if row in known else None for row in found] for key in keys}, note)


def _measure_notes(analysis: Analysis, table: Table) -> list[str | None]:
    results = analysis.results
    measures, subsets = zip(*map(split_column, table.columns), strict=True)
    notes: list[str | None] = []
    if any(map(scored, table.columns)):
        notes += ["Accuracy is in percent, and AP is COCO's. A dash is a missing value."]
    if {"precision", "recall", "F1"} & {*measures}:
        notes.append("Precision, recall and F1 are at score 0.5 and IoU 0.5.")
    if "VOC_AP50" in measures:
        notes.append(f"VOC AP50 is PASCAL VOC's {results.voc} AP, with its one-pixel convention for IoU.")
    if absent := [subset for subset in subsets if subset and subset not in results.evidence.subsets]:
        notes.append(f"This test set has no {listed(absent)} images.")
    runs = results.runs[results.runs["model"].isin(table.rows) & results.runs["images_seen"].notna()]
    if "train_time" in measures and runs["train_time"].isna().any():
        notes.append("Training time leaves out the runs that shared their device with others.")
    accuracy = list(filter(scored, table.columns))
    headline = [key for key in accuracy if split_column(key)[0] in HEADLINE] or accuracy[:1]
    notes.append(detectable(differences(results, table, table.rows, headline)))
    if not all(
        one_machine(analysis.summary, results.finished(table.rows), key) for key in MACHINE.keys() & {*measures}
    ):
        notes.append("Times come from different hardware, and are not ranked across it.")
    return notes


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
        if (page := WrittenFiles(output.root, "page")).written.stamp not in ("", stamp):
            page.publish({}, "")
        WrittenFiles(output.root, "tables").publish({name: text.encode() for name, text in texts.items()}, stamp)
    return Tables(analysis, {sheet.name: sheet for sheet in sheets}, tuple(sheet.name for sheet in shown), stamp)
