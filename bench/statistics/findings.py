"""What a verdict is made of."""

from dataclasses import dataclass
from typing import Literal

from shipbench.statistics.intervals import Estimate
from shipbench.studies.claims import Claim

Outcome = Literal["supported", "contradicted", "inconclusive", "not comparable"]


@dataclass(frozen=True)
class Finding:
    """An outcome, and its reason as one or two plain sentences."""

    outcome: Outcome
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
