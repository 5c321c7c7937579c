"""Verdicts on claims about speed and size. Neither needs training seeds, so stated tolerances decide them."""

import re
from collections.abc import Sequence

import numpy as np

from shipbench.datasets.dataset import Floats
from shipbench.records.run import Timing
from shipbench.statistics.bootstrap import RESAMPLES
from shipbench.statistics.findings import NO_DIRECTION, NO_SIZE, Finding, Verdict, no_verdict
from shipbench.statistics.intervals import ALPHA
from shipbench.statistics.standing import Standing, listed
from shipbench.studies.claims import ParamsClaim, SpeedClaim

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

    direction = _direction(low, high) if claim.baseline else NO_DIRECTION
    if target is None:
        size = NO_SIZE
    elif claim.fps and _letters(paper.name) not in _letters(ours.name):
        size = no_verdict(f"A frame rate holds for one device: the paper's is {paper.name}, and this is {ours.name}.")
    elif other_data := standing.why_other_data():
        size = no_verdict(other_data)
    else:
        size = _size(low, high, target)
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


def _direction(low: float, high: float) -> Finding:
    margin = f"by more than {SPEED_TOLERANCE:.0%}"
    if low > 1 + SPEED_TOLERANCE:
        return Finding("supported", f"It is faster, {margin}.")
    if high < 1 / (1 + SPEED_TOLERANCE):
        return Finding("contradicted", f"It is slower, {margin}.")
    return Finding("inconclusive", f"The timings do not show that the speeds differ {margin}.")


def _size(low: float, high: float, target: float) -> Finding:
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
