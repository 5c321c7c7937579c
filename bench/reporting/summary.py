"""A row for each model: the mean and spread of its seeds, and which values are best."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from shipbench.reporting.results import CONDITIONS, Results, scored
from shipbench.reports.sheet import Mark

# A time means something only beside the machine that it was taken on.
MACHINE = {"fps": "hardware", "latency": "hardware", "train_time": "train_hardware"}


def summarise(results: Results) -> pd.DataFrame:
    """Indexed by model. `KEY_sd` is the standard deviation over seeds.

    A metric that any seed lacks is missing. A time is the mean of the seeds that have one.
    """
    by_model: dict[str, list[dict[Any, Any]]] = {row: [] for row in results.entries}
    for run in results.runs[results.runs["status"] == "done"].to_dict("records"):
        by_model[run["model"]].append(run)
    rows = []
    for model, runs in by_model.items():
        row = {"model": model, "label": results.label(model), **results.provenance}
        row |= {key: next((run[key] for run in runs if not pd.isna(run[key])), None) for key in CONDITIONS}
        complete = len(runs) == len(results.entries[model])
        row["status"] = "failed" if results.has_failed(model) else "done" if complete else "pending"
        row |= {"seeds": len(runs), "short_schedule": results.is_short(model)}
        for key in results.measures:
            alike = [run for run in runs if key not in MACHINE or run[MACHINE[key]] == row[MACHINE[key]]]
            values = pd.Series([run[key] for run in alike], dtype=float)
            row |= {key: values.mean(skipna=key in MACHINE), f"{key}_sd": values.std(skipna=key in MACHINE)}
        rows.append(row)
    counts = dict.fromkeys(("params", "size", "images_seen", "seeds", "detection_limit"), "Int64")
    return pd.DataFrame(rows).astype(counts).set_index("model", drop=False).rename_axis(None)


def one_machine(summary: pd.DataFrame, rows: Sequence[str], cost: str) -> bool:
    """Whether a cost compares across these rows."""
    return cost not in MACHINE or summary.loc[list(rows), MACHINE[cost]].nunique() <= 1


def leaders(results: Results, summary: pd.DataFrame, rows: Sequence[str], column: str) -> dict[str, Mark]:
    """The best of the ranked `rows`, and its statistical ties. None is best where there is nothing to beat."""
    values = summary.loc[results.ranked(rows), column].dropna().astype(float)
    contenders = list(values.index)
    if values.nunique() < 2 or not one_machine(summary, contenders, column):
        return {}
    accuracy = scored(column)
    best = values.max() if accuracy or column == "fps" else values.min()
    ties: dict[str, Mark] = dict.fromkeys(results.evidence.leaders(contenders, *accuracy) if accuracy else (), "tie")
    return ties | {row: "best" for row in contenders if values[row] == best}
