"""The published results beside a study's own: in columns of their own, and as a check of the rows trained here."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.columns import MODEL
from shipbench.analysis.reference import reference
from shipbench.analysis.results import Results
from shipbench.analysis.rows import listed
from shipbench.evaluation.metrics import HEADLINE
from shipbench.evaluation.scores import score
from shipbench.evaluation.table import Matches
from shipbench.records.schema import MATCHES
from shipbench.reports.sheet import Column, Sheet
from shipbench.statistics.intervals import ALPHA, Noise
from shipbench.studies.tables import Table


class References(NamedTuple):
    columns: Mapping[str, Sequence[float | None]]  # for each of a table's rows
    notes: Sequence[str]


def references_for(results: Results, table: Table) -> References:
    """The accuracy of the same models, where no row is filled in; and the speeds of the rows that are."""
    if not any(map(results.rows.is_published, table.rows)):
        return _accuracy(results, table)
    # The rows trained here get theirs too, since only speeds from one machine compare.
    timings = [results.folder.timing(own[0].key) if (own := results.published.get(row)) else None for row in table.rows]
    if not (machines := [str(timing.hardware) for timing in timings if timing]):
        return References({}, ())
    columns = {
        "fps": [timing.fps if timing else None for timing in timings],
        "latency": [1000 / timing.fps if timing else None for timing in timings],
    }
    shown = {key: values for key, values in columns.items() if key in table.columns}
    note = f"Published speeds were measured on {listed(machines)}, and do not compare with those measured here."
    return References(shown, [note] if shown else ())


def _accuracy(results: Results, table: Table) -> References:
    keys, by_name = [key for key in table.columns if key in HEADLINE], {row.name: row for row in results.study.rows}
    found = {row: reference(results.manifest, by_name[row]) for row in table.rows if keys}
    if not (known := {row: published for row, published in found.items() if published}):
        return References({}, ())
    note = (
        "Published: shipbench's own results for the same models, labels and split, with the "
        f"{listed(published.profile for published in known.values())} profile. They were not measured here."
    )
    return References(
        {key: [known[row].scores[key] if row in known else None for row in found] for key in keys}, [note]
    )


def agreement(results: Results) -> pd.DataFrame:
    """Each row trained here against the published seeds of the same run, in AP.

    The test images are the same, so only the seeds differ. One model has one spread, which either side may tell.
    """
    found = []
    for row in results.trained_here(results.published):
        ours = results.runs.loc[results.runs["model"] == row, "AP"].dropna().tolist()
        tables = (Matches.load(results.folder.run(entry.key) / MATCHES) for entry in results.published[row])
        theirs = [ap for table in tables if (ap := score(table).AP) is not None]
        if not ours or not theirs:
            continue
        gap, freedom = fmean(ours) - fmean(theirs), len(ours) + len(theirs) - 2
        variance = float(sum(len(side) * np.var(side) for side in (ours, theirs))) / max(freedom, 1)
        reach = Noise(math.sqrt(variance * (1 / len(ours) + 1 / len(theirs))), freedom).reach(ALPHA / 2)
        fields = {
            "model": row,
            "label": results.label(row),
            "AP": fmean(ours),
            "published_AP": fmean(theirs),
            "gap": gap,
        }
        ends = {"gap_low": gap - reach, "gap_high": gap + reach} if freedom else {}
        agrees = "too few seeds" if not freedom else "yes" if abs(gap) <= reach + 1e-9 else "no"
        found.append(fields | {"gap_low": math.nan, "gap_high": math.nan} | ends | {"agrees": agrees})
    return pd.DataFrame(found)


def agreement_sheet(analysis: Analysis) -> Sheet | None:
    if (values := agreement(analysis.results)).empty:
        return None
    columns = [
        MODEL,
        Column("AP", "AP here", decimals=1, scale=100),
        Column("published_AP", "AP published", decimals=1, scale=100),
        Column("gap", "Gap", decimals=1, scale=100, signed=True, bounds=("gap_low", "gap_high")),
        Column("agrees", "Agrees"),
    ]
    legend = ["A row agrees if the 95% interval of its gap, from the spread of seeds, holds zero."]
    notes = [*legend, "One sound row in twenty disagrees by chance."]
    title = "Agreement with the published results"
    return analysis.sheet("agreement", title, columns, values, rows=(), notes=notes, legend=legend)
