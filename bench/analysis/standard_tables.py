"""The tables that follow from a study without being declared: differences, effects, anchors and errors."""

from dataclasses import replace

import pandas as pd

from shipbench.analysis import speeds
from shipbench.analysis.analysis import Analysis
from shipbench.analysis.columns import MODEL, column, difference, from_paper
from shipbench.analysis.contrasts import Contrasts, detectable, interval_fields
from shipbench.analysis.notes import unranked
from shipbench.analysis.results import CONDITIONS
from shipbench.reports.sheet import Column, Sheet
from shipbench.statistics.intervals import PROVISIONAL
from shipbench.studies.tables import Table

ERRORS = {
    "background": "Background",
    "poor_localisation": "Poor localisation",
    "duplicates": "Duplicate",
    "wrong_class": "Wrong class",
    "misses": "Miss",
}
ERROR_KEY = (
    "Counts at score 0.5 and IoU 0.5, averaged over seeds. A false alarm is a duplicate if its object was already "
    "found, of the wrong class if it lies on another class's object, poorly localised at IoU 0.1 to 0.5, and otherwise "
    "on background."
)
_INTERVALS = (
    "Differences are in points, with 95% intervals from a paired bootstrap over test images and the spread over seeds."
)


def _legend(provisional: bool) -> list[str | None]:
    return ["In points, with 95% intervals.", "Provisional: variants pool their few seeds." if provisional else None]


def _estimates(contrasts: Contrasts, group: str) -> tuple[list[Column], list[Column]]:
    """Our columns, and those of the paper that hold anything."""
    known = [key for key in contrasts.metrics if contrasts.values[f"paper_{key}"].notna().any()]
    papers = [replace(from_paper(key, []), decimals=2, signed=True) for key in known]
    return [difference(key, group) for key in contrasts.metrics], papers


def _stated(analysis: Analysis, values: pd.DataFrame) -> pd.DataFrame:
    return values.join(analysis.summary[[*CONDITIONS, "seeds", "short_schedule"]], on="model")


def differences_sheet(analysis: Analysis) -> Sheet | None:
    contrasts = analysis.differences
    if contrasts.values.empty:
        return None
    ours, papers = _estimates(contrasts, "Difference [95% interval]")
    limits = [replace(column(key), key=f"{key}_detectable", group="Smallest detectable") for key in contrasts.metrics]
    values = _stated(analysis, contrasts.values.rename(columns={"name": "model"}))
    notes = [
        _INTERVALS,
        "Each interval stands alone: it is not corrected for the number of rows.",
        PROVISIONAL if contrasts.provisional else None,
        detectable(contrasts),
        unranked(analysis.results, contrasts.rows, contrasts.rows[0]),
    ]
    title = f"Differences from {analysis.results.titles[contrasts.rows[0]]}"
    return analysis.sheet(
        "differences",
        title,
        [MODEL, *ours, *limits, *papers],
        values,
        rows=contrasts.rows,
        notes=notes,
        legend=_legend(contrasts.provisional),
    )


def effects_sheet(analysis: Analysis, table: Table) -> Sheet | None:
    contrasts = analysis.effects.get(table.name)
    if contrasts is None or contrasts.values.empty:
        return None
    ours, papers = _estimates(contrasts, "Effect [95% interval]")
    # An attention module may have only a dozen parameters.
    prices = [Column("params", "Params", "Cost", decimals=0, signed=True)]
    prices += [difference("latency", "Cost")] * bool(contrasts.values["latency"].notna().any())
    untimed = analysis.results.why_no_speeds(contrasts.rows)
    timings = [timing for row in contrasts.rows for timing in analysis.results.rows.timings(row)]
    established = [
        ", ".join(column(key).heading for key in contrasts.metrics if effect[f"{key}_established"]) or "none"
        for effect in contrasts.values.to_dict("records")
    ]
    columns = [Column("label", "Modules"), *ours, Column("established", "Established in"), *prices, *papers]
    notes = [
        "A main effect is the mean change from switching a module on. An interaction is how much more one module gains "
        "when the other is on.",
        _INTERVALS,
        "An effect is established if it stands at the 5% level after Holm's correction, with two seeds or more.",
        PROVISIONAL if contrasts.provisional else None,
        f"No cost in latency is given. {untimed}" if untimed else speeds.METHOD,
        None if untimed or speeds.one_engine(timings) else "Costs in latency are for the eager engine.",
        "The paper's effects are worked out from its table in the same way." if papers else None,
    ]
    values = contrasts.values.assign(established=established)
    title = f"{table.title or table.name}: the effect of each module"
    name, legend = f"{table.name}-effects", _legend(contrasts.provisional)
    return analysis.sheet(name, title, columns, values, rows=contrasts.rows, notes=notes, legend=legend)


def anchors_sheet(analysis: Analysis) -> Sheet | None:
    if (anchors := analysis.results.manifest.anchors) is None:
        return None
    values = pd.DataFrame(
        {"name": fit.name, "mean_iou": fit.mean_iou, "anchors": " ".join(f"{w:.0f}x{h:.0f}" for w, h in fit.anchors)}
        for fit in anchors.fits
    )
    columns = [
        Column("name", "Anchors"),
        Column("mean_iou", "Mean IoU (%)", decimals=1, scale=100),
        Column("anchors", "Width x height (input pixels)"),
    ]
    notes = ["Anchors are clustered on the training boxes. Mean IoU is that of each held-out box with its best anchor."]
    return analysis.sheet(
        "anchors",
        "How well the anchors fit",
        columns,
        values,
        rows=(),
        notes=notes,
        legend=["IoU with held-out boxes."],
    )


def errors_sheet(analysis: Analysis) -> Sheet | None:
    results = analysis.results
    if not (rows := results.finished()):
        return None
    runs = results.evidence.runs
    counts = pd.DataFrame({"model": row} | results.store.errors(key) for row in rows for key in results.keys[row])
    values = counts.groupby("model", sort=False).mean().reset_index()
    values.insert(1, "label", [results.label(row) for row in rows])
    decimals = int(len(counts) > len(rows))
    kinds = [key for key in ERRORS if key != "wrong_class" or len(runs[rows[0]][0].classes) > 1]
    columns = [
        MODEL,
        Column("hits", "Hit", decimals=decimals),
        *(Column(key, ERRORS[key], "False alarms" if key != "misses" else "", decimals) for key in kinds),
    ]
    values, legend = _stated(analysis, values), ["Mean counts at score 0.5 and IoU 0.5."]
    return analysis.sheet("errors", "Hits and errors", columns, values, rows=rows, notes=[ERROR_KEY], legend=legend)


def operating_points_sheet(analysis: Analysis) -> Sheet | None:
    """Precision and recall where every row stands at the baseline's other figure."""
    results, evidence = analysis.results, analysis.results.evidence
    if len(rows := results.finished()) < 2:
        return None
    baseline = analysis.differences.rows[0] if analysis.differences.rows else rows[0]
    points = {metric: point for metric in ("precision", "recall") if (point := evidence.matched(baseline, metric))}
    if len(points) < 2:
        return None
    found, provisional = [], False
    for row in rows:
        fields: dict[str, object] = {"model": row, "label": results.label(row), "baseline": baseline}
        comparable = row != baseline and not results.rows.why_incomparable((baseline, row))
        for metric, point in points.items():
            gap = evidence.difference(row, baseline, point) if comparable else None
            own = evidence.mean(row, point)
            fields |= {metric: analysis.summary[metric][row], f"matched_{metric}": own}
            fields |= interval_fields(f"matched_{metric}_gap", gap)
            provisional |= bool(gap and gap.provisional)
        found.append(fields)
    columns = [MODEL, *(replace(column(metric), group="At score 0.5") for metric in points)]
    for metric, other in (("precision", "recall"), ("recall", "precision")):
        key, group = f"matched_{metric}", f"At {other} {100 * points[metric].level:.1f}"
        gap_column = Column(
            f"{key}_gap", "Gap", group, 1, 100, signed=True, bounds=(f"{key}_gap_low", f"{key}_gap_high")
        )
        columns += [replace(column(metric), key=key, group=group), gap_column]
    notes = [
        f"A score of 0.5 means something else to each model. Here every run's threshold is also set so that it has the "
        f"recall, or the precision, that {results.titles[baseline]} has at 0.5. A run that never reaches it scores 0.",
        f"A gap is from {results.titles[baseline]}, for the rows that are comparable with it.",
        _INTERVALS,
        PROVISIONAL if provisional else None,
    ]
    title, values = "Precision and recall at matched operating points", _stated(analysis, pd.DataFrame(found))
    legend = [f"Gaps are from {results.titles[baseline]}.", *_legend(provisional)]
    return analysis.sheet("operating-points", title, columns, values, rows=rows, notes=notes, legend=legend)
