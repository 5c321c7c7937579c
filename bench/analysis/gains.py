"""Measure the gain that a claim on accuracy, anchors or speed is about."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shipbench.analysis import speeds
from shipbench.analysis.rows import Rows, listed
from shipbench.evaluation.metrics import heading
from shipbench.records.schema import RunRecord
from shipbench.reports.sheet import number
from shipbench.statistics.bootstrap import group_numbers
from shipbench.statistics.decisions import Hypothesis, Ruling
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import Estimate, Interval, Lead, Noise
from shipbench.studies.claims import AnchorClaim, BestClaim, GainClaim, Scored, SpeedClaim, TransferClaim

Testable = GainClaim | BestClaim | TransferClaim | AnchorClaim | SpeedClaim

ONE_SEED = "One seed cannot tell a gain from training noise."
KINDS = {"cpu": "a CPU", "cuda": "a GPU"}


@dataclass(frozen=True)
class Unit:
    """How an interval is printed."""

    name: str
    scale: float = 1
    decimals: int = 1
    signed: bool = False

    def text(self, value: float) -> str:
        return number(value * self.scale, self.decimals, self.signed)

    def span(self, interval: Interval) -> str:
        return f"{self.text(interval.value)} ({self.text(interval.low)} to {self.text(interval.high)})"


POINTS, TIMES, FPS = Unit("points", 100, signed=True), Unit("times as fast", decimals=2), Unit("FPS")


@dataclass(frozen=True)
class Gain:
    """What was measured of a claim."""

    hypothesis: Hypothesis
    scope: str = ""
    interval: Interval | None = None
    unit: Unit = POINTS
    of: str = ""  # what follows the unit: "of AP over YOLOX-tiny"
    obstacle: str | None = None  # why it gets no verdict,
    despite: tuple[Ruling, ...] = ()  # unless it is one of these, which the obstacle can only understate
    remark: str = ""  # a sentence for the verdict, or the figures that stand in for a missing interval
    gaps: Mapping[tuple[str, str], Estimate] = field(default_factory=dict)  # of comparable rows: more seeds narrow them


def measure(claim: Testable, rows: Rows, evidence: Evidence) -> Gain:
    if isinstance(claim, SpeedClaim):
        return _speed(claim, rows)
    size = None if isinstance(claim, BestClaim) else claim.gain
    hypothesis = Hypothesis(size and size / 100, rows.manifest.study.margin / 100)
    match claim:
        case GainClaim():
            return _lead(claim, hypothesis, claim.row, [claim.baseline], rows, evidence)
        case BestClaim():
            rivals = claim.rivals or [row.name for row in rows.manifest.study.rows if row.name != claim.row]
            return _lead(claim, hypothesis, claim.row, rivals, rows, evidence)
        case TransferClaim():
            return _transfer(claim, hypothesis, rows, evidence)
        case AnchorClaim():
            return _anchors(claim, hypothesis, rows)


def quantity(claim: Scored, evidence: Evidence) -> str:
    metric = heading(claim.metric, None if evidence.voc == "all-point" else evidence.voc)
    return f"{claim.subset} {metric}" if claim.subset else metric


def _lead(
    claim: Scored, hypothesis: Hypothesis, row: str, rivals: Sequence[str], rows: Rows, evidence: Evidence
) -> Gain:
    """The lead of `row` over the best of the rivals that it can be compared with."""
    if not evidence.has(claim.subset):
        return Gain(hypothesis, obstacle=f"The test set has no subset or class named {claim.subset}.")
    gaps, obstacles = {}, {}
    for rival in rivals:
        if obstacle := rows.why_incomparable((row, rival), starts_may_differ=isinstance(claim, TransferClaim)):
            obstacles[rival] = obstacle
        elif (gap := evidence.difference(row, rival, claim.metric, claim.subset)) is None:
            obstacles[rival] = f"{claim.metric} is undefined here: no such object, or no confident detection."
        else:
            gaps[row, rival] = gap
            obstacles |= {rival: ONE_SEED} if gap.one_seed else {}
    if not gaps:
        return Gain(hypothesis, obstacle=next(iter(obstacles.values()), "The study has no other row."))

    judged = {rival: gap for (_, rival), gap in gaps.items() if rival not in obstacles}
    shown = judged or {rival: gap for (_, rival), gap in gaps.items()}
    closest = rows.title(min(shown, key=lambda rival: shown[rival].value))
    over = closest if len(shown) == 1 else f"the best of {len(shown)} rivals, {closest}"
    of, interval = f"of {quantity(claim, evidence)} over {over}", _least(list(shown.values()))
    gain = Gain(hypothesis, rows.scope([row, *shown]), interval, POINTS, of, gaps=gaps)
    if not judged:
        return replace(gain, obstacle=ONE_SEED)
    gain = replace(gain, remark=_at_matched_points(claim, interval, row, list(judged), evidence))
    if not obstacles:
        return gain
    unmet = f"It cannot be compared with {listed(map(rows.title, obstacles))}."
    return replace(gain, obstacle=unmet, despite=("contradicted", "open"))


def _least(gaps: Sequence[Estimate]) -> Interval:
    return gaps[0] if len(gaps) == 1 else Lead(gaps)


def _at_matched_points(claim: Scored, fixed: Interval, row: str, rivals: Sequence[str], evidence: Evidence) -> str:
    """A gain in precision at score 0.5 may only be a stricter threshold, bought with recall; and the reverse."""
    if claim.metric != "precision" and claim.metric != "recall":
        return ""
    points = {rival: evidence.matched(rival, claim.metric, claim.subset) for rival in rivals}
    gaps = [point and evidence.difference(row, rival, point, claim.subset) for rival, point in points.items()]
    if None in gaps:
        return ""
    matched = _least([gap for gap in gaps if gap])
    found = f"at equal {'recall' if claim.metric == 'precision' else 'precision'}, the gap is {POINTS.span(matched)}."
    agree = (fixed.low > 0, fixed.high < 0) == (matched.low > 0, matched.high < 0)
    return found.capitalize() if agree else f"It depends on the threshold: {found}"


def _transfer(claim: TransferClaim, hypothesis: Hypothesis, rows: Rows, evidence: Evidence) -> Gain:
    def networks(records: Iterable[RunRecord]) -> list[tuple[str, Mapping[str, object]]]:
        return [(record.model.factory, record.model.options) for record in records if record.model]

    own = networks(rows.records(claim.baseline))
    for row in rows.manifest.study.rows:
        transferred = networks(record for record in rows.records(row.name) if record.start == "transfer")
        if row.name != claim.baseline and any(network in own for network in transferred):
            return _lead(claim, hypothesis, row.name, [claim.baseline], rows, evidence)
    obstacle = rows.why_absent(claim.rows) or (
        f"No finished row trains {rows.title(claim.baseline)} on another dataset first. That takes two datasets."
    )
    return Gain(hypothesis, obstacle=obstacle)


def _anchors(claim: AnchorClaim, hypothesis: Hypothesis, rows: Rows) -> Gain:
    """The mean of each held-out box's gain in IoU, with the standard error of a mean over clusters."""
    study = rows.manifest.anchors
    ious = {fit.name: np.array(fit.ious) for fit in study.fits} if study else {}
    absent = [name for name in (claim.anchors, claim.baseline) if name not in ious]
    if study is None or absent:
        return Gain(hypothesis, obstacle=f"The study has no anchor report with the set {absent[0]}.")
    gains = ious[claim.anchors] - ious[claim.baseline]
    if not len(gains):
        return Gain(hypothesis, obstacle="There are no held-out boxes.")
    sums = np.bincount(group_numbers(study.images, rows.manifest.data.groups), gains - gains.mean())
    error = math.sqrt((sums**2).sum() * len(sums) / max(len(sums) - 1, 1)) / len(gains)
    estimate = Estimate(float(gains.mean()), Noise(error, len(sums) - 1))
    scope = f"On the held-out boxes of {rows.data_scope()}."
    return Gain(hypothesis, scope, estimate, POINTS, f"of mean IoU over {claim.baseline}")


def _speed(claim: SpeedClaim, rows: Rows) -> Gain:
    hypothesis = Hypothesis(claim.fps) if claim.fps else Hypothesis(claim.ratio, zero=1.0)
    gain = Gain(hypothesis, unit=FPS if claim.fps else TIMES)
    if untimed := [rows.title(row) for row in claim.rows if not rows.timings(row)]:
        return replace(gain, obstacle=rows.why_absent(claim.rows) or f"There is no timing of {listed(untimed)}.")

    timings = [rows.timings(row)[0] for row in claim.rows]
    paper, ours = claim.hardware, timings[0].hardware
    obstacle = None
    if ours.kind != paper.kind:
        obstacle = (
            f"The paper timed on {KINDS[paper.kind]} ({paper.name}), and this is {KINDS[ours.kind]}. "
            "Neither ratios nor rankings carry over."
        )
    elif claim.fps and _letters(paper.name) not in _letters(ours.name):
        obstacle = f"A frame rate holds for one device: the paper's is {paper.name}, and this is {ours.name}."
    if apart := speeds.why_not_side_by_side(timings):
        rates = " against ".join(FPS.text(rows.fps(row)) for row in claim.rows)
        return replace(gain, obstacle=obstacle or apart, remark=f"{rates} FPS")

    engine = timings[0].engine if speeds.one_engine(timings) else "eager"
    sizes = listed(str(timing.size) for timing in timings)
    return replace(
        gain,
        scope=f"On {ours}, with the {engine} engine, {timings[0].precision}, batch 1, at {sizes} px.",
        interval=speeds.ratio(*timings) if claim.baseline else speeds.frame_rate(timings[0]),
        of=f"as {rows.title(claim.baseline)}" if claim.baseline else "",
        obstacle=obstacle,
    )


def _letters(name: str) -> str:
    """'RTX 2080 Ti' and 'RTX 2080Ti' are one device."""
    return re.sub(r"\W", "", name).casefold()
