"""A row of a study: one model, and where it comes from."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from shipbench.studies.citing import Cite, Latex
from shipbench.studies.recipe import Recipe, Strict

SOURCES = ("model", "mmdet", "ultralytics", "factory", "predictions")


def _checked(changes: dict[str, Any]) -> dict[str, Any]:
    return Recipe.model_validate(changes).model_dump(exclude_unset=True)


RecipeChanges = Annotated[dict[str, Any], AfterValidator(_checked)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Row(Strict):
    """One model of a study. It comes from exactly one of `SOURCES`."""

    name: Name
    title: str = ""  # the loader fills in the catalogue's title, or the name
    latex_title: Latex | None = None  # stands for the title in LaTeX tables, as it is written
    cite: Cite | None = None  # BibTeX keys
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
