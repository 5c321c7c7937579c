"""A verdict on each of a study's claims."""

from collections.abc import Mapping, Sequence

from shipbench.evaluation.text import heading, percent
from shipbench.records.manifest import Manifest
from shipbench.records.run import RunRecord, Timing
from shipbench.statistics.costs import judge_params, judge_speed
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.findings import NO_SIZE, Finding, Verdict, no_verdict
from shipbench.statistics.gains import Gain, Tested, measure, quoted
from shipbench.statistics.intervals import ALPHA, Estimate, holm
from shipbench.statistics.standing import Standing
from shipbench.studies.claims import (
    AnchorClaim,
    BestClaim,
    ParamsClaim,
    QuotedClaim,
    Scored,
    SpeedClaim,
    UntestableClaim,
)

__all__ = ["Finding", "Verdict", "verdicts"]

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
