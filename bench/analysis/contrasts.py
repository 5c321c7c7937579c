"""Each row against a baseline, and the effects of an ablation's modules, as DataFrames."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from shipbench.analysis.columns import column, unscaled
from shipbench.analysis.results import Results, one_machine, scored
from shipbench.evaluation.metrics import HEADLINE
from shipbench.statistics.evidence import contrasts, effects
from shipbench.statistics.intervals import Estimate
from shipbench.studies.tables import Table

PRICES = ("params", "latency")


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Weighted sums of rows. A metric KEY has the columns KEY, KEY_low, KEY_high, KEY_p and paper_KEY."""

    values: pd.DataFrame  # also `name` and `label`; empty if `obstacle` says why
    metrics: tuple[str, ...]
    rows: tuple[str, ...]  # of the study, which take part; a baseline comes first
    obstacle: str | None = None


def _fields(key: str, estimate: Estimate | None) -> dict[str, float]:
    parts = {"": "value", "_low": "low", "_high": "high", "_p": "p", "_detectable": "detectable"}
    return {key + suffix: getattr(estimate, name, math.nan) for suffix, name in parts.items()}


def _in_paper(results: Results, table: Table, weights: Mapping[str, float], key: str) -> dict[str, float]:
    """The same weighted sum of the paper's own figures."""
    figures = table.paper if results.beside_paper else {}
    total = sum(weight * figures.get(row, {}).get(key, math.nan) for row, weight in weights.items())
    return {f"paper_{key}": unscaled(key, total)}


def differences(results: Results, table: Table, among: Iterable[str], keys: Sequence[str] = HEADLINE) -> Contrasts:
    """Each ranked row of `among` minus the table's baseline, or minus its first ranked row if that is not ranked."""
    ranked = results.ranked(among)
    metrics = {key: parts for key in keys if (parts := scored(key))}
    rows = tuple(dict.fromkeys(row for row in (table.baseline, *table.rows, *ranked) if row in ranked))
    found = []
    for row in rows[1:]:
        fields: dict[str, object] = {"name": row, "label": results.label(row), "baseline": rows[0]}
        for key, parts in metrics.items():
            fields |= _fields(key, results.evidence.difference(row, rows[0], *parts))
            fields |= _in_paper(results, table, {row: 1, rows[0]: -1}, key)
        found.append(fields)
    return Contrasts(pd.DataFrame(found), tuple(metrics), rows)


def detectable(differences: Contrasts) -> str | None:
    """How small a difference the study could show, for the median pair of rows."""
    if differences.values.empty:
        return None
    limits = {column(key).heading: differences.values[f"{key}_detectable"] for key in differences.metrics}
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
    obstacle = None
    if not weights:
        obstacle = "Effects are not estimated: they need one row for every combination of the factors."
    elif results.ranked(rows) != list(rows):
        obstacle = "Effects are not estimated: they need every row finished, on the study's full schedule."
    elif summary.loc[list(rows), ["start", "numeric_precision"]].nunique().max() > 1:
        obstacle = "Effects are not estimated: the rows differ in their start or precision as well as their factors."
    if obstacle:
        return Contrasts(pd.DataFrame(), (), rows, obstacle)

    by_metric = {
        key: {effect.factors: effect for effect in effects(results.evidence, design, *parts)}
        for key, parts in metrics.items()
    }
    found = []
    for factors, weight in weights.items():
        fields: dict[str, object] = {"name": ":".join(factors), "label": " \N{MULTIPLICATION SIGN} ".join(factors)}
        for key, known in by_metric.items():
            effect = known.get(factors)
            fields |= _fields(key, effect.estimate if effect else None) | _in_paper(results, table, weight, key)
            fields |= {
                f"{key}_p": effect.p if effect else math.nan,
                f"{key}_established": bool(effect and effect.established),
            }
        for cost in PRICES:
            total = (pd.Series(weight) * summary.loc[list(rows), cost].astype(float)).sum(skipna=False)
            fields[cost] = total if one_machine(summary, rows, cost) else math.nan
        found.append(fields)
    return Contrasts(pd.DataFrame(found), tuple(metrics), rows)
