"""Measure the gain that a claim on accuracy or on anchors is about."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from shipbench.analysis.rows import Standing, listed
from shipbench.records.schema import RunRecord
from shipbench.statistics.bootstrap import group_numbers
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import Estimate, Noise
from shipbench.studies.claims import AnchorClaim, BestClaim, GainClaim, QuotedClaim, Scored, TransferClaim

Tested = GainClaim | BestClaim | TransferClaim | AnchorClaim


@dataclass(frozen=True)
class Gain:
    """A claim's measured gain, before the correction for the study's other claims."""

    scope: str
    estimate: Estimate | None = None
    over: str = ""  # whom it was measured against
    obstacle: str | None = None  # why it gets no verdict
    p: float = 1.0  # of its direction
    unmet: str | None = None  # the rivals that were left out, any of which might be better


def measure(claim: Tested, standing: Standing, evidence: Evidence) -> Gain:
    match claim:
        case GainClaim():
            return _pair(claim, claim.row, claim.baseline, standing, evidence)
        case BestClaim():
            return _best(claim, standing, evidence)
        case TransferClaim():
            return _transfer(claim, standing, evidence)
        case AnchorClaim():
            return _anchors(claim, standing)


def quoted(claim: QuotedClaim, standing: Standing, evidence: Evidence) -> Gain:
    """Our own score, to stand beside a figure that nobody measured here."""
    obstacle = (
        f"The figure for {claim.source} is quoted from another paper, with its own split, labels and schedule, "
        "and has no error bar."
    )
    return Gain(standing.scope(claim.rows), evidence.estimate(claim.row, claim.metric, claim.subset), obstacle=obstacle)


def _pair(claim: Scored, row: str, baseline: str, standing: Standing, evidence: Evidence) -> Gain:
    rows = (row, baseline)
    estimate = evidence.difference(row, baseline, claim.metric, claim.subset)
    obstacle = standing.why_unfair(rows, starts_may_differ=isinstance(claim, TransferClaim))
    if claim.subset is not None and not evidence.subsets.get(claim.subset):
        obstacle = f"The test set has no subset named {claim.subset}."
    elif estimate is None:
        obstacle = obstacle or f"{claim.metric} is undefined here: no such object, or no confident detection."
    p = estimate.p if estimate and not obstacle else 1.0
    return Gain(standing.scope(rows), estimate, standing.title(baseline), obstacle, p)


def _best(claim: BestClaim, standing: Standing, evidence: Evidence) -> Gain:
    """To be best takes a win over every rival, so the weakest win decides. One clear loss refutes it."""
    rivals = claim.rivals or [row.name for row in standing.manifest.study.rows if row.name != claim.row]
    duels = [_pair(claim, claim.row, rival, standing, evidence) for rival in rivals]
    fair = [(duel, duel.estimate) for duel in duels if duel.estimate and not duel.obstacle]
    if not fair:
        measured = [(duel, duel.estimate.value) for duel in duels if duel.estimate]
        if measured:
            return min(measured, key=lambda pair: pair[1])[0]
        return duels[0] if duels else Gain(standing.scope(claim.rows), obstacle="The study has no other row.")
    if losses := [duel for duel, estimate in fair if estimate.value < 0]:
        decider = min(losses, key=lambda duel: duel.p)
        p = min(1.0, decider.p * len(fair))  # each rival was a chance to lose
    else:
        decider = max((duel for duel, _ in fair), key=lambda duel: duel.p)
        p = decider.p
    left_out = [duel.over for duel in duels if duel.obstacle]
    return Gain(decider.scope, decider.estimate, decider.over, p=p, unmet=listed(left_out) if left_out else None)


def _transfer(claim: TransferClaim, standing: Standing, evidence: Evidence) -> Gain:
    def networks(records: Iterable[RunRecord]) -> list[tuple[str, Mapping[str, object]]]:
        return [(record.model.factory, record.model.options) for record in records if record.model]

    own = networks(standing.records(claim.baseline))
    for row in standing.manifest.study.rows:
        transferred = networks(record for record in standing.records(row.name) if record.start == "transfer")
        if row.name != claim.baseline and any(network in own for network in transferred):
            return _pair(claim, row.name, claim.baseline, standing, evidence)
    obstacle = standing.why_absent(claim.rows) or (
        f"No finished row trains {standing.title(claim.baseline)} on another dataset first. That takes two datasets."
    )
    return Gain(standing.scope(claim.rows), obstacle=obstacle)


def _anchors(claim: AnchorClaim, standing: Standing) -> Gain:
    """The mean of each held-out box's gain in IoU, with the standard error of a mean over clusters."""
    scope, study = f"On the held-out boxes of {standing.data_scope()}.", standing.manifest.anchors
    ious = {fit.name: np.array(fit.ious) for fit in study.fits} if study else {}
    absent = [name for name in (claim.anchors, claim.baseline) if name not in ious]
    if study is None or absent:
        return Gain(scope, obstacle=f"The study has no anchor report with the set {absent[0]}.")
    gains = ious[claim.anchors] - ious[claim.baseline]
    if not len(gains):
        return Gain(scope, obstacle="There are no held-out boxes.")
    sums = np.bincount(group_numbers(study.images, standing.manifest.data.groups), gains - gains.mean())
    error = math.sqrt((sums**2).sum() * len(sums) / max(len(sums) - 1, 1)) / len(gains)
    estimate = Estimate(float(gains.mean()), Noise(error, len(sums) - 1))
    return Gain(scope, estimate, claim.baseline, p=estimate.p)
