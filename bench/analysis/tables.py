"""The tables that a study declares, and the files of all its tables.

They are written after every finished row, which leaves the figures and the page alone.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from shipbench.analysis import speeds
from shipbench.analysis.analysis import Analysis
from shipbench.analysis.cache import WrittenFiles, stamp_of, writable
from shipbench.analysis.classes import class_sheets
from shipbench.analysis.columns import MODEL, column, from_paper, from_published, unscaled
from shipbench.analysis.contrasts import detectable, differences
from shipbench.analysis.extra_tables import extra_sheets
from shipbench.analysis.methods import methods, table_notes
from shipbench.analysis.notes import conditions, per_megapixel, sentence, unranked
from shipbench.analysis.published_tables import agreement_sheet, references_for
from shipbench.analysis.results import CONDITIONS, QUOTED, SPEEDS, Results, leaders, scored
from shipbench.analysis.rows import listed, spanned
from shipbench.analysis.searches import searches_sheet
from shipbench.analysis.seeds import advice
from shipbench.analysis.standard_tables import (
    anchors_sheet,
    differences_sheet,
    effects_sheet,
    errors_sheet,
    operating_points_sheet,
)
from shipbench.analysis.verdict_tables import claim_sheets
from shipbench.evaluation.metrics import HEADLINE
from shipbench.records.folder import OutputFolder
from shipbench.reports.latex import document, latex, latex_text
from shipbench.reports.page import fragment
from shipbench.reports.plain import csv, frame_csv, markdown, markdown_text
from shipbench.reports.sheet import PLUS_MINUS, Column, Name, Sheet
from shipbench.reports.terminal import Screen
from shipbench.studies.tables import Table, split_column


def declared(analysis: Analysis, table: Table) -> Sheet:
    """Our measurements, and the paper's figures under their own heading."""
    results, summary, rows = analysis.results, analysis.summary, list(table.rows)
    seeded = [key for key in table.columns if scored(key) and summary.loc[rows, f"{key}_sd"].notna().any()]
    facts = [*results.provenance, *CONDITIONS, "seeds", "short_schedule", "status"]
    timings = [timing for row in rows for timing in results.rows.timings(row)]
    own = list(table.columns)
    if {*own} & {*SPEEDS} and not speeds.one_engine(timings) and summary.loc[rows, "eager_fps"].notna().any():
        own.append("eager_fps")
    ends = [key + end for key in own if key in SPEEDS for end in ("_low", "_high")]
    values = summary.loc[rows, ["model", "label", *own, *(f"{key}_sd" for key in seeded), *ends]]
    ranked = results.ranked(rows)
    values["label"] = [results.label(row, ranked) for row in rows]

    papers = [table.paper.get(row, {}) for row in rows] + [row.figures for row in table.quoted]
    keys = [
        key
        for key in dict.fromkeys([*table.columns, *(key for row in papers for key in row)])
        if any(key in row for row in papers)
    ]
    shown = keys if results.beside_paper else []
    values = values.reset_index(drop=True)
    if shown:
        labels = [*values["label"], *(row.title + QUOTED for row in table.quoted)]
        values = values.reindex(range(len(papers))).assign(label=labels)
    for key in shown:
        values[f"paper_{key}"] = [unscaled(key, row[key]) if key in row else None for row in papers]
    references = references_for(results, table)
    for key, figures in references.columns.items():
        values[f"published_{key}"] = pd.Series(list(figures), dtype=float)
    values = values.join(summary.loc[rows, facts].reset_index(drop=True))
    values["status"] = values["status"].fillna("quoted")

    design = [row.factors for name in rows for row in results.study.rows if row.name == name and table.ablation]
    factors = list(dict.fromkeys(factor for levels in design for factor in levels))
    for factor in factors:
        values[f"factor_{factor}"] = pd.Series([levels.get(factor, False) if levels else None for levels in design])

    quoted = dict(enumerate(table.quoted, len(rows))) if shown else {}
    apart = [key for key in shown if key not in own or any(key in row for row in papers[: len(rows)])]
    group = "Measured here" if apart and not quoted and not any(map(results.rows.is_published, rows)) else ""
    columns = [
        MODEL,
        *(Column(f"factor_{factor}", factor, ticks=True) for factor in factors),
        *(
            replace(
                column(key),
                group=group,
                spread=f"{key}_sd" if key in seeded else None,
                quote=f"paper_{key}" if key in shown else None,
            )
            for key in own
        ),
        *map(from_published, references.columns),
        *(from_paper(key, [row[key] for row in papers if key in row]) for key in apart),
    ]
    marks = {(rows.index(row), key): mark for key in own for row, mark in leaders(results, summary, rows, key).items()}
    notes = [*_measure_notes(analysis, table), unranked(results, rows, ranked[0]) if ranked else None]
    if seeded:
        notes.append(f"A value is the mean over seeds, {PLUS_MINUS} their standard deviation.")
    notes += references.notes
    if shown:
        notes.append("The paper's figures are quoted from it: they were not measured here.")
        notes.append(table.paper_note and sentence(table.paper_note))
        if table.quoted:
            notes.append(f"{QUOTED} Quoted, not run: {listed(f'{row.title} ({row.source})' for row in table.quoted)}.")
    elif keys and not results.data.simulated:
        notes.append(f"The paper's figures are left out: they are for {results.study.paper_data}.")
    if table.ablation:
        notes.append(analysis.effects[table.name].obstacle)
    title, legend = table.title or table.name, _legend(results, table, bool(seeded))
    sheet = analysis.sheet(table.name, title, columns, values, rows=rows, notes=notes, legend=legend, marks=marks)
    names = {**sheet.names, **{place: Name(row.title, row.latex_title, row.cite) for place, row in quoted.items()}}
    return replace(sheet, quoted=tuple(quoted), names=names, latex_title=table.latex_title, width=table.width)


def _legend(results: Results, table: Table, seeded: bool) -> list[str | None]:
    counts = sorted({len(results.keys[row]) for row in results.finished(table.rows)})
    seeds = f"mean {PLUS_MINUS} SD of {spanned(map(str, counts))} seeds" if seeded else "one seed"
    timed = {*table.columns} & {*SPEEDS}
    return [
        f"Accuracy in %, {seeds}." if counts and any(map(scored, table.columns)) else None,
        per_megapixel(results) if timed else None,
        "Speeds are not ranked." if timed and results.why_no_speeds(results.ranked(table.rows)) else None,
    ]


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
    if absent := [subset for subset in subsets if subset and results.finished() and not results.evidence.has(subset)]:
        notes.append(f"This test set has no subset or class named {listed(absent)}.")
    runs = results.runs[results.runs["model"].isin(table.rows) & results.runs["images_seen"].notna()]
    if "train_time" in measures and runs["train_time"].isna().any():
        notes.append("Training time leaves out the runs that shared their device with others.")
    accuracy = list(filter(scored, table.columns))
    headline = [key for key in accuracy if split_column(key)[0] in HEADLINE] or accuracy[:1]
    notes.append(detectable(differences(results, table, table.rows, headline)))
    if {*measures} & {*SPEEDS}:
        notes += _speed_notes(results, table)
    if "train_time" in measures and runs["train_hardware"].nunique() > 1:
        notes.append("Training times come from different hardware, and are not ranked across it.")
    return notes


def _speed_notes(results: Results, table: Table) -> list[str | None]:
    timings = [timing for row in table.rows for timing in results.rows.timings(row)]
    notes: list[str | None] = [speeds.METHOD if any(map(speeds.frame_rate, timings)) else None]
    if reason := results.why_no_speeds(results.ranked(table.rows)):
        remedy = "" if results.manifest.packed else " `shipbench speed` on this folder times them together."
        notes.append(f"Speeds are not ranked. {reason}{remedy}")
    elif reason := results.why_no_speeds(table.rows):
        notes.append(f"The speeds of the rows that are not ranked do not compare with the rest. {reason}")
    elif not speeds.one_engine(timings):
        notes.append("The rows ran on different engines. Compare them by FPS (eager), which is in plain PyTorch.")
    return notes


RESULTS = "results.csv"


@dataclass(frozen=True, eq=False)
class Tables:
    """What `write_tables` wrote. Rich and notebooks show it as the study's tables with their notes."""

    analysis: Analysis
    sheets: dict[str, Sheet]  # every table, by name
    shown: tuple[str, ...]  # those that the terminal gets
    stamp: str

    @property
    def results(self) -> pd.DataFrame:
        """A row for each model and seed, as in `results.csv`."""
        return self.analysis.results.runs

    def __rich__(self) -> Screen:
        return Screen([self.sheets[name] for name in self.shown], self._remarks())

    def _repr_html_(self) -> str:
        return fragment([self.sheets[name] for name in self.shown], self._remarks())

    def _remarks(self) -> list[str]:
        return [*conditions(self.analysis.results, self.analysis.summary), advice(self.analysis.results) or ""]


def _sheets(analysis: Analysis) -> tuple[list[Sheet], list[Sheet]]:
    """The tables for the terminal, and the rest."""
    tables = analysis.results.tables
    own = (sheet for table in tables for sheet in (declared(analysis, table), effects_sheet(analysis, table)))
    standard = (differences_sheet(analysis), operating_points_sheet(analysis), errors_sheet(analysis))
    taken = {table.name.lower() for table in tables}  # a study's own table keeps its name
    extra, more = (
        [replace(sheet, name=f"_{sheet.name}") if sheet.name.lower() in taken else sheet for sheet in sheets]
        for sheets in (
            (*extra_sheets(analysis), *filter(None, [searches_sheet(analysis), agreement_sheet(analysis)])),
            (*filter(None, standard), *class_sheets(analysis), *claim_sheets(analysis)),
        )
    )
    return [sheet for sheet in (*own, anchors_sheet(analysis), *extra) if sheet], more


def write_tables(folder: str | Path) -> Tables:
    """Write `results.csv`, and under `tables/` the methods and each table as Markdown, CSV and LaTeX.

    A page and figures that were made from other results are removed, since they would now contradict the tables.
    """
    output = OutputFolder(Path(folder).expanduser())
    with writable(output.root):
        results = Results(output)
        stamp, analysis = stamp_of(output, results.planned), Analysis.of(results)
        shown, more = _sheets(analysis)
        sheets = [*shown, *more]

        full = methods(analysis) | table_notes(sheets)
        file = "_methods" if any(sheet.name.lower() == "methods" for sheet in sheets) else "methods"
        texts = {RESULTS: frame_csv(results.runs), "tables/all.tex": document(sheets, full)}
        texts |= {f"tables/{file}.md": markdown_text(full), f"tables/{file}.tex": latex_text(full)}
        for sheet in sheets:
            forms = {"md": markdown(sheet, f"{file}.md"), "csv": csv(sheet), "tex": latex(sheet)}
            texts |= {f"tables/{sheet.name}.{kind}": text for kind, text in forms.items()}
        if (page := WrittenFiles(output.root, "page")).written.stamp not in ("", stamp):
            page.publish({}, "")
        WrittenFiles(output.root, "tables").publish({name: text.encode() for name, text in texts.items()}, stamp)
    return Tables(analysis, {sheet.name: sheet for sheet in sheets}, tuple(sheet.name for sheet in shown), stamp)
