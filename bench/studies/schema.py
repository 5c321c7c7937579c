"""The schema of a study file."""

from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    TypeAdapter,
    model_validator,
)

from shipbench.studies.claims import Claim
from shipbench.studies.corruptions import Corruptions
from shipbench.studies.recipe import Recipe, Strict
from shipbench.studies.row import Name, RecipeChanges, Row
from shipbench.studies.tables import Table

MOST_TRIALS = 200
Scaled = Literal["lr", "size", "weight_decay"]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _switch(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


def _seeds(value: Any) -> Any:
    """A union's own error would name each of its branches."""
    if isinstance(value, str) and value.lower() == "auto":
        return "auto"
    return TypeAdapter(Numbers).validate_python(value)


Numbers = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], BeforeValidator(_listed), Field(min_length=1)]
Seeds = Annotated[Numbers | Literal["auto"], PlainValidator(_seeds), PlainSerializer(lambda seeds: seeds)]
Starts = Annotated[tuple[Literal["coco", "imagenet", "scratch"], ...], BeforeValidator(_listed), Field(min_length=1)]


class ModelChanges(Strict):
    """How a profile treats one catalogue model."""

    recipe: RecipeChanges = {}
    options: dict[str, JsonValue] = {}
    seeds: Seeds | None = None


class Profile(Strict):
    """How much to spend on a study."""

    recipe: RecipeChanges = {}
    start: Starts | None = None  # each model takes the first of these that it has
    seeds: Seeds | None = None
    library_rates: bool = False  # each model gets its own library's optimiser, at its rate for this batch
    models: dict[str, ModelChanges] = {}


class Tune(Strict):
    """A search on the validation set. Every row tries every combination of these settings."""

    share: Annotated[float, Field(gt=0, le=1)] = 0.25  # of the schedule, for a trial
    factors: dict[Scaled, Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]] = {}  # times the row's own value
    values: dict[str, Annotated[tuple[JsonValue, ...], Field(min_length=1)]] = {}  # of any other key of a recipe

    @model_validator(mode="after")
    def _usable(self) -> Self:
        for key, values in self.values.items():
            if key in (*self.factors, "images", "epochs", "precision", "runtime"):
                raise ValueError(f"`values` cannot hold {key}: `factors` has it, or all rows must share it")
            for value in values:
                Recipe.model_validate({key: value})
        if (trials := prod(map(len, (*self.factors.values(), *self.values.values())))) > MOST_TRIALS:
            raise ValueError(f"this makes {trials:,} trials a row, and the limit is {MOST_TRIALS}. Give fewer values")
        return self


class Study(Strict):
    """A dataset, the rows to train on it, and what to report of them."""

    name: Name
    title: str = ""
    paper: str | None = None  # the citation, where the study reproduces one
    paper_data: str | None = None  # the known dataset that the paper used; None if it is not public
    data: str | None = None
    fallback: str | None = None  # the dataset to use when `data` cannot be had
    split: str = "default"
    groups: str | None = None  # a CSV file of image and group, or a pattern on the names
    test_on: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()  # other datasets to score every model on
    corruptions: Corruptions = {}  # kind -> its strengths
    note: str | None = None  # printed under every table
    voc_ap: Literal["all-point", "11-point"] | None = None  # also report VOC AP, labelled as such
    anchor_report: bool = False
    seeds: Seeds | None = None
    margin: Annotated[float, Field(gt=0, le=100)] = 1.0  # points: a smaller gap counts as none
    max_seeds: Annotated[int, Field(ge=5, le=100)] = 15  # the budget of `seeds: auto`, for each row
    tune: Annotated[Tune | None, BeforeValidator(_switch)] = None
    recipe: RecipeChanges = {}
    profiles: dict[str, Profile] = {}
    rows: Annotated[tuple[Row, ...], Field(min_length=1)]
    tables: tuple[Table, ...] = ()
    claims: tuple[Claim, ...] = ()
