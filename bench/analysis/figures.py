"""The DataFrame and the caption of each figure."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from shipbench.analysis import speeds
from shipbench.analysis.analysis import Analysis
from shipbench.analysis.classes import class_plots
from shipbench.analysis.columns import column
from shipbench.analysis.contrasts import Contrasts
from shipbench.analysis.extra_tables import corruption_plots
from shipbench.analysis.notes import per_megapixel
from shipbench.analysis.rows import listed
from shipbench.analysis.searches import search_plots
from shipbench.analysis.standard_tables import ERROR_KEY, ERRORS
from shipbench.evaluation.errors import pr_curve
from shipbench.reports.figures.anchors import anchor_clusters
from shipbench.reports.figures.curves import loss_curves, pr_curves, validation_curves
from shipbench.reports.figures.errors import error_types
from shipbench.reports.figures.forest import forest
from shipbench.reports.figures.tradeoff import tradeoff
from shipbench.reports.plot import Plot
from shipbench.reports.sheet import Sheet
from shipbench.statistics.intervals import ONE_SEED, PROVISIONAL


def plots(analysis: Analysis, sheets: Mapping[str, Sheet]) -> Iterator[Plot]:
    """Every chart that the results allow."""
    if "AP" in analysis.differences.values.dropna(axis=1, how="all"):
        baseline = analysis.results.titles[analysis.differences.rows[0]]
        caption = f"Each row minus {baseline}, with 95% intervals that are not corrected for the number of rows."
        caption += _seeds(analysis, analysis.differences.rows)
        plot = _forest("differences", caption, analysis.differences, f"Difference from {baseline} in")
        yield replace(plot, legend=analysis.results.key_to([baseline, *analysis.differences.values["label"]]))
    for name, contrasts in analysis.effects.items():
        if contrasts.metrics:
            caption = "Each module's main effect, and the modules' interactions, with uncorrected 95% intervals."
            yield _forest(f"{name}-effects", caption + _seeds(analysis, contrasts.rows), contrasts, "Effect on")
    legend = analysis.results.key_to(analysis.summary["label"])
    yield from (replace(plot, legend=legend) for plot in _of_every_row(analysis, sheets))
    yield from search_plots(analysis)
    yield from _anchors(analysis)


def _seeds(analysis: Analysis, rows: Iterable[str]) -> str:
    return f" {ONE_SEED}" * any(len(analysis.results.keys[row]) == 1 for row in rows)


def _of_every_row(analysis: Analysis, sheets: Mapping[str, Sheet]) -> Iterator[Plot]:
    yield from _tradeoff(analysis, "accuracy-speed", "fps", "Frames per second at batch 1", "speed")
    yield from _tradeoff(analysis, "accuracy-size", "params", "Parameters (millions)", "size")
    yield from _precision_recall(analysis)
    if errors := sheets.get("errors"):
        kinds = [printed.key for printed in errors.columns if printed.key in ERRORS]
        counts = errors.values.set_index("label")[kinds].rename(columns=ERRORS)
        yield Plot("errors", f"Kinds of error. {ERROR_KEY}", partial(error_types, counts=counts))
    yield from class_plots(analysis)
    yield from corruption_plots(analysis, sheets)
    yield from _training(analysis)


def _forest(name: str, caption: str, contrasts: Contrasts, lead: str) -> Plot:
    lines = pd.DataFrame(
        {"key": row["name"], "label": row["label"], "panel": f"{lead} {column(key).heading} (points)"}
        | {"delta": row[key], "low": row[f"{key}_low"], "high": row[f"{key}_high"], "paper": row[f"paper_{key}"]}
        for key in contrasts.metrics
        for row in contrasts.values.to_dict("records")
    )
    return Plot(name, caption + f" {PROVISIONAL}" * contrasts.provisional, partial(forest, differences=lines))


def _tradeoff(analysis: Analysis, name: str, cost: str, axis: str, noun: str) -> Iterator[Plot]:
    results, featured = analysis.results, analysis.featured
    known = analysis.summary
    if cost == "fps":  # a published row has its own machine's panel
        filled_in = filter(results.rows.is_published, results.keys)
        theirs = {row: results.folder.timing(results.keys[row][0]) for row in filled_in}
        timings = {row: timing for row, timing in theirs.items() if timing}
        rates = {row: timing.fps for row, timing in timings.items()}
        machines = {row: f"Published: {timing.hardware}" for row, timing in timings.items()}
        known = known.fillna({"fps": rates, "eager_fps": rates, "hardware": machines})
    known = known.dropna(subset=[cost, "AP"])
    timed = [timing for row in known.index for timing in results.rows.timings(row)] if cost == "fps" else []
    apart = speeds.why_not_side_by_side(timed)
    eager = not apart and not speeds.one_engine(timed)
    points = []
    for row in known[known[cost] > 0].to_dict("records"):
        estimate = results.evidence.estimate(row["model"], "AP")
        points.append(
            {"label": row["label"], "panel": row["hardware"] if cost == "fps" else ""}
            | {"cost": row["eager_fps" if eager else cost] * column(cost).scale, "accuracy": row["AP"]}
            | {end: getattr(estimate, end, math.nan) for end in ("low", "high")}
            | {"featured": row["model"] in featured, "hollow": row["model"] not in results.ranked()}
        )
    if points:
        frame = pd.DataFrame(points)
        caption = (
            f"Accuracy against {noun}. Bars are each model's own 95% interval; paired differences are sharper."
            + (f" Orange marks {listed(analysis.results.names(featured))}." if len(featured) < len(points) else "")
            + _seeds(analysis, known.index)
            + (f" {unit}" if timed and (unit := per_megapixel(results)) else "")
            + (" Open points are not ranked." if frame["hollow"].any() else "")
            + (" Each machine has its own panel." if frame["panel"].nunique() > 1 else "")
            + (f" Timed on {frame['panel'][0]}." if cost == "fps" and frame["panel"].nunique() == 1 else "")
            + (f" The speeds are no ranking. {apart}" if apart else "")
            + (" The rows ran on different engines, so this shows them all in plain PyTorch." if eager else "")
        )
        yield Plot(name, caption, partial(tradeoff, points=frame, cost=axis, accuracy="AP (%)"))


def _precision_recall(analysis: Analysis) -> Iterator[Plot]:
    results, scores = analysis.results, analysis.summary["AP50"].dropna()
    curves = []
    for row in sorted(scores.index, key=lambda row: (row not in results.ranked(), -scores[row])):
        seeds = [curve for matches in results.evidence.runs[row] if (curve := pr_curve(matches))]
        precision = np.mean([curve.precision for curve in seeds], axis=0)
        reached = slice(np.count_nonzero(precision) + 1)
        label = f"{results.label(row)} ({100 * scores[row]:.1f})"
        curves.append(
            pd.DataFrame({"model": row, "label": label, "recall": seeds[0].recall, "precision": precision})[reached]
        )
    if curves:
        caption = (
            "Interpolated precision against recall at IoU 0.5, averaged over classes and seeds. The legend gives AP50."
        )
        yield Plot("pr-curves", caption, partial(pr_curves, curves=pd.concat(curves)))


def _training(analysis: Analysis) -> Iterator[Plot]:
    results = analysis.results
    points = pd.DataFrame(
        {"model": row, "label": results.label(row), "seed": record.seed, **point.model_dump()}
        for row in results.finished()
        for record in results.rows.records(row)
        for point in record.curve
    )
    if not points.empty:
        caption = (
            "Training and validation loss, with a line for each seed. Each model has its own loss, so levels do not "
            "compare across panels. Very high early values are cut off."
        )
        yield Plot("losses", caption, partial(loss_curves, points=points.astype({"val": float})))
    if not points.empty and points["val_ap"].notna().any():
        seeds = points.dropna(subset="val_ap").groupby(["model", "label", "images"], sort=False)["val_ap"]
        curves = seeds.agg(AP="mean", low="min", high="max").astype(float).reset_index()
        caption = "Validation AP during training. A line is the mean of a model's seeds, and a band their range."
        yield Plot("validation-ap", caption, partial(validation_curves, curves=curves))


def _anchors(analysis: Analysis) -> Iterator[Plot]:
    if study := analysis.results.manifest.anchors:
        sets = [
            (f"{fit.name}: mean IoU {100 * fit.mean_iou:.1f}%", *anchor) for fit in study.fits for anchor in fit.anchors
        ]
        anchors = pd.DataFrame(sets, columns=["label", "width", "height"])
        boxes = pd.DataFrame(list(study.train_sizes), columns=["width", "height"], dtype=float)
        caption = "Each set of anchors over a sample of the training boxes. Mean IoU is on held-out boxes."
        yield Plot("anchors", caption, partial(anchor_clusters, anchors=anchors, boxes=boxes))
