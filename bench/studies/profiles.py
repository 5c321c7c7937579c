"""Profiles, and the recipe, options and start that each row gets under one."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from shipbench.baselines.spec import Kind, ModelSpec, Start
from shipbench.baselines.ultralytics.catalog import stock_checkpoint
from shipbench.datasets.errors import InputError
from shipbench.studies.catalog import described
from shipbench.studies.document import Document, nearest
from shipbench.studies.loader import START_KINDS, validate
from shipbench.studies.recipe import Recipe, Strict
from shipbench.studies.row import RecipeChanges, Row
from shipbench.studies.schema import ModelChanges, Profile, Study, Tune


class Defaults(Strict):
    """`profiles.yaml`."""

    recipe: RecipeChanges
    kinds: dict[Kind, RecipeChanges]
    tune: Tune
    profiles: dict[str, Profile]


@cache
def defaults() -> Defaults:
    return validate(Defaults, Document.read(Path(__file__).with_name("profiles.yaml")))


def _recipe(*layers: dict[str, Any]) -> Recipe:
    """Later layers win. A budget in images replaces one in epochs."""
    merged: dict[str, Any] = {}
    for layer in layers:
        merged |= ({"epochs": None} if "images" in layer else {}) | layer
    return Recipe.model_validate(merged)


@dataclass(frozen=True)
class ResolvedProfile:
    """A study under one profile: the built-in profile of that name, with the study's own changes over it."""

    study: Study
    builtin: Profile
    own: Profile
    _specs: dict[str, ModelSpec] = field(default_factory=dict, compare=False)  # each takes a reading of its config

    @classmethod
    def of(cls, study: Study, profile: str) -> "ResolvedProfile":
        builtin = defaults().profiles
        if profile not in builtin | study.profiles:
            raise InputError(f"--profile: unknown profile {profile!r}. {nearest(profile, builtin | study.profiles)}")
        return cls(study, builtin.get(profile, Profile()), study.profiles.get(profile, Profile()))

    def seeds(self, row: Row) -> tuple[int, ...] | Literal["auto"]:
        builtin, own = self._changes(row)
        return own.seeds or self.own.seeds or self.study.seeds or builtin.seeds or self.builtin.seeds or (0,)

    @property
    def common(self) -> Recipe:
        """The recipe of a row that nothing singles out."""
        return _recipe(defaults().recipe, self.builtin.recipe, self.study.recipe, self.own.recipe)

    def recipe(self, row: Row) -> Recipe:
        """What the study says wins over the built-in profile."""
        (builtin, own), spec = self._changes(row), self._described(row)
        usual = defaults().recipe, defaults().kinds.get(spec.kind, {}), self.builtin.recipe
        asked = builtin.recipe, self.study.recipe, self.own.recipe, own.recipe, row.recipe
        suited = {"crop": None} if spec.whole_images else {}
        # A library's decay and clipping only make sense with its optimiser and rate.
        is_open = not any("lr" in layer or "optimizer" in layer for layer in asked)
        if spec.rates and is_open and (self.builtin.library_rates or self.own.library_rates):
            suited |= spec.rates.as_recipe(_recipe(*usual, *asked).batch)
        return _recipe(*usual, suited, *asked)

    def spec(self, row: Row) -> ModelSpec:
        builtin, own = self._changes(row)
        spec = self._described(row)
        changes = {key: value for key, value in (builtin.options | own.options).items() if key not in row.options}
        return replace(spec, options={**spec.options, **changes})

    def start(self, row: Row, asked: str | None) -> Start:
        """The start that the command asks for, else the row's own, else the profile's first that the model has."""
        if asked is not None and asked not in START_KINDS:
            raise InputError(f"--start: unknown start {asked!r}. {nearest(asked, START_KINDS)}")
        spec, named = self._described(row), asked or row.start
        if named is not None and named not in START_KINDS:
            stock = stock_checkpoint(named)  # the loader has made a file's path absolute
            return Start("coco" if stock else "file", stock or named, row.trust)
        wanted = (named,) if named else self.own.start or self.builtin.start or ("scratch",)
        offered = {
            start.kind: start
            for start in (Start("coco", spec.coco, row.trust), Start("imagenet", spec.imagenet, row.trust), Start())
            if start.source or start.kind == "scratch"
        }
        for kind in wanted:
            if kind in offered:
                is_own = kind == "coco" and Path(str(spec.coco)).is_absolute()  # nothing says what it was trained on
                return Start("file", spec.coco, row.trust) if is_own else offered[kind]
        raise InputError(
            f"Row {row.name!r} has no {' or '.join(wanted)} weights. Give the row `start:` with a file or one of "
            f"{', '.join(offered)}, or train every row from scratch with `--start scratch`."
        )

    def _described(self, row: Row) -> ModelSpec:
        if (written := row.model_dump_json()) not in self._specs:
            self._specs[written] = described(row)
        return self._specs[written]

    def _changes(self, row: Row) -> tuple[ModelChanges, ModelChanges]:
        name = str(row.model)
        return self.builtin.models.get(name, ModelChanges()), self.own.models.get(name, ModelChanges())
