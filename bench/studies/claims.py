"""The claims that a study declares. Figures are in the units that papers print: percent, points and millions."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from shipbench.evaluation.metrics import Metric
from shipbench.studies.recipe import Strict

Points = Annotated[float, Field(gt=0, le=100)]


class Stated(Strict):
    """What every claim has."""

    text: str  # the claim in a sentence

    @property
    def rows(self) -> tuple[str, ...]:
        """The names of the rows that it mentions."""
        return ()

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if repeated := [row for row in self.rows if self.rows.count(row) > 1]:
            raise ValueError(f"the claim names the row {repeated[0]!r} twice. Compare different rows")
        return self


class OnRow(Stated):
    """A claim about one row."""

    row: str

    @property
    def rows(self) -> tuple[str, ...]:
        return (self.row,)


class Scored(Stated):
    """A claim about accuracy, on the whole test set or on a subset of it."""

    metric: Metric
    subset: str | None = None


class GainClaim(OnRow, Scored):
    """`row` scores higher than `baseline`. For a loss, swap the two."""

    kind: Literal["gain"]
    baseline: str
    gain: Points | None = None

    @property
    def rows(self) -> tuple[str, ...]:
        return (self.row, self.baseline)


class BestClaim(OnRow, Scored):
    """`row` scores higher than every rival: by default, every other row of the study."""

    kind: Literal["best"]
    rivals: tuple[str, ...] = ()

    @property
    def rows(self) -> tuple[str, ...]:
        return (self.row, *self.rivals)


class QuotedClaim(OnRow, Scored):
    """`row` scores higher than a `figure` that the paper took from another `source`."""

    kind: Literal["quoted"]
    source: str
    figure: Points
    gain: Points | None = None


class TransferClaim(Scored):
    """The model of `baseline` scores higher if it first trains on another dataset, as some row of the study does."""

    kind: Literal["transfer"]
    baseline: str
    gain: Points | None = None

    @property
    def rows(self) -> tuple[str, ...]:
        return (self.baseline,)


class PaperHardware(Strict):
    """What a paper timed on."""

    kind: Literal["cpu", "cuda"]
    name: str


class OnCost(OnRow):
    """A claim about what a row costs, by itself or beside another."""

    baseline: str | None = None

    @property
    def rows(self) -> tuple[str, ...]:
        return (self.row,) if self.baseline is None else (self.row, self.baseline)


class SpeedClaim(OnCost):
    """`row` is faster than `baseline`, by `ratio` if that is given; or, with no baseline, it reaches `fps`."""

    kind: Literal["speed"]
    hardware: PaperHardware
    ratio: Annotated[float, Field(gt=1)] | None = None
    fps: PositiveFloat | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.baseline is None) == (self.fps is None) or (self.fps and self.ratio):
            raise ValueError("a speed claim takes either `baseline`, with or without `ratio`, or `fps`. Give one form")
        return self


class ParamsClaim(OnCost):
    """`row` has this many million parameters, or fewer than `baseline`, or both."""

    kind: Literal["params"]
    millions: PositiveFloat | None = None
    classes: PositiveInt = 1  # how many the paper's model had, since the count depends on it

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.millions is None and self.baseline is None:
            raise ValueError("a parameter claim needs `millions`, `baseline` or both. Add one")
        return self


class AnchorClaim(Stated):
    """One set of anchors has a higher mean IoU with the held-out boxes than another."""

    kind: Literal["anchors"]
    anchors: str  # a set in the study's anchor report, such as "clustered 9"
    baseline: str
    gain: Points | None = None


class UntestableClaim(Stated):
    """A claim that the study cannot test, listed so that it is not passed over in silence."""

    kind: Literal["untestable"]
    reason: str


Claim = Annotated[
    GainClaim | BestClaim | QuotedClaim | TransferClaim | SpeedClaim | ParamsClaim | AnchorClaim | UntestableClaim,
    Field(discriminator="kind"),
]
