"""The schema of a study file."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue

from shipbench.studies.claims import Claim
from shipbench.studies.corruptions import Corruptions
from shipbench.studies.recipe import Strict
from shipbench.studies.row import Name, RecipeChanges, Row
from shipbench.studies.tables import Table


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Seeds = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], BeforeValidator(_listed), Field(min_length=1)]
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
    recipe: RecipeChanges = {}
    profiles: dict[str, Profile] = {}
    rows: Annotated[tuple[Row, ...], Field(min_length=1)]
    tables: tuple[Table, ...] = ()
    claims: tuple[Claim, ...] = ()
