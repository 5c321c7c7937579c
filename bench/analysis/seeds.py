"""How many seeds a study needs: the rule of `seeds: auto`, and the advice after any study.

Both look at the width of an interval and never at where it lies. To stop as soon as a gap is significant would find
gaps that are not there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from shipbench.analysis.gains import ONE_SEED
from shipbench.analysis.notes import counted
from shipbench.analysis.results import Results
from shipbench.analysis.rows import spanned
from shipbench.analysis.verdicts import Verdict
from shipbench.statistics.decisions import MOST_SEEDS, Hypothesis, seeds_needed
from shipbench.statistics.intervals import ENOUGH_SEEDS, Estimate

LOOK = ENOUGH_SEEDS  # `seeds: auto` looks at its intervals after every so many seeds


@dataclass(frozen=True)
class Question:
    """A claim on accuracy, or else a row against the baseline."""

    hypothesis: Hypothesis
    gaps: Mapping[tuple[str, str], Estimate]  # by row and rival
    is_open: bool


@dataclass(frozen=True)
class Need:
    """What would settle an open question."""

    rows: tuple[str, ...]
    seeds: int | None  # for each of those rows; None if no number would
    half_width: float  # that it takes
    floor: float  # the half-width that the test images alone leave

    def text(self) -> str:
        if self.seeds:
            return f"About {self.seeds} seeds a row would settle it."
        return f"No number of seeds would narrow it to \N{PLUS-MINUS SIGN}{100 * self.half_width:.2g} on this test set."


def question_of(verdict: Verdict) -> Question | None:
    if verdict.gain is None or not verdict.gain.gaps:
        return None
    is_open = verdict.outcome == "open" or verdict.gain.obstacle == ONE_SEED
    return Question(verdict.gain.hypothesis, verdict.gain.gaps, is_open)


def questions(results: Results) -> list[Question]:
    """The study's claims on the accuracy of comparable rows. Without any, is each ranked row's AP the baseline's?"""
    if claimed := list(filter(None, map(question_of, results.verdicts))):
        return claimed
    hypothesis, ranked = Hypothesis(margin=results.study.margin / 100), results.ranked()
    baseline = results.baseline(results.tables[0], ranked) if ranked else ""
    return [
        Question(hypothesis, {(row, baseline): gap}, gap.one_seed or hypothesis.rule(gap.low, gap.high) == "open")
        for row in ranked
        if row != baseline and (gap := results.evidence.difference(row, baseline, "AP"))
    ]


def more_seeds(results: Results) -> dict[str, int]:
    """The rows that `seeds: auto` trains further, each with the seeds that it should have at the next look."""
    wanted = {}
    for question in questions(results):
        for rows, gap in question.gaps.items():
            if gap.images.freedom <= 0:  # too few scenes for any interval
                continue
            if gap.seeds < LOOK or gap.half_width >= question.hypothesis.narrow:
                for row in rows:
                    done = len(results.keys[row])
                    if done < results.study.max_seeds and not (
                        results.rows.is_external(row) or results.rows.is_published(row)
                    ):
                        wanted[row] = min(LOOK * (done // LOOK + 1), results.study.max_seeds)
    return wanted


def need_of(question: Question) -> Need:
    """The seeds at which no interval holds both zero and the claim; once a gain shows, the claim and its half."""
    unbeaten = {rows: gap for rows, gap in question.gaps.items() if gap.low <= 0 or gap.one_seed}
    gaps, half_width = unbeaten or question.gaps, question.hypothesis.narrow / (1 if unbeaten else 2)
    # One seed says nothing of how many it takes.
    counts = [LOOK if gap.one_seed else seeds_needed(gap, half_width) for gap in gaps.values()]
    floor = max(min(gap.with_seeds(MOST_SEEDS).half_width, 1) for gap in gaps.values())
    rows = tuple(dict.fromkeys(row for pair in gaps for row in pair))
    return Need(rows, None if None in counts else max(filter(None, counts)), half_width, floor)


def advice(results: Results) -> str | None:
    """How many more seeds, and how much time, would settle what is open."""
    asked = [
        question
        for question in questions(results)
        if question.is_open and not any(results.rows.is_external(row) for rows in question.gaps for row in rows)
    ]
    noun = "claim" if any(map(question_of, results.verdicts)) else "comparison"
    single = [need_of(one) for one in asked if all(gap.one_seed for gap in one.gaps.values())]
    needs = [need_of(one) for one in asked if not all(gap.one_seed for gap in one.gaps.values())]
    budget = results.study.max_seeds
    near = [need for need in needs if need.seeds and need.seeds <= budget]
    far = [need for need in needs if need.seeds and need.seeds > budget]
    sentences = []
    if single:
        sentences.append(
            f"One seed settles nothing. A first look at {counted(len(single), noun)} takes {LOOK} seeds a row: "
            f"{_price(results, single)}."
        )
    for group in filter(None, (near, far)):
        counts = spanned(str(seeds) for seeds in sorted(need.seeds or 0 for need in group))
        subject = counted(len(group), f"open {noun}")
        sentences.append(f"To settle {subject} would take about {counts} seeds a row: {_price(results, group)}.")
    if never := [need for need in needs if not need.seeds]:
        floors = spanned(f"{100 * floor:.1f}" for floor in sorted(need.floor for need in never))
        sentences.append(
            f"No number of seeds would make {counted(len(never), f'open {noun}')} narrow enough on this test set: "
            f"its images alone leave \N{PLUS-MINUS SIGN}{floors} points."
        )
    return " ".join(sentences) or None


def _price(results: Results, needs: Sequence[Need]) -> str:
    """The further runs, and their time at the pace of each row's earlier ones."""
    more: dict[str, int] = {}
    for need in needs:
        done = {row: 0 if results.rows.is_published(row) else len(results.keys[row]) for row in need.rows}
        lacking = [row for row in need.rows if len(results.keys[row]) < (need.seeds or 0)]
        more |= {row: max(more.get(row, 0), (need.seeds or 0) - done[row]) for row in lacking}
    seconds, untimed = 0.0, False
    for row in filter(more.get, more):
        times = [time for record in results.rows.records(row) if (time := record.wall_seconds or record.train_seconds)]
        times = [] if results.rows.is_published(row) else times  # another machine's
        seconds += more[row] * fmean(times or [0])
        untimed |= not times
    runs = counted(sum(more.values()), "more run")
    if not seconds:
        return f"{runs}, whose time is not on record"
    minutes = max(1, round(seconds / 60))
    length = counted(minutes, "minute") if minutes < 120 else counted(round(minutes / 60), "hour")
    return f"{runs}, {'at least' if untimed else 'about'} {length} one after another"
