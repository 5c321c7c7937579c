"""What a study found, in plain words."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.columns import column
from shipbench.analysis.contrasts import detectable
from shipbench.analysis.notes import counted, leakage, mishaps, sentence
from shipbench.analysis.results import leaders
from shipbench.analysis.rows import listed
from shipbench.analysis.verdicts import Verdict
from shipbench.evaluation.metrics import HEADLINE
from shipbench.reports.sheet import number
from shipbench.statistics.intervals import ONE_SEED


def findings(analysis: Analysis) -> list[str]:
    """A few short paragraphs, the most important first."""
    parts = (_accuracy, _comparisons, _effects, _claims, _certainty, _costs, _caveats)
    return [paragraph for part in parts for paragraph in part(analysis) if paragraph]


def _span(row: "pd.Series[float]", key: str) -> str:
    value, low, high = (number(100 * row[key + end], 1, signed=True) for end in ("", "_low", "_high"))
    return f"{value} points of {column(key).heading} (95% interval {low} to {high})"


def _accuracy(analysis: Analysis) -> Iterator[str]:
    results = analysis.results
    ranked = results.ranked()
    if not results.finished():
        yield "No row has finished."
    elif not ranked:
        yield "No row has finished the study's full schedule, so none is ranked."
    for metric in HEADLINE:
        marks = leaders(results, analysis.summary, ranked, metric)
        best = [row for row in ranked if not marks or marks.get(row) == "best"]
        if not best or (estimate := results.evidence.estimate(best[0], metric)) is None:
            continue
        value = f"{100 * estimate.value:.1f}% (95% interval {100 * estimate.low:.1f} to {100 * estimate.high:.1f})"
        subject = f"{listed(results.names(best))} {'has' if len(best) == 1 else 'have'}"
        if not marks:
            yield f"{subject} an {metric} of {value}."
        elif ties := [row for row in ranked if marks.get(row) == "tie"]:
            rivals = "any other ranked row" if 2 < len(marks) == len(ranked) else listed(results.names(ties))
            yield f"{subject} the highest {metric}, {value}. This study cannot tell that from {rivals}."
        else:
            noise = "the choice of test images" if estimate.one_seed else "noise"
            yield f"{subject} the highest {metric}, {value}, and the lead is more than {noise} explains."


def _comparisons(analysis: Analysis) -> Iterator[str]:
    """The featured rows against the baseline."""
    values, titles = analysis.differences.values, analysis.results.titles
    for _, row in values.iterrows():
        known = [metric for metric in HEADLINE if pd.notna(row[metric])]
        if row["name"] not in analysis.featured or not known:
            continue
        clear = [metric for metric in known if row[f"{metric}_low"] > 0 or row[f"{metric}_high"] < 0]
        single = any(len(analysis.results.keys[name]) == 1 for name in (row["name"], row["baseline"]))
        if not clear:
            reading = "That could be noise."
        elif single:
            reading = f"The test images do not explain the gap in {listed(clear)}, but one seed's luck might."
        else:
            reading = f"Noise does not explain the gap in {listed(clear)}."
        gaps = " and ".join(_span(row, metric) for metric in known)
        yield f"Against {titles[row['baseline']]}, {titles[row['name']]} scores {gaps}. {reading}"


def _effects(analysis: Analysis) -> Iterator[str]:
    for contrasts in analysis.effects.values():
        real = []
        for effect in contrasts.values.to_dict("records"):
            if keys := [key for key in contrasts.metrics if effect[f"{key}_established"]]:
                sizes = (f"{number(100 * effect[key], 1, signed=True)} {column(key).heading}" for key in keys)
                real.append(f"{effect['label']} ({', '.join(sizes)})")
        if contrasts.obstacle:
            yield contrasts.obstacle
        elif real:
            yield f"These effects of the ablation are more than noise, in points: {listed(real)}."
        elif any(len(analysis.results.keys[row]) == 1 for row in contrasts.rows):
            yield "With one seed, the ablation cannot tell any module's effect from training noise."
        else:
            yield "No module's effect in the ablation, and no interaction, can be told from noise."


def _tally(outcomes: list[str]) -> str:
    counts = Counter(outcomes)
    order = ("supported", "contradicted", "inconclusive", "not comparable")
    return listed(f"{counts[outcome]} {outcome}" for outcome in order if counts[outcome])


def _with(verdicts: tuple[Verdict, ...], outcome: str) -> Iterator[str]:
    for verdict in verdicts:
        parts = [part for part in ("direction", "size") if getattr(verdict, part).outcome == outcome]
        if parts:
            yield f"\u201c{verdict.claim.text.rstrip('.')}\u201d (in {listed(parts)})"


def _claims(analysis: Analysis) -> Iterator[str]:
    results = analysis.results
    if not (verdicts := results.verdicts):
        return
    claims = f"the {'paper' if results.study.paper else 'study'}'s {counted(len(verdicts), 'claim')}"
    if results.data.simulated:
        yield f"Simulated data give no verdict on {claims}."
        return
    directions, sizes = ([getattr(verdict, part).outcome for verdict in verdicts] for part in ("direction", "size"))
    tally = f"Verdicts on {claims}: in direction, {_tally(directions)}; in size, {_tally(sizes)}."
    reasons = Counter(verdict.direction.reason for verdict in verdicts if verdict.direction.outcome == "not comparable")
    reason, count = next(iter(reasons.most_common(1)), ("", 0))
    yield tally + (f" The commonest obstacle, in {count} of them: {reason}" if count > 1 else "")
    for outcome in ("supported", "contradicted"):
        if found := list(_with(verdicts, outcome)):
            yield f"{outcome.capitalize()}: {'; '.join(found)}."


def _certainty(analysis: Analysis) -> Iterator[str]:
    results = analysis.results
    single = any(len(results.keys[row]) == 1 for row in results.ranked())
    yield " ".join(filter(None, [detectable(analysis.differences), ONE_SEED if single else None]))


def _costs(analysis: Analysis) -> Iterator[str]:
    results, summary = analysis.results, analysis.summary
    sentences = []
    for key, praise, unit in (("fps", "fastest", "FPS"), ("params", "smallest", "M parameters")):
        if best := list(leaders(results, summary, results.ranked(), key)):
            value = number(summary[key][best[0]] * column(key).scale, column(key).decimals or 0)
            sentences.append(f"The {praise} ranked row is {listed(results.names(best))}, at {value} {unit}.")
    yield " ".join(sentences)


def _caveats(analysis: Analysis) -> Iterator[str]:
    results, rows = analysis.results, list(analysis.results.entries)
    for key, what in (("start", "start from the same kind of weights"), ("numeric_precision", "run at one precision")):
        if analysis.summary.loc[results.ranked(), key].nunique() > 1:
            yield f"The ranked rows did not all {what}, so a gap between them need not come from the models."
    if short := [row for row in rows if results.is_short(row)]:
        yield f"Not ranked, for seeing fewer training images than the rest: {listed(results.names(short))}."
    if pending := [row for row in rows if any(entry.status == "pending" for entry in results.entries[row])]:
        yield f"Not finished: {listed(results.names(pending))}."
    yield from mishaps(results, rows)
    yield leakage(results) or ""
    yield sentence(results.study.note) if results.study.note else ""
