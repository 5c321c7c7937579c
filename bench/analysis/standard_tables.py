"""The tables that follow from a study without being declared: differences, effects, anchors, errors and verdicts."""

from dataclasses import replace

import pandas as pd

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.columns import MODEL, column, difference, from_paper
from shipbench.analysis.contrasts import PRICES, Contrasts, detectable
from shipbench.analysis.results import CONDITIONS
from shipbench.analysis.verdicts import Verdict
from shipbench.reports.sheet import Column, Sheet
from shipbench.studies.claims import GainClaim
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
        detectable(contrasts),
    ]
    title = f"Differences from {analysis.results.titles[contrasts.rows[0]]}"
    return analysis.sheet(
        "differences", title, [MODEL, *ours, *limits, *papers], values, rows=contrasts.rows, notes=notes
    )


def effects_sheet(analysis: Analysis, table: Table) -> Sheet | None:
    contrasts = analysis.effects.get(table.name)
    if contrasts is None or contrasts.values.empty:
        return None
    ours, papers = _estimates(contrasts, "Effect [95% interval]")
    prices = [replace(column(key), group="Cost", signed=True) for key in PRICES]
    prices[0] = replace(prices[0], heading="Params", decimals=0, scale=1)  # an attention module may have only a dozen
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
        "The paper's effects are worked out from its table in the same way." if papers else None,
    ]
    values = contrasts.values.assign(established=established)
    title = f"{table.title or table.name}: the effect of each module"
    return analysis.sheet(f"{table.name}-effects", title, columns, values, rows=contrasts.rows, notes=notes)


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
    return analysis.sheet("anchors", "How well the anchors fit", columns, values, rows=(), notes=notes)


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
    return analysis.sheet("errors", "Hits and errors", columns, _stated(analysis, values), rows=rows, notes=[ERROR_KEY])


def verdicts_sheet(analysis: Analysis) -> Sheet | None:
    results = analysis.results
    if not (verdicts := results.verdicts):
        return None

    def unequal(verdict: Verdict) -> bool:
        """A gain over a row that trained for less says nothing of either model."""
        rows = results.finished(verdict.claim.rows)
        return isinstance(verdict.claim, GainClaim) and any(map(results.is_short, rows))

    scopes = list(dict.fromkeys(verdict.scope for verdict in verdicts if verdict.scope))
    values = pd.DataFrame(
        {
            "claim": verdict.claim.text,
            "claimed": verdict.claimed,
            "measured": None if unequal(verdict) else verdict.measured,
            "direction": verdict.direction.outcome,
            "direction_reason": verdict.direction.reason,
            "size": verdict.size.outcome,
            "size_reason": verdict.size.reason if verdict.size != verdict.direction else "For the same reason.",
            "scope": verdict.scope,
            "scope_note": f"({scopes.index(verdict.scope) + 1})" if verdict.scope else None,
            "p": verdict.p,
        }
        | {key: getattr(None if unequal(verdict) else verdict.estimate, key, None) for key in ("value", "low", "high")}
        for verdict in verdicts
    )
    columns = [
        Column("claim", "Claim", prose=True),
        Column("measured", "Measured here", prose=True),
        Column("direction", "Direction", prose=True, reason="direction_reason"),
        Column("size", "Size", prose=True, reason="size_reason"),
        Column("scope_note", "Scope"),
    ]
    notes = [
        *(f"({number}) {scope}" for number, scope in enumerate(scopes, 1)),
        "Ranges are 95% intervals. P-values are corrected over the study's claims by Holm's method.",
    ]
    title = "Verdicts on the paper's claims" if results.study.paper else "Verdicts on the study's claims"
    return analysis.sheet("verdicts", title, columns, values, rows=list(results.entries), notes=notes)
