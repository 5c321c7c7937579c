"""A row of a study: one model, and where it comes from."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, PlainSerializer, PlainValidator, model_validator

from shipbench.studies.citing import Cite, Latex
from shipbench.studies.recipe import Recipe, Strict

SOURCES = ("model", "mmdet", "ultralytics", "torchvision", "transformers", "factory", "predictions")
OWN_DATA = ("split", "train_images")


def _checked(changes: dict[str, Any]) -> dict[str, Any]:
    return Recipe.model_validate(changes).model_dump(exclude_unset=True)


def _count(value: Any) -> Any:
    if str(value).isdecimal() and int(value) > 0:
        return int(value)
    if str(value).lower() != "same":
        raise ValueError("give a number of images, or `same` for as many as the study's split trains on")
    return "same"


Count = Annotated[int | Literal["same"], PlainValidator(_count), PlainSerializer(lambda count: count)]
RecipeChanges = Annotated[dict[str, Any], AfterValidator(_checked)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
MAX_SWITCHES = 6


class Switch(Strict):
    """One factor of an ablation: the options that a row gets where it is on, and where it is off."""

    on: Annotated[dict[str, JsonValue], Field(alias="with")] = {}
    off: Annotated[dict[str, JsonValue], Field(alias="without")] = {}

    @model_validator(mode="after")
    def _switches_something(self) -> Self:
        if self.on == self.off:
            raise ValueError("this switch changes nothing. Give the options that differ, under `with` or `without`")
        return self


class Row(Strict):
    """One model of a study. It comes from exactly one of `SOURCES`."""

    name: Name
    title: str = ""  # the loader fills in the catalogue's title, or the name
    latex_title: Latex | None = None  # stands for the title in LaTeX tables, as it is written
    cite: Cite | None = None  # BibTeX keys
    model: str | None = None  # a name in the catalogue
    mmdet: str | None = None  # an MMDetection or MMYOLO config
    ultralytics: str | None = None  # an Ultralytics model's name or YAML file
    modules: str | None = None  # a Python file with the layers that its Ultralytics YAML names
    torchvision: str | None = None  # the name of one of its box detectors
    transformers: str | None = None  # a name on the Hugging Face hub, or a folder
    factory: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None
    predictions: str | None = None  # made elsewhere, and only scored here
    checkpoint: str | None = None  # trained elsewhere, and only scored and timed here
    options: dict[str, JsonValue] = {}
    start: str | None = None  # "scratch", "imagenet", "coco", a file, or a stock name such as yolov8n.pt
    trust: bool = False  # whether its pickled checkpoint may run code
    transfer: str | None = None  # a dataset to train on first
    split: str | None = None  # to train on in place of the study's; it must have the same test images
    train_images: Count | None = None  # each seed trains on its own random sample of this many
    recipe: RecipeChanges = {}
    factors: dict[str, bool] = {}  # its place in an ablation
    switches: Annotated[dict[Name, Switch], Field(max_length=MAX_SWITCHES)] = {}  # the loader makes rows of them

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, row: Any) -> Any:
        """A row may be a bare catalogue name, and may leave out either its name or its model."""
        if isinstance(row, str):
            return {"name": row, "model": row}
        if isinstance(row, dict):
            given = [row[source] for source in SOURCES if row.get(source)]
            if given and row.get("switches"):
                return {"name": "baseline"} | row
            return {"name": given[0]} | row if given else row | {"model": row.get("name")}
        return row

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [source for source in SOURCES if getattr(self, source)]
        if len(given) > 1:
            raise ValueError(f"a row takes one of {', '.join(SOURCES)}, but this has {' and '.join(given)}")
        if self.modules and not self.ultralytics:
            raise ValueError("`modules` goes with `ultralytics`. An MMDetection config names its own in custom_imports")
        unused = {
            "predictions": ("checkpoint", "options", "start", "transfer", "recipe", "switches", *OWN_DATA),
            "checkpoint": ("start", "transfer", "switches", *OWN_DATA),
        }
        for kind, keys in unused.items():
            for key in keys:
                if getattr(self, kind) and getattr(self, key):
                    raise ValueError(f"a row with {kind} is not trained here, so it takes no {key}")
        return self
