"""A verdict on each of a study's claims."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shipbench.analysis.gains import Gain, Tested, measure, quoted
from shipbench.analysis.rows import Standing, listed
from shipbench.datasets.dataset import Floats
from shipbench.evaluation.metrics import heading, percent
from shipbench.records.schema import Manifest, RunRecord, Timing
from shipbench.statistics.bootstrap import RESAMPLES
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import ALPHA, Estimate, holm
from shipbench.studies.claims import (
    AnchorClaim,
    BestClaim,
    Claim,
    ParamsClaim,
    QuotedClaim,
    Scored,
    SpeedClaim,
    UntestableClaim,
)

Ruling = Literal["supported", "contradicted", "inconclusive", "not comparable"]


@dataclass(frozen=True)
class Finding:
    """An outcome, and its reason as one or two plain sentences."""

    outcome: Ruling
    reason: str


@dataclass(frozen=True)
class Verdict:
    """Whether a claim points the right way, and whether it is as large as it says."""

    claim: Claim
    direction: Finding
    size: Finding
    scope: str = ""  # a sentence: the schedule, labels and split, or the hardware, that it holds for
    claimed: str | None = None  # the paper's figure, ready to print
    measured: str | None = None  # ours, ready to print; there may be one where no verdict is given
    estimate: Estimate | None = None  # the measured gain as a fraction, for accuracy and anchor claims
    p: float | None = None  # of the direction, after Holm's correction


def no_verdict(reason: str) -> Finding:
    return Finding("not comparable", reason)


NO_SIZE = no_verdict("The claim gives no size.")
NO_DIRECTION = no_verdict("The claim gives a figure, not a direction.")


SPEED_TOLERANCE = 0.1  # for the drift of a machine between timings, which the spread within one timing cannot show
PARAMS_TOLERANCE = 0.01
KINDS = {"cpu": "a CPU", "cuda": "a GPU"}


def judge_params(claim: ParamsClaim, standing: Standing) -> Verdict:
    claimed = f"{claim.millions:g} M" if claim.millions else None
    records = [record for row in claim.rows for record in standing.records(row)[:1]]
    counts = [record.params / 1e6 for record in records if record.params]
    if len(counts) < len(claim.rows):
        finding = no_verdict(standing.why_absent(claim.rows) or "A row that was trained elsewhere has no count.")
        return Verdict(claim, finding, finding, claimed=claimed)

    direction, size = NO_DIRECTION, NO_SIZE
    if claim.baseline:
        reason = f"It has {counts[0]:.2f} M parameters, and {standing.title(claim.baseline)} has {counts[1]:.2f} M."
        direction = Finding("supported" if counts[0] < counts[1] else "contradicted", reason)
    classes = len(records[0].model.classes) if records[0].model else claim.classes
    if claim.millions and classes != claim.classes:
        size = no_verdict(f"The count depends on the number of classes: {classes} here, {claim.classes} in the paper.")
    elif claim.millions:
        gap = abs(counts[0] / claim.millions - 1)
        reason = (
            f"It has {counts[0]:.3f} M parameters, {gap:.1%} from the claim; the tolerance is {PARAMS_TOLERANCE:.0%}."
        )
        size = Finding("supported" if gap <= PARAMS_TOLERANCE else "contradicted", reason)
    scope = f"For {classes} {'class' if classes == 1 else 'classes'}, without BatchNorm statistics."
    return Verdict(claim, direction, size, scope, claimed, f"{counts[0]:.2f} M")


def judge_speed(claim: SpeedClaim, standing: Standing) -> Verdict:
    paper, target = claim.hardware, claim.ratio or claim.fps
    unit = " FPS" if claim.fps else " times as fast"
    claimed = f"{f'{target:g}{unit}' if target else 'faster'} on {paper.name}"
    by_row = [standing.timings(row) for row in claim.rows]
    timings = [timing for row in by_row for timing in row]
    obstacle = standing.why_absent(claim.rows)
    if untimed := [standing.title(row) for row, found in zip(claim.rows, by_row, strict=True) if not found]:
        obstacle = obstacle or f"There is no timing of {listed(untimed)}."
    elif len({(timing.hardware, timing.runtime, timing.precision) for timing in timings}) > 1:
        obstacle = "The rows were timed on different hardware, runtimes or precisions. Time them again together."
    if obstacle:
        return Verdict(claim, no_verdict(obstacle), no_verdict(obstacle), claimed=claimed)

    value, low, high = _speed(*by_row)
    measured = f"{value:.2f}{unit} ({low:.2f} to {high:.2f})"
    first, ours = timings[0], timings[0].hardware
    sizes = listed(str(timing.size) for timing in timings)
    scope = f"On {ours}, {first.runtime}, {first.precision}, batch 1, at {sizes} px."
    if ours.kind != paper.kind:
        finding = no_verdict(
            f"The paper timed on {KINDS[paper.kind]} ({paper.name}), and this is {KINDS[ours.kind]}. "
            "Neither ratios nor rankings carry over."
        )
        return Verdict(claim, finding, finding, scope, claimed, measured)

    direction = _speed_direction(low, high) if claim.baseline else NO_DIRECTION
    if target is None:
        size = NO_SIZE
    elif claim.fps and _letters(paper.name) not in _letters(ours.name):
        size = no_verdict(f"A frame rate holds for one device: the paper's is {paper.name}, and this is {ours.name}.")
    elif other_data := standing.why_other_data():
        size = no_verdict(other_data)
    else:
        size = _speed_size(low, high, target)
    if lightened := standing.lightened(claim.rows):
        size = no_verdict(f"{listed(map(standing.title, lightened))} had a smaller input or lighter options.")
        # A row that beats a lightened baseline would also beat the whole one.
        if lightened != [claim.baseline] or direction.outcome != "supported":
            direction = size
    return Verdict(claim, direction, size, scope, claimed, measured)


def _speed(row: Sequence[Timing], baseline: Sequence[Timing] = ()) -> tuple[float, float, float]:
    """Frames a second, or their ratio to the baseline's, from median latencies; with a 95% bootstrap interval."""
    generator = np.random.default_rng(0)

    def medians(timings: Sequence[Timing]) -> Floats:
        times = np.concatenate([timing.milliseconds for timing in timings])
        return np.array([np.median(times), *(np.median(generator.choice(times, len(times))) for _ in range(RESAMPLES))])

    speeds = (medians(baseline) if baseline else 1000.0) / medians(row)
    low, high = np.quantile(speeds[1:], [ALPHA / 2, 1 - ALPHA / 2])
    return float(speeds[0]), float(low), float(high)


def _speed_direction(low: float, high: float) -> Finding:
    margin = f"by more than {SPEED_TOLERANCE:.0%}"
    if low > 1 + SPEED_TOLERANCE:
        return Finding("supported", f"It is faster, {margin}.")
    if high < 1 / (1 + SPEED_TOLERANCE):
        return Finding("contradicted", f"It is slower, {margin}.")
    return Finding("inconclusive", f"The timings do not show that the speeds differ {margin}.")


def _speed_size(low: float, high: float, target: float) -> Finding:
    floor = target * (1 - SPEED_TOLERANCE)
    if low >= floor:
        return Finding("supported", f"It reaches the claim, to within {SPEED_TOLERANCE:.0%}.")
    if high < floor:
        return Finding("contradicted", f"It falls short of the claim by more than {SPEED_TOLERANCE:.0%}.")
    return Finding(
        "inconclusive", f"The timings vary too much to say if it is within {SPEED_TOLERANCE:.0%} of the claim."
    )


def _letters(name: str) -> str:
    """'RTX 2080 Ti' and 'RTX 2080Ti' are one device."""
    return re.sub(r"\W", "", name).casefold()


SIMULATED = no_verdict("The data are simulated, so nothing is compared with the paper.")


def verdicts(
    manifest: Manifest, records: Mapping[str, RunRecord], timings: Mapping[str, Timing], evidence: Evidence
) -> tuple[Verdict, ...]:
    """One verdict for each claim, in the study's order. `records` and `timings` are by the keys of the entries."""
    standing, claims = Standing(manifest, records, timings), manifest.study.claims
    if manifest.data.simulated:
        return tuple(Verdict(claim, SIMULATED, SIMULATED, standing.scope(claim.rows)) for claim in claims)
    tested = iter(_judge_gains([claim for claim in claims if isinstance(claim, Tested)], standing, evidence))
    found = []
    for claim in claims:
        match claim:
            case SpeedClaim():
                found.append(judge_speed(claim, standing))
            case ParamsClaim():
                found.append(judge_params(claim, standing))
            case QuotedClaim():
                found.append(_judge_quoted(claim, standing, evidence))
            case UntestableClaim():
                found.append(Verdict(claim, no_verdict(claim.reason), no_verdict(claim.reason)))
            case _:
                found.append(next(tested))
    return tuple(found)


def _judge_gains(claims: Sequence[Tested], standing: Standing, evidence: Evidence) -> list[Verdict]:
    """A claim that gets no verdict still counts in the correction, so leaving rows out makes no other claim easier."""
    gains = [measure(claim, standing, evidence) for claim in claims]
    sizes = [None if isinstance(claim, BestClaim) else claim.gain for claim in claims]

    def against(share: float) -> list[float]:
        return holm(
            [
                gain.estimate.p_against(share * size / 100) if size and gain.estimate and not gain.obstacle else 1.0
                for gain, size in zip(gains, sizes, strict=True)
            ]
        )

    found = []
    p_values = zip(holm([gain.p for gain in gains]), against(0.5), against(1), strict=True)
    for claim, gain, size, (p, p_half, p_whole) in zip(claims, gains, sizes, p_values, strict=True):
        what, estimate = _quantity(claim, evidence), gain.estimate
        claimed = f"+{size:g} points of {what}" if size else None
        measured = f"{_points(estimate)} points of {what} over {gain.over}" if estimate else None
        if gain.obstacle or estimate is None:
            finding = no_verdict(gain.obstacle or "")
            found.append(Verdict(claim, finding, finding, gain.scope, claimed, measured, estimate))
            continue
        if size is None:
            on_size = NO_SIZE
        elif other_data := standing.why_other_data():
            on_size = no_verdict(other_data)
        else:
            on_size = _size(estimate.value * 100, size, p, p_half, p_whole)
        found.append(Verdict(claim, _direction(gain, estimate, p), on_size, gain.scope, claimed, measured, estimate, p))
    return found


def _judge_quoted(claim: QuotedClaim, standing: Standing, evidence: Evidence) -> Verdict:
    gain, what = quoted(claim, standing, evidence), _quantity(claim, evidence)
    claimed = f"{f'+{claim.gain:g} points over' if claim.gain else 'above'} {claim.source}'s {claim.figure:g} {what}"
    measured = f"{_points(gain.estimate, sign='')} {what}" if gain.estimate else None
    finding = no_verdict(gain.obstacle or "")
    return Verdict(claim, finding, finding, gain.scope, claimed, measured)


def _direction(gain: Gain, estimate: Estimate, p: float) -> Finding:
    if p >= ALPHA:
        reach = f" This experiment can detect gaps of about {percent(estimate.detectable)} points or more."
        reason = f"The gap to {gain.over} could be noise ({_odds(p)})."
        return Finding("inconclusive", reason + reach if estimate.detectable else reason)
    if estimate.value < 0:
        return Finding("contradicted", f"It is behind {gain.over} by more than noise explains ({_odds(p)}).")
    if gain.unmet:
        return Finding("inconclusive", f"It leads the other rows, but cannot be compared with {gain.unmet}.")
    return Finding("supported", f"It is ahead of {gain.over} by more than noise explains ({_odds(p)}).")


def _size(gain: float, claimed: float, p: float, p_half: float, p_whole: float) -> Finding:
    """A wide interval holds any claim, so holding it is not enough: the gain must be shown to exceed half of it."""
    if p_whole < ALPHA and gain < claimed:
        return Finding("contradicted", f"The gain is below the claimed {claimed:g} points ({_odds(p_whole)}).")
    if max(p, p_half) < ALPHA and gain > claimed / 2:
        if p_whole < ALPHA:
            return Finding(
                "supported", f"The gain is larger even than the claimed {claimed:g} points ({_odds(p_whole)})."
            )
        return Finding(
            "supported", f"The gain fits the claimed {claimed:g} points, and exceeds half ({_odds(p_half)})."
        )
    return Finding("inconclusive", f"The data fit the claimed {claimed:g} points, but also half of that or less.")


def _quantity(claim: Scored | AnchorClaim, evidence: Evidence) -> str:
    if isinstance(claim, AnchorClaim):
        return "mean IoU"
    metric = heading(claim.metric, evidence.voc)
    return f"{claim.subset} {metric}" if claim.subset else metric


def _points(estimate: Estimate, sign: str = "+") -> str:
    value, low, high = (percent(figure, sign) for figure in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"


def _odds(p: float) -> str:
    return "corrected p < 0.001" if p < 0.001 else f"corrected p = {p:.3f}"
