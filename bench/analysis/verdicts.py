"""A verdict on each of a study's claims."""

from dataclasses import dataclass, replace
from typing import Literal

from shipbench.analysis.gains import POINTS, Gain, Testable, Unit, measure, quantity
from shipbench.analysis.rows import Rows
from shipbench.statistics.decisions import Hypothesis, Ruling
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import ALPHA, Interval, holm
from shipbench.studies.claims import Claim, ParamsClaim, QuotedClaim, SpeedClaim, UntestableClaim

Check = Literal["matches", "differs"]  # a parameter count tests our reconstruction, and not the paper
Part = Literal["supported", "smaller than claimed", "contradicted", "inconclusive", "not comparable"]

PARAMS_TOLERANCE = 0.01
MOST_DECIMALS = 9
SIMULATED = "The data are simulated, so they cannot test a claim."


@dataclass(frozen=True)
class Verdict:
    """What became of a claim."""

    claim: Claim
    outcome: Ruling | Check | Literal["not tested"]
    reason: str  # a few plain sentences
    claimed: str | None = None  # the paper's figure, ready to print
    measured: str | None = None  # ours; there may be one where no verdict is given
    scope: str = ""  # a sentence: the schedule, labels and split, or the hardware, that it holds for
    gain: Gain | None = None
    study_wide: bool = False  # whether the outcome also holds after Holm's correction over the study's claims
    # The same interval, read for its sign and its size apart. Only `verdicts.csv` has these.
    direction: Part = "not comparable"
    size: Part = "not comparable"
    p: float | None = None  # of the direction, after Holm's correction

    @property
    def is_check(self) -> bool:
        return self.outcome in ("matches", "differs")

    @property
    def tested(self) -> bool:
        return self.outcome != "not tested" and not self.is_check

    @property
    def provisional(self) -> bool:
        return self.tested and self.gain is not None and any(gap.provisional for gap in self.gain.gaps.values())


def verdicts(rows: Rows, evidence: Evidence) -> tuple[Verdict, ...]:
    """One verdict for each claim, in the study's order."""
    claims = rows.manifest.study.claims
    if rows.manifest.data.simulated:
        return tuple(Verdict(claim, "not tested", SIMULATED) for claim in claims)
    found = []
    for claim in claims:
        match claim:
            case ParamsClaim():
                found.append(_check_params(claim, rows))
            case QuotedClaim():
                found.append(_quoted(claim, evidence))
            case UntestableClaim():
                found.append(Verdict(claim, "not tested", claim.reason))
            case _:
                found.append(judge(claim, measure(claim, rows, evidence), rows.why_other_data()))
    return _corrected(found)


def judge(claim: Testable, gain: Gain, other_data: str | None = None) -> Verdict:
    """The verdict that the printed interval gives."""
    hypothesis, interval, unit = gain.hypothesis, gain.interval, gain.unit
    claimed = hypothesis.size and f"{hypothesis.size * unit.scale:{'+' * unit.signed}g} {unit.name}"
    if isinstance(claim, SpeedClaim):
        claimed = f"{claimed or 'faster'} on {claim.hardware.name}"
    verdict = Verdict(claim, "not tested", gain.obstacle or "", claimed or None, gain.remark or None, gain.scope, gain)
    if interval is None:
        return verdict
    low, high = interval.low, interval.high
    ruling, unit = hypothesis.rule(low, high), _fine_enough(unit, hypothesis, interval)
    verdict = replace(verdict, measured=f"{unit.span(interval)} {unit.name} {gain.of}".strip())
    if gain.obstacle and ruling not in gain.despite:
        return verdict

    is_rate = isinstance(claim, SpeedClaim) and not claim.baseline
    direction: Part = "supported" if low > hypothesis.zero else "inconclusive"
    if ruling == "contradicted" or ruling == "smaller than claimed":
        direction = ruling
    direction = "not comparable" if is_rate else direction
    size: Part = "not comparable"
    if hypothesis.size is not None and not other_data:
        size = "supported" if ruling == "supported" else "inconclusive" if ruling == "open" else "contradicted"
    most = f"At most {unit.text(high)} {unit.name}."
    if unit.signed:
        most = f"No gain above {unit.text(high)} {unit.name}."
    reading = "The interval ends below the claim." if is_rate and high < (hypothesis.size or 0) else None
    sentences = (reading or _reading(ruling, hypothesis, low), most, gain.remark, gain.obstacle)
    scope = " ".join(filter(None, (gain.scope, other_data)))
    reason = " ".join(filter(None, sentences))
    return replace(verdict, outcome=ruling, reason=reason, scope=scope, direction=direction, size=size)


def _fine_enough(unit: Unit, hypothesis: Hypothesis, interval: Interval) -> Unit:
    """The unit with as many decimals as it takes for the rounded interval to read as the exact one does."""

    def read(low: float, high: float) -> tuple[Ruling, bool]:
        return hypothesis.rule(low, high), low > hypothesis.zero

    ends = (interval.low, interval.high)
    marks = (hypothesis.bar, hypothesis.size, hypothesis.zero - hypothesis.negligible, hypothesis.negligible)
    for decimals in range(unit.decimals, MOST_DECIMALS):
        rounded = [round(end * unit.scale, decimals) / unit.scale for end in ends]
        on_a_mark = any(
            abs(end - mark) < 1e-13 for end in rounded for mark in marks if mark and mark != hypothesis.zero
        )
        if read(*rounded) == read(*ends) and not on_a_mark:
            return replace(unit, decimals=decimals)
    return replace(unit, decimals=MOST_DECIMALS)


def _reading(ruling: Ruling, hypothesis: Hypothesis, low: float) -> str:
    gains, size = low > hypothesis.zero, hypothesis.size
    match ruling:
        case "contradicted":
            return "The whole interval is a loss."
        case "equivalent":
            return f"The interval lies within {100 * hypothesis.negligible:g} points of zero."
        case "smaller than claimed":
            return "There is a gain, but less than claimed." if gains else "There may be no gain at all."
        case "supported" if size is None:
            return "The whole interval is a gain."
        case "supported":
            if size is not None and low > size:
                return "The interval lies above the claim."
            return "The interval holds the claim, and rules out half of it."
        case "open" if gains:
            return "There is a gain, but it may be under half the claim."
        case "open":
            none = "equal speed" if hypothesis.zero else "zero"
            return f"The interval holds both {none} and {'the claim' if size else 'a gap that would matter'}."


def _corrected(found: list[Verdict]) -> tuple[Verdict, ...]:
    """A claim that gets no verdict still counts in the correction, so leaving rows out makes no other claim easier."""
    places, of_outcome, of_direction = [], [], []
    for place, verdict in enumerate(found):
        if gain := verdict.gain:
            interval = gain.interval if verdict.tested else None
            places.append(place)
            of_outcome.append(gain.hypothesis.p(interval) if interval else 1.0)
            of_direction.append(interval.p_against(gain.hypothesis.zero) if interval else 1.0)
    for place, outcome, direction in zip(places, holm(of_outcome), holm(of_direction), strict=True):
        if found[place].tested:
            found[place] = replace(found[place], study_wide=outcome < ALPHA, p=direction)
    return tuple(found)


def _quoted(claim: QuotedClaim, evidence: Evidence) -> Verdict:
    """Our own score stands beside a figure that nobody measured here."""
    what, ours = quantity(claim, evidence), evidence.estimate(claim.row, claim.metric, claim.subset)
    claimed = f"{f'+{claim.gain:g} points over' if claim.gain else 'above'} {claim.source}'s {claim.figure:g} {what}"
    measured = f"{replace(POINTS, signed=False).span(ours)} {what}" if ours else None
    reason = f"The figure for {claim.source} is quoted, from another split and schedule."
    return Verdict(claim, "not tested", reason, claimed, measured)


def _check_params(claim: ParamsClaim, rows: Rows) -> Verdict:
    claimed = f"{claim.millions:g} M" if claim.millions else None
    records = [record for row in claim.rows for record in rows.records(row)[:1]]
    counts = [record.params / 1e6 for record in records if record.params]
    if len(counts) < len(claim.rows):
        reason = rows.why_absent(claim.rows) or "A row that was trained elsewhere has no count."
        return Verdict(claim, "not tested", reason, claimed)

    direction: Part = "not comparable"
    size: Part = "not comparable"
    reasons = []
    if claim.baseline:
        direction = "supported" if counts[0] < counts[1] else "contradicted"
        reasons.append(f"{rows.title(claim.baseline)} has {counts[1]:.2f} M.")
    classes = len(records[0].model.classes) if records[0].model else claim.classes
    if claim.millions and classes != claim.classes:
        reasons.append(f"The count depends on the number of classes: {classes} here, {claim.classes} in the paper.")
    elif claim.millions:
        gap = abs(counts[0] / claim.millions - 1)
        size = "supported" if gap <= PARAMS_TOLERANCE else "contradicted"
        reasons.append(f"That is {gap:.1%} from the claim; the tolerance is {PARAMS_TOLERANCE:.0%}.")
    scope = f"For {classes} {'class' if classes == 1 else 'classes'}, without BatchNorm statistics."
    verdict = Verdict(claim, "not tested", " ".join(reasons), claimed, f"{counts[0]:.2f} M", scope)
    if direction == size == "not comparable":
        return verdict
    outcome: Check = "differs" if "contradicted" in (direction, size) else "matches"
    return replace(verdict, outcome=outcome, direction=direction, size=size)
