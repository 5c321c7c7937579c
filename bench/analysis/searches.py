"""What `--tune` tried for each row."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.columns import MODEL
from shipbench.analysis.results import Results
from shipbench.analysis.rows import listed
from shipbench.reports.plot import Plot
from shipbench.reports.sheet import Column, Sheet


def at_edges(results: Results) -> str | None:
    """A better setting may lie beyond the search."""
    found = [
        f"{results.titles[search.row]} ({', '.join(search.edges)})"
        for search in results.manifest.searches
        if search.edges and search.best.AP is not None
    ]
    return f"The best setting lies at an edge of the search for {listed(found)}. Widen `tune:`." if found else None


def searches_sheet(analysis: Analysis) -> Sheet | None:
    """Each row's best trial in print, and every trial in CSV."""
    results = analysis.results
    if not (searches := results.manifest.searches):
        return None
    values = pd.DataFrame(
        {"model": search.row, "label": results.titles[search.row], "trials": len(search.trials)}
        | {"images_seen": search.images, "val_AP": trial.AP, "chosen": trial is search.best}
        | {"edges": (", ".join(search.edges) or "none") if trial is search.best else None}
        | {f"recipe_{key}": _text(value) for key, value in trial.settings.items()}
        for search in searches
        for trial in search.trials
    )
    settings = [Column(key, key.removeprefix("recipe_")) for key in values.columns if key.startswith("recipe_")]
    columns = [
        MODEL,
        Column("trials", "Trials", decimals=0),
        *(replace(one, group="Best trial") for one in (*settings, Column("val_AP", "AP", decimals=1, scale=100))),
        Column("edges", "At an edge"),
    ]
    legend = ["AP is on validation, after a short schedule."]
    sheet = analysis.sheet("tuning", "Tuning", columns, values, rows=(), notes=[at_edges(results)], legend=legend)
    return replace(sheet, unprinted=set(values.index[~values["chosen"]]))


def search_plots(analysis: Analysis) -> Iterator[Plot]:
    """AP against the learning rate, with a line for each choice of the other settings."""
    from shipbench.reports.figures.curves import search_curves  # tables need no matplotlib

    results = analysis.results
    points = pd.DataFrame(
        {"model": search.row, "label": results.titles[search.row], "lr": trial.settings["lr"], "AP": trial.AP}
        | {"line": _others(trial.settings), "chosen": trial is search.best}
        for search in results.manifest.searches
        for trial in search.trials
        if trial.AP is not None and "lr" in trial.settings
    )
    if not points.empty:
        caption = "Validation AP of each tuning trial. A star marks the setting that was used."
        yield Plot("tuning", caption, partial(search_curves, points=points))


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _others(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{key} {_text(value)}" for key, value in settings.items() if key != "lr")
