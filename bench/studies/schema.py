"""The schema of a study file."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from shipbench.studies.claims import Claim
from shipbench.studies.recipe import Recipe, Strict
from shipbench.studies.tables import Table

SOURCES = ("model", "mmdet", "ultralytics", "factory", "predictions")


def _checked(changes: dict[str, Any]) -> dict[str, Any]:
    return Recipe.model_validate(changes).model_dump(exclude_unset=True)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


RecipeChanges = Annotated[dict[str, Any], AfterValidator(_checked)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Seeds = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], BeforeValidator(_listed), Field(min_length=1)]
Starts = Annotated[tuple[Literal["coco", "imagenet", "scratch"], ...], BeforeValidator(_listed), Field(min_length=1)]


class Row(Strict):
    """One model of a study. It comes from exactly one of `SOURCES`."""

    name: Name
    title: str = ""  # the loader fills in the catalogue's title, or the name
    model: str | None = None  # a name in the catalogue
    mmdet: str | None = None  # an MMDetection or MMYOLO config
    ultralytics: str | None = None  # an Ultralytics model's name or YAML file
    factory: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None
    predictions: str | None = None  # made elsewhere, and only scored here
    checkpoint: str | None = None  # trained elsewhere, and only scored and timed here
    options: dict[str, JsonValue] = {}
    start: str | None = None  # "scratch", "imagenet", "coco" or a file; by default the profile decides
    trust: bool = False  # whether its pickled checkpoint may run code
    transfer: str | None = None  # a dataset to train on first
    recipe: RecipeChanges = {}
    factors: dict[str, bool] = {}  # its place in an ablation

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, row: Any) -> Any:
        """A row may be a bare catalogue name, and may leave out either its name or its model."""
        if isinstance(row, str):
            return {"name": row, "model": row}
        if isinstance(row, dict):
            given = [row[source] for source in SOURCES if row.get(source)]
            return {"name": given[0]} | row if given else row | {"model": row.get("name")}
        return row

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [source for source in SOURCES if getattr(self, source)]
        if len(given) > 1:
            raise ValueError(f"a row takes one of {', '.join(SOURCES)}, but this has {' and '.join(given)}")
        unused = {
            "predictions": ("checkpoint", "options", "start", "transfer", "recipe"),
            "checkpoint": ("start", "transfer"),
        }
        for kind, keys in unused.items():
            for key in keys:
                if getattr(self, kind) and getattr(self, key):
                    raise ValueError(f"a row with {kind} is not trained here, so it takes no {key}")
        return self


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
    note: str | None = None  # printed under every table
    voc_ap: Literal["all-point", "11-point"] | None = None  # also report VOC AP, labelled as such
    anchor_report: bool = False
    seeds: Seeds | None = None
    recipe: RecipeChanges = {}
    profiles: dict[str, Profile] = {}
    rows: Annotated[tuple[Row, ...], Field(min_length=1)]
    tables: tuple[Table, ...] = ()
    claims: tuple[Claim, ...] = ()
