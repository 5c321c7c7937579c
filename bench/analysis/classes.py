"""For a dataset with several classes: each class's scores and curve, and which classes are confused."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.columns import MODEL
from shipbench.analysis.results import Results, accuracy_leaders
from shipbench.datasets.dataset import Floats, Ints
from shipbench.evaluation.errors import pr_curve
from shipbench.evaluation.metrics import Metric
from shipbench.evaluation.scores import class_scores
from shipbench.evaluation.table import IOU50_RULE
from shipbench.reports.plot import Plot
from shipbench.reports.sheet import Column, Sheet

ACROSS = 8  # classes that fit side by side in a table
PANELS = 12  # classes that get a curve, and marks in a table
DRAWN = 20  # classes in the picture of a confusion matrix
MATRICES = 2
CONFUSION_KEY = "At score 0.5 and IoU 0.5, averaged over seeds."


class _Classes:
    """A study's classes, with the number of test objects of each."""

    def __init__(self, results: Results) -> None:
        tables = [tables[0] for tables in results.evidence.runs.values()][:1]
        self.names = tables[0].classes if tables else ()
        labels = [label for table in tables for label in table.objects.labels[table.objects.ignored & IOU50_RULE == 0]]
        self.objects: Ints = np.bincount(np.array(labels, np.int64), minlength=len(self.names))
        self.tested: list[int] = np.flatnonzero(self.objects).tolist()

    def commonest(self, count: int) -> list[int]:
        """In the classes' own order."""
        return sorted(np.argsort(-self.objects, kind="stable")[:count].tolist())

    def which(self, count: int) -> str:
        return f" Only the {count} commonest classes are shown." * (len(self.names) > count)


def class_sheets(analysis: Analysis) -> Iterator[Sheet]:
    classes = _Classes(analysis.results)
    if len(classes.names) > 1 and classes.tested:
        yield _scores(analysis, classes, "AP50")
        yield _scores(analysis, classes, "AP")
        if matrices := _confusions(analysis.results, analysis.results.finished()):
            yield _confusion(analysis, classes, matrices)


def _scores(analysis: Analysis, classes: _Classes, metric: Metric) -> Sheet:
    """A column for each class; or a row for each, where they are many."""
    results, rows = analysis.results, analysis.results.finished()
    found = []
    for row in rows:
        seeds = np.array([class_scores(table, metric)[classes.tested] for table in results.evidence.runs[row]])
        found.append(pd.DataFrame(np.column_stack([seeds, seeds.mean(axis=1)])))
    means, spreads = np.array([seeds.mean() for seeds in found]), np.array([seeds.std() for seeds in found])
    names = [classes.names[label] for label in classes.tested]
    headings = [*(f"{classes.names[label]} ({classes.objects[label]:,})" for label in classes.tested), "Mean"]
    keys = [*(f"{metric}@{name}" for name in names), metric]
    marked = {
        (rows.index(row), place): mark
        for place, name in enumerate([*names, None] if len(names) <= PANELS else ())
        if name not in results.evidence.subsets  # a subset hides its namesake
        for row, mark in accuracy_leaders(results.evidence, results.ranked(), metric, name).items()
    }
    labels = [results.label(row) for row in rows]
    if len(names) <= max(ACROSS, len(rows)):
        first, values = MODEL, pd.DataFrame({"model": rows, "label": labels})
    else:
        first, values = Column("label", "Class"), pd.DataFrame({"class": [*names, None], "label": headings})
        keys, headings, means, spreads = [f"{metric}:{row}" for row in rows], labels, means.T, spreads.T
        marked = {(place, line): mark for (line, place), mark in marked.items()}
    figures = pd.DataFrame(np.hstack([means, spreads]), columns=[*keys, *(f"{key}_sd" for key in keys)])
    columns = [Column(key, text, "", 1, 100, spread=f"{key}_sd") for key, text in zip(keys, headings, strict=True)]
    untested = len(classes.names) - len(names)
    notes = [
        f"{metric} in percent, with each class's number of test objects in brackets.",
        f"Classes without test objects ({untested}) are left out." if untested else None,
    ]
    return analysis.sheet(
        f"classes-{metric}",
        f"{metric} by class",
        [first, *columns],
        values.join(figures),
        rows=rows,
        notes=notes,
        legend=["In %. Test objects in brackets."],
        marks={(line, keys[place]): mark for (line, place), mark in marked.items()},
    )


def _confusions(results: Results, rows: list[str]) -> dict[str, Floats]:
    found = {}
    for row in rows:
        if seeds := [counts for key in results.keys[row] if (counts := results.store.confusion(key)) is not None]:
            found[row] = np.mean(seeds, axis=0)
    return found


def _confusion(analysis: Analysis, classes: _Classes, matrices: dict[str, Floats]) -> Sheet:
    """The featured rows in print, and every row and class in CSV."""
    results, shown = analysis.results, classes.commonest(ACROSS)
    keys = [*(f"as:{name}" for name in classes.names), "missed"]
    lines = [(row, label) for row in matrices for label in range(len(keys))]
    truths = [*classes.names, "Background"]
    values = pd.DataFrame(
        [(row, results.label(row), truths[label]) for row, label in lines], columns=["model", "label", "class"]
    ).join(pd.DataFrame(np.vstack(list(matrices.values())), columns=keys))
    values.loc[len(keys) - 1 :: len(keys), "missed"] = np.nan
    decimals = int(any(len(results.keys[row]) > 1 for row in matrices))
    columns = [
        MODEL,
        Column("class", "True class"),
        *(Column(keys[label], classes.names[label], "Detected as", decimals) for label in shown),
        Column("missed", "Missed", "", decimals),
    ]
    rows, printed = analysis.featured, {*shown, len(classes.names)}
    notes = [f"Counts. {CONFUSION_KEY}{classes.which(ACROSS)} The CSV file has every row and class."]
    title, legend = "Confusion between classes", [CONFUSION_KEY + classes.which(ACROSS)]
    sheet = analysis.sheet("confusion", title, columns, values, rows=rows, notes=notes, legend=legend)
    hidden = {line for line, (row, label) in enumerate(lines) if row not in rows or label not in printed}
    return replace(sheet, unprinted=hidden)


def class_plots(analysis: Analysis) -> Iterator[Plot]:
    from shipbench.reports.figures.classes import class_curves, confusion_matrices  # tables need no matplotlib

    results, classes = analysis.results, _Classes(analysis.results)
    if len(classes.names) < 2 or not classes.tested:
        return
    curves = []
    for label in (label for label in classes.commonest(PANELS) if label in classes.tested):
        name = classes.names[label]
        for row, tables in results.evidence.runs.items():
            seeds = [curve for table in tables if (curve := pr_curve(table.of_class(name)))]
            precision = np.mean([curve.precision for curve in seeds], axis=0)
            panel = f"{name} ({classes.objects[label]:,})"
            points = {"panel": panel, "model": row, "label": results.label(row), "recall": seeds[0].recall}
            curves.append(pd.DataFrame(points | {"precision": precision})[: np.count_nonzero(precision) + 1])
    caption = "Precision against recall for each class, at IoU 0.5, with its number of test objects in brackets."
    yield Plot("class-pr-curves", caption + classes.which(PANELS), partial(class_curves, curves=pd.concat(curves)))

    drawn, panels = [*classes.commonest(DRAWN), len(classes.names)], []
    names = [classes.names[label] for label in drawn[:-1]]
    for row, counts in _confusions(results, analysis.featured[-MATRICES:]).items():
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
        frame = pd.DataFrame(shares[np.ix_(drawn, drawn)], [*names, "Background"], [*names, "Missed"])
        panels.append((results.label(row), frame))
    if panels:
        caption = (
            "What becomes of each class's objects, in percent. The last row gives the classes of the false alarms that "
            f"lie on no missed object. {CONFUSION_KEY}{classes.which(DRAWN)}"
        )
        yield Plot("confusion", caption, partial(confusion_matrices, matrices=panels))
