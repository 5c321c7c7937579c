"""Each row against a baseline, and the effects of an ablation's modules, as DataFrames."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from shipbench.analysis import speeds
from shipbench.analysis.columns import column, unscaled
from shipbench.analysis.results import Results, scored
from shipbench.evaluation.metrics import HEADLINE
from shipbench.statistics.evidence import contrasts, effects
from shipbench.statistics.intervals import Interval
from shipbench.studies.tables import Table


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Weighted sums of rows. A metric KEY has the columns KEY, KEY_low, KEY_high, KEY_p and paper_KEY."""

    values: pd.DataFrame  # also `name`, `label` and `provisional`; empty if `obstacle` says why
    metrics: tuple[str, ...]
    rows: tuple[str, ...]  # of the study, which take part; a baseline comes first
    obstacle: str | None = None

    @property
    def provisional(self) -> bool:
        return not self.values.empty and bool(self.values["provisional"].any())


def interval_fields(key: str, interval: Interval | None) -> dict[str, float]:
    parts = {"": "value", "_low": "low", "_high": "high", "_p": "p", "_detectable": "detectable"}
    return {key + suffix: getattr(interval, name, math.nan) for suffix, name in parts.items()}


def _in_paper(results: Results, table: Table, weights: Mapping[str, float], key: str) -> dict[str, float]:
    """The same weighted sum of the paper's own figures."""
    figures = table.paper if results.beside_paper else {}
    total = sum(weight * figures.get(row, {}).get(key, math.nan) for row, weight in weights.items())
    return {f"paper_{key}": unscaled(key, total)}


def differences(results: Results, table: Table, among: Iterable[str], keys: Sequence[str] = HEADLINE) -> Contrasts:
    """Each whole row of `among` minus the baseline. One that is not comparable with it is marked as such."""
    whole = results.whole(among)
    metrics = {key: parts for key in keys if (parts := scored(key))}
    first = [results.baseline(table, whole)] if whole else []
    rows = tuple(dict.fromkeys(row for row in (*first, *table.rows, *whole) if row in whole))
    found = []
    for row in rows[1:]:
        comparable = not results.rows.why_incomparable((rows[0], row))
        fields: dict[str, object] = {"name": row, "label": results.label(row, [row] * comparable)}
        gaps = {key: results.evidence.difference(row, rows[0], *parts) for key, parts in metrics.items()}
        for key, gap in gaps.items():
            fields |= interval_fields(key, gap) | _in_paper(results, table, {row: 1, rows[0]: -1}, key)
        provisional = any(gap and gap.provisional for gap in gaps.values())
        fields["one_seed"] = any(gap and gap.one_seed for gap in gaps.values())
        found.append(fields | {"baseline": rows[0], "comparable": comparable, "provisional": provisional})
    return Contrasts(pd.DataFrame(found), tuple(metrics), rows)


def detectable(differences: Contrasts) -> str | None:
    """How small a difference the study could show, for the median pair of comparable rows."""
    if differences.values.empty:
        return None
    pairs = differences.values[differences.values["comparable"]]
    pairs = pairs if pairs["one_seed"].all() else pairs[~pairs["one_seed"]]  # those leave out the training noise
    limits = {column(key).heading: pairs[f"{key}_detectable"] for key in differences.metrics}
    # Two rows that found nothing differ by zero in every resample, which says nothing of what could be detected.
    known = {metric: values[values > 0] for metric, values in limits.items()}
    sizes = [f"{100 * values.median():.1f} points of {metric}" for metric, values in known.items() if len(values)]
    if not sizes:
        return None
    return (
        f"The smallest difference between two rows that this study could detect is about {' or '.join(sizes)} "
        "(5% level, 80% power)."
    )


def ablation(results: Results, summary: pd.DataFrame, table: Table) -> Contrasts:
    """Main effects, then interactions. KEY_p is corrected over the effects, and KEY_established says if it is real."""
    design = {row.name: row.factors for row in results.study.rows if row.name in table.rows and row.factors}
    weights, rows = contrasts(design), tuple(design)
    metrics = {key: parts for key in table.columns if (parts := scored(key))}
    reason = results.rows.why_incomparable(rows) if weights else "They need one row for every combination of factors."
    if reason:
        return Contrasts(pd.DataFrame(), (), rows, f"Effects are not estimated. {reason}")

    by_metric = {
        key: {effect.factors: effect for effect in effects(results.evidence, design, *parts)}
        for key, parts in metrics.items()
    }
    timings = [] if results.why_no_speeds(rows) else [timing for row in rows for timing in results.rows.timings(row)]
    found = []
    for factors, weight in weights.items():
        fields: dict[str, object] = {"name": ":".join(factors), "label": " \N{MULTIPLICATION SIGN} ".join(factors)}
        own = {key: known.get(factors) for key, known in by_metric.items()}
        for key, effect in own.items():
            fields |= interval_fields(key, effect.estimate if effect else None) | _in_paper(results, table, weight, key)
            fields |= {
                f"{key}_p": effect.p if effect else math.nan,
                f"{key}_established": bool(effect and effect.established),
            }
        fields["provisional"] = any(effect and effect.estimate.provisional for effect in own.values())
        fields["params"] = (pd.Series(weight) * summary.loc[list(rows), "params"].astype(float)).sum(skipna=False)
        latency = speeds.cost([weight[row] for row in rows], timings) if len(timings) == len(rows) else None
        ends = {"latency": "value", "latency_low": "low", "latency_high": "high"}
        found.append(fields | {key: getattr(latency, end, math.nan) for key, end in ends.items()})
    return Contrasts(pd.DataFrame(found), tuple(metrics), rows)
