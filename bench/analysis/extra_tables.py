"""The tables of `test_on` and `corruptions`, and the figure of accuracy against a corruption's strength."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.cache import StoredEvidence, digest, source_digest
from shipbench.analysis.columns import MODEL, column
from shipbench.analysis.notes import counted
from shipbench.analysis.results import Results, accuracy_leaders
from shipbench.analysis.rows import listed
from shipbench.datasets.corruptions import KINDS
from shipbench.evaluation.metrics import HEADLINE
from shipbench.evaluation.table import Matches
from shipbench.records.schema import MATCHES, ExtraScores, OtherSet
from shipbench.reports.plot import Plot
from shipbench.reports.sheet import MINUS, PLUS_MINUS, Column, Mark, Sheet
from shipbench.statistics.evidence import Evidence

CORRUPTIONS = "corruptions"
SIMULATED = " (simulated)"


def extra_sheets(analysis: Analysis) -> Iterator[Sheet]:
    manifest = analysis.results.manifest
    if manifest.other_sets and analysis.results.finished():
        yield _cross_dataset(analysis)
    if manifest.corrupted_sets and analysis.results.finished():
        yield _corruptions(analysis)


def _stored(results: Results, test: str) -> dict[str, list[ExtraScores]]:
    """The rows that have a score for each of their finished seeds."""
    found = {}
    for row, keys in results.keys.items():
        seeds = [scores for key in keys if (scores := results.folder.extra_scores(test, key, [MATCHES]))]
        if len(seeds) == len(keys):
            found[row] = seeds
    return found


def _gaps(results: Results, lacking: Sequence[str]) -> list[str]:
    """Why these rows lack a score."""
    files = [row for row in lacking if results.rows.records(row)[0].model is None]
    rest = [row for row in lacking if row not in files]
    notes = [f"{listed(results.names(files))}: a predictions file has no model to test."] if files else []
    if rest:
        remedy = "" if results.manifest.packed else " Run the study again; if they stay missing, see the runs' logs."
        notes.append(f"Scores of {listed(results.names(rest))} are missing.{remedy}")
    return notes


def _evidence(results: Results, other: OtherSet) -> Iterator[tuple[str, Evidence]]:
    """On all of its classes, as `evaluate` scores; and on the shared ones alone, where those are fewer."""
    stored = _stored(results, other.key)
    tables = {
        row: [Matches.load(results.folder.extra(other.key, key) / MATCHES) for key in results.keys[row]]
        for row in stored
    }
    name = other.name + SIMULATED * other.simulated
    for title, without in {name: (), f"{name}, shared classes": other.unknown}.items():
        if title == name or without:
            runs = {
                row: [table.of_class(*set(table.classes) - set(without)) for table in seeds]
                for row, seeds in tables.items()
            }
            code = source_digest("evaluation")
            digests = {row: [digest(code, one.files[MATCHES], without) for one in own] for row, own in stored.items()}
            yield title, StoredEvidence(results.store, runs, digests, other.groups, {}, results.evidence.variants, None)


def _cross_dataset(analysis: Analysis) -> Sheet:
    results, rows = analysis.results, analysis.results.finished()
    others = results.manifest.other_sets
    own = f"{results.data.name}{SIMULATED * results.data.simulated}"
    parts = [(own, results.evidence), *(part for other in others for part in _evidence(results, other))]
    values, columns = pd.DataFrame({"model": rows, "label": map(results.label, rows)}), [MODEL]
    marks: dict[tuple[int, str], Mark] = {}
    for title, evidence in parts:
        for metric in HEADLINE:
            key, estimates = f"{metric}:{title}", [evidence.estimate(row, metric) for row in rows]
            for name, end in ((key, "value"), (f"{key}_low", "low"), (f"{key}_high", "high")):
                values[name] = np.clip([getattr(estimate, end, np.nan) for estimate in estimates], 0, 1)
            bounds = None if evidence is results.evidence else (f"{key}_low", f"{key}_high")
            columns.append(replace(column(metric), key=key, group=title, bounds=bounds))
            leading = accuracy_leaders(evidence, results.ranked(evidence.runs), metric)
            marks |= {(rows.index(row), key): mark for row, mark in leading.items()}
    lacking = [row for row in rows if not all(row in evidence.runs for _, evidence in parts)]
    notes = [
        f"The weights from {results.data.name} are scored on each other test set, with no retraining. Brackets hold "
        "95% intervals from a bootstrap over its scenes and the spread over seeds.",
        *(sentence for other in others for sentence in _about(other)),
        *_gaps(results, lacking),
    ]
    title = f"Trained on {results.data.name}, tested on other datasets"
    legend = [
        "Percent, with 95% intervals.",
        *(
            f"{other.name}: without {counted(len(other.leaked), 'image')} of training ground."
            for other in others
            if other.leaked
        ),
        "Other datasets have faults that change scores: see the methods." * any(other.cautions for other in others),
    ]
    return analysis.sheet("cross-dataset", title, columns, values, rows=rows, notes=notes, legend=legend, marks=marks)


def _about(other: OtherSet) -> Iterator[str]:
    leaks = (
        f"{len(other.leaked):,} more share ground with training or validation images, and are left out"
        if other.leaked
        else "none was found to share ground with a training or validation image"
    )
    labels = "simulated" if other.simulated else f"{other.label_set} labels"
    yield f"{other.name} ({labels}): {counted(len(other.groups), 'test image')}; {leaks}."
    if other.unknown:
        yield f"No row knows its {_some(other.unknown)}: each such class has AP 0, and is not among the shared classes."
    if other.unscored:
        yield f"{other.name} has no {_some(other.unscored)}, so those detections are left out."
    yield from (f"{other.name}: {caution}" for caution in other.cautions)


def _some(classes: Sequence[str]) -> str:
    rest = [f"{len(classes) - 5:,} more"] if len(classes) > 5 else []
    return f"class{'es' * (len(classes) > 1)} {listed([*map(repr, classes[:5]), *rest])}"


def _corruptions(analysis: Analysis) -> Sheet:
    """AP50 in print, and AP too in CSV. Every kind weighs the same in the mean, however many strengths it has."""
    results, rows, tests = analysis.results, analysis.results.finished(), analysis.results.manifest.corrupted_sets
    stored = [_stored(results, test.key) for test in tests]
    names = [f"{test.kind} {test.strength:g}" for test in tests]
    lines = []
    for row in rows:
        line: dict[str, object] = {"model": row, "label": results.label(row)}
        for metric in HEADLINE:
            absent = [np.nan] * len(results.keys[row])
            seeds = pd.DataFrame(
                [[one.scores[metric] for one in found[row]] if row in found else absent for found in stored],
                index=names,
                dtype=float,
            )
            kinds = [seeds[[test.kind == kind for test in tests]] for kind in {test.kind: None for test in tests}]
            seeds.loc["mean"] = np.mean([kind.to_numpy().mean(axis=0) for kind in kinds], axis=0)
            line |= {f"{metric}{end}": analysis.summary[f"{metric}{end}"][row] for end in ("", "_sd")}
            line |= {f"{metric}:{name}": value for name, value in seeds.mean(axis=1).items()}
            line |= {f"{metric}:{name}_sd": value for name, value in seeds.std(axis=1).items()}
        lines.append(line)
    values = pd.DataFrame(lines)
    values["kept"] = values["AP50:mean"] / values["AP50"].replace(0, np.nan)
    columns = [
        MODEL,
        Column("AP50", "Clean", "", 1, 100),
        *(
            Column(f"AP50:{name}", f"{test.strength:g}".replace("-", MINUS), KINDS[test.kind].heading, 1, 100)
            for name, test in zip(names, tests, strict=True)
        ),
        Column("AP50:mean", "Mean", "", 1, 100, spread="AP50:mean_sd"),
        Column("kept", "Kept (%)", "", 0, 100),
    ]
    notes = [
        "AP50 in percent on degraded copies of the test images, which are the same for every row, with no retraining.",
        f"Mean weighs each kind of corruption equally, {PLUS_MINUS} the standard deviation over seeds where there are "
        "several. Kept is the mean as a share of the clean score.",
        *_gaps(results, [row for row in rows if not all(row in found for found in stored)]),
    ]
    title, legend = "AP50 on degraded test images", ["Percent. Kept: the mean as a share of the clean score."]
    return analysis.sheet(CORRUPTIONS, title, columns, values, rows=rows, notes=notes, legend=legend)


def corruption_plots(analysis: Analysis, sheets: Mapping[str, Sheet]) -> Iterator[Plot]:
    from shipbench.reports.figures.corruptions import against_strength  # tables need no matplotlib

    tests = analysis.results.manifest.corrupted_sets
    if not tests or not analysis.results.finished():
        return
    values = sheets.get(f"_{CORRUPTIONS}", sheets[CORRUPTIONS]).values.dropna(subset="AP50:mean")
    steps = {(test.kind, test.strength): f"AP50:{test.kind} {test.strength:g}" for test in tests}
    steps |= {(test.kind, KINDS[test.kind].clean): "AP50" for test in tests}
    points = pd.DataFrame(
        {"panel": KINDS[kind].heading, "model": row["model"], "label": row["label"], "x": strength, "y": 100 * row[key]}
        | {"spread": 100 * row[f"{key}_sd"]}
        for row in values.to_dict("records")
        for (kind, strength), key in sorted(steps.items(), key=lambda step: (list(KINDS).index(step[0][0]), step[0][1]))
    )
    if not points.empty:
        caption = "AP50 against the strength of each corruption. The dotted line marks the clean test set."
        caption += " Bands are one standard deviation over seeds." * bool(points["spread"].notna().any())
        clean = {kind.heading: kind.clean for kind in KINDS.values()}
        yield Plot(CORRUPTIONS, caption, partial(against_strength, points=points, clean=clean))
