"""What a study found, in plain words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, get_args

import pandas as pd

from shipbench.analysis.analysis import Analysis
from shipbench.analysis.columns import column
from shipbench.analysis.contrasts import detectable
from shipbench.analysis.notes import counted, unranked
from shipbench.analysis.published_tables import agreement
from shipbench.analysis.results import UNRANKED, leaders
from shipbench.analysis.rows import listed
from shipbench.analysis.seeds import advice
from shipbench.analysis.verdicts import Verdict
from shipbench.evaluation.metrics import HEADLINE
from shipbench.reports.sheet import number
from shipbench.statistics.decisions import Ruling

HEADLINES = 3


class Findings(NamedTuple):
    """Short paragraphs."""

    headlines: list[str]
    others: list[str]


def findings(analysis: Analysis) -> Findings:
    """The headlines are the first findings of the first kinds that have any."""
    kinds = (_accuracy, _effects, _comparisons, _claims, _costs, _certainty, _agreement, _caveats)
    found = [paragraphs for kind in kinds if (paragraphs := list(filter(None, kind(analysis))))]
    headlines = [paragraphs.pop(0) for paragraphs in found[:HEADLINES]]
    return Findings(headlines, [paragraph for paragraphs in found for paragraph in paragraphs])


def _span(row: "pd.Series[float]", key: str) -> str:
    value, low, high = (number(100 * row[key + end], 1, signed=True) for end in ("", "_low", "_high"))
    return f"{value} points of {column(key).heading} (95% interval {low} to {high})"


def _accuracy(analysis: Analysis) -> Iterator[str]:
    results = analysis.results
    ranked = results.ranked()
    if not results.finished():
        yield "No row has finished."
    elif not ranked:
        yield f"No row is ranked. {results.rows.why_incomparable(results.finished()[:1])}"
    for metric in HEADLINE:
        marks = leaders(results, analysis.summary, ranked, metric)
        best = [row for row in ranked if not marks or marks.get(row) == "best"]
        if not best or (estimate := results.evidence.estimate(best[0], metric)) is None:
            continue
        value = f"{100 * estimate.value:.1f}% (95% interval {100 * estimate.low:.1f} to {100 * estimate.high:.1f})"
        subject = f"{listed(results.names(best))} {'has' if len(best) == 1 else 'have'}"
        single = sum(len(results.keys[row]) == 1 for row in ranked)
        untested = f" It was not tested against the {counted(single, 'row')} with one seed." * bool(single)
        if not marks:
            yield f"{subject} an {metric} of {value}."
        elif ties := [row for row in ranked if marks.get(row) == "tie"]:
            rivals = "any other ranked row" if 2 < len(marks) == len(ranked) else listed(results.names(ties))
            yield f"{subject} the highest {metric}, {value}. This study cannot tell that from {rivals}.{untested}"
        elif len(results.keys[best[0]]) == 1:
            yield f"{subject} the highest {metric}, {value}. With one seed, that may be luck."
        elif untested:
            yield f"{subject} the highest {metric}, {value}.{untested}"
        else:
            yield f"{subject} the highest {metric}, {value}, and the lead is more than noise explains."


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
        if row["provisional"]:
            reading += " With so few seeds, this is provisional."
        if not row["comparable"]:
            reading += " The two are not comparable, so the gap need not come from the models."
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


def tally(verdicts: Iterable[Verdict]) -> str:
    """The outcomes of the tested claims: "2 supported and 1 open"."""
    counts = Counter(verdict.outcome for verdict in verdicts)
    return listed(f"{counts[ruling]} {ruling}" for ruling in get_args(Ruling) if counts[ruling])


def _quote(verdict: Verdict) -> str:
    marks = ["provisional"] * verdict.provisional + ["also holds study-wide"] * verdict.study_wide
    return f"\u201c{verdict.claim.text.rstrip('.')}\u201d: {'; '.join([str(verdict.measured), *marks])}."


def _claims(analysis: Analysis) -> Iterator[str]:
    results = analysis.results
    if results.data.simulated or not (verdicts := results.verdicts):
        return
    claims = f"the {'paper' if results.study.paper else 'study'}'s {counted(len(verdicts), 'claim')}"
    tested = [verdict for verdict in verdicts if verdict.tested]
    if not tested:
        reasons = Counter(verdict.reason for verdict in verdicts if not verdict.is_check).most_common(1)
        yield f"There is no verdict on {claims}." + "".join(f" For {count} of them: {why}" for why, count in reasons)
        return
    pooled = sum(verdict.provisional for verdict in tested)
    sentences = [
        f"Of {claims}, {len(tested)} could be tested: {tally(tested)}.",
        f"Provisional for lack of seeds: {pooled} of {len(tested)}." if pooled else None,
        results.rows.why_other_data(),
    ]
    yield " ".join(filter(None, sentences))
    for ruling in get_args(Ruling):
        if ruling != "open" and (found := [_quote(verdict) for verdict in tested if verdict.outcome == ruling]):
            yield f"{ruling.capitalize()}. {' '.join(found)}"


def _certainty(analysis: Analysis) -> Iterator[str]:
    results = analysis.results
    yield detectable(analysis.differences) or ""
    yield advice(results) or ""


def _costs(analysis: Analysis) -> Iterator[str]:
    results, summary = analysis.results, analysis.summary
    sentences = []
    speed = "fps" if leaders(results, summary, results.ranked(), "fps") else "eager_fps"
    units = {"fps": "FPS", "eager_fps": "FPS in plain PyTorch", "params": "M parameters"}
    for key, praise in ((speed, "fastest"), ("params", "smallest")):
        marks = leaders(results, summary, results.ranked(), key)
        if best := [row for row in marks if marks[row] == "best"]:
            value = number(summary[key][best[0]] * column(key).scale, column(key).decimals or 0)
            ties = results.names([row for row in marks if row not in best])
            rivals = f", which cannot be told from {listed(ties)}" if ties else ""
            among = "ranked row" if summary.loc[results.ranked(), key].notna().all() else "row that was measured here"
            sentences.append(f"The {praise} {among} is {listed(results.names(best))}, at {value} {units[key]}{rivals}.")
    yield " ".join(sentences)


def _agreement(analysis: Analysis) -> Iterator[str]:
    values = agreement(analysis.results)
    for answer, words in (("no", "differ from"), ("yes", "agree with")):
        if not values.empty and (rows := list(values.loc[values["agrees"] == answer, "model"])):
            names = listed(analysis.results.names(rows))
            yield f"By the spread of seeds, the runs of {names} {words} the published ones in AP."


def _caveats(analysis: Analysis) -> Iterator[str]:
    results, rows = analysis.results, list(analysis.results.entries)
    if (ranked := results.ranked()) and (note := unranked(results, rows, ranked[0])):
        yield note.removeprefix(f"{UNRANKED} ")
    if weak := list(filter(results.rows.learnt_nothing, rows)):
        yield f"Not ranked, for learning next to nothing on validation: {listed(results.names(weak))}."
    if pending := [row for row in rows if any(entry.status == "pending" for entry in results.entries[row])]:
        yield f"Not trained, or not with every seed: {listed(results.names(pending))}."
    if failed := list(filter(results.has_failed, rows)):
        yield f"Failed, for reasons that the methods give: {listed(results.names(failed))}."
