"""A study's claims as tables: those that were tested, the checks of a reconstruction, and those that were not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from shipbench.analysis import speeds
from shipbench.analysis.analysis import Analysis
from shipbench.analysis.seeds import advice, need_of, question_of
from shipbench.analysis.verdicts import Verdict
from shipbench.reports.sheet import Column, Sheet
from shipbench.statistics.intervals import PROVISIONAL
from shipbench.studies.claims import SpeedClaim

CLAIM, MEASURED = Column("claim", "Claim", prose=True), Column("measured", "Measured", prose=True)
NONE_TESTED = "No claim could be tested."
ERROR_RATE = (
    "The 95% interval beside a claim decides it, so the error rate is per claim. Study-wide says whether the verdict "
    "also holds after Holm's correction over all the study's claims."
)


def claim_sheets(analysis: Analysis) -> Iterator[Sheet]:
    """`verdicts` prints the tested claims, and its CSV file holds them all."""
    results = analysis.results
    if not (verdicts := results.verdicts):
        return
    tested = [verdict for verdict in verdicts if verdict.tested]
    scopes = list(dict.fromkeys(verdict.scope for verdict in tested))
    values = pd.DataFrame(_fields(verdict, scopes) for verdict in verdicts)
    columns = [
        CLAIM,
        MEASURED,
        Column("label", "Verdict", prose=True, reason="reason"),
        Column("study_wide_note", "Study-wide"),
        *[Column("scope_note", "Scope")] * (len(scopes) > 1),
    ]
    numbered = [f"({number}) {scope}" for number, scope in enumerate(scopes, 1)]
    legend = ["Each 95% interval decides its claim. Study-wide: after Holm's correction." if tested else NONE_TESTED]
    legend += numbered if len(scopes) > 1 else [results.rows.why_other_data() or ""] * len(scopes)
    notes = [
        *scopes * (len(scopes) == 1),
        ERROR_RATE if tested else None,
        PROVISIONAL if any(verdict.provisional for verdict in tested) else None,
        speeds.METHOD if any(isinstance(verdict.claim, SpeedClaim) for verdict in tested) else None,
        advice(results),
    ]
    title = "Verdicts on the paper's claims" if results.study.paper else "Verdicts on the study's claims"
    sheet = analysis.sheet("verdicts", title, columns, values, rows=(), notes=notes, legend=legend)
    yield replace(sheet, unprinted={place for place, verdict in enumerate(verdicts) if not verdict.tested})

    kept = ["claim", "claimed", "measured", "verdict", "reason"]
    if len(checks := values.loc[[verdict.is_check for verdict in verdicts], kept]):
        columns = [CLAIM, MEASURED, Column("verdict", "Check", prose=True, reason="reason")]
        scopes = list(dict.fromkeys(verdict.scope for verdict in verdicts if verdict.is_check))
        yield analysis.sheet(
            "checks", "Checks of the reconstruction", columns, checks, rows=(), notes=(), legend=scopes
        )
    if len(untested := values.loc[values["verdict"] == "not tested", kept]):
        figures = (" (Here: " + untested["measured"].astype("string") + ".)").fillna("")
        by_reason = (untested["claim"] + figures).groupby(untested["reason"], sort=False).agg(" ".join)
        columns = [replace(CLAIM, heading="Claims"), Column("reason", "Why not", prose=True)]
        brief = pd.DataFrame({"claim": by_reason.to_numpy(), "reason": by_reason.index})
        yield analysis.sheet("untested", "Claims that are not tested here", columns, brief, rows=(), notes=())


def _fields(verdict: Verdict, scopes: Sequence[str]) -> dict[str, object]:
    question = question_of(verdict) if verdict.outcome == "open" else None
    need, interval = question and need_of(question), verdict.gain and verdict.gain.interval
    decided = verdict.tested and verdict.outcome != "open"
    return {
        "claim": verdict.claim.text,
        "claimed": verdict.claimed,
        "measured": verdict.measured,
        "verdict": verdict.outcome,
        "reason": f"{verdict.reason} {need.text()}" if need else verdict.reason,
        "provisional": verdict.provisional,
        "study_wide": verdict.study_wide,
        "seeds_needed": need and need.seeds,
        "direction": verdict.direction,
        "direction_reason": verdict.reason,
        "size": verdict.size,
        "size_reason": verdict.reason,
        "scope": verdict.scope,
        "p": verdict.p,
        **{key: getattr(interval, key, None) for key in ("value", "low", "high")},
        "label": verdict.outcome + ", provisional" * verdict.provisional,
        "study_wide_note": ("also holds" if verdict.study_wide else "no") if decided else None,
        "scope_note": f"({scopes.index(verdict.scope) + 1})" if verdict.tested else None,
    }
