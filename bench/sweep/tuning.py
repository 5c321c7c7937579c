"""`--tune`: the same short trials for every row, scored on the validation set."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import pandas as pd

from shipbench.datasets.errors import InputError
from shipbench.records.job import Job
from shipbench.records.schema import Search, SearchTrial
from shipbench.studies.profiles import defaults
from shipbench.studies.recipe import Recipe
from shipbench.studies.row import Row
from shipbench.studies.schema import Study, Tune

FOLDER = "tuning"
SIZE_STEP, LEAST_SIZE, MOST_SIZE = 32, 32, 4096

Settings = dict[str, Any]


def space_of(study: Study) -> Tune:
    """The study's own, over the built-in one: the learning rate and the input size are always searched."""
    own, builtin = study.tune or Tune(), defaults().tune
    factors = {key: values for key, values in builtin.factors.items() if key not in own.values} | own.factors
    return own.model_copy(update={"factors": factors})


def trials_of(recipe: Recipe, space: Tune) -> list[Settings]:
    """Every combination. The row's own settings come first, and so win a tie."""

    def scaled(key: str, factor: float) -> float:
        value: float = getattr(recipe, key) * factor
        if key == "size" and factor != 1:
            return min(MOST_SIZE, max(LEAST_SIZE, SIZE_STEP * round(value / SIZE_STEP)))
        return recipe.size if key == "size" else float(f"{value:.3g}")

    axes: dict[str, Sequence[Any]] = {key: [scaled(key, one) for one in own] for key, own in space.factors.items()}
    axes |= space.values
    trials = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return sorted(trials, key=lambda trial: sum(value != getattr(recipe, key) for key, value in trial.items()))


class Tuning:
    """The trials of the rows that train, as a study of their own."""

    def __init__(self, study: Study, jobs: Mapping[str, Job]) -> None:
        space = space_of(study)
        self.trials = {row: trials_of(job.recipe, space) for row, job in jobs.items()}
        self.images = {
            row: max(1, round(space.share * job.recipe.steps)) * job.recipe.batch for row, job in jobs.items()
        }

    def as_study(self, study: Study) -> Study:
        rows = [
            _with(row, trial | {"images": self.images[row.name], "epochs": None, "runtime": "pytorch"}).model_copy(
                update={"name": _name(row.name, index), "title": f"{row.title}: {_text(trial)}", "factors": {}}
            )
            for row in study.rows
            for index, trial in enumerate(self.trials.get(row.name, ()))
        ]
        kept = {key: getattr(study, key) for key in ("data", "fallback", "split", "groups", "recipe", "profiles")}
        return Study.model_construct(name=f"{study.name}-{FOLDER}", rows=tuple(rows), **kept)

    def searches(self, results: pd.DataFrame) -> tuple[Search, ...]:
        scores = results.dropna(subset="AP").set_index("model")["AP"].to_dict()
        found = tuple(
            Search(
                row=row,
                images=self.images[row],
                trials=tuple(
                    SearchTrial(settings=trial, AP=scores.get(_name(row, index))) for index, trial in enumerate(trials)
                ),
            )
            for row, trials in self.trials.items()
        )
        if not scores:
            raise InputError(
                "--tune: no trial has a score. See the logs above, and that the validation set has objects."
            )
        return found


def tuned(searches: Sequence[Search], study: Study) -> Study:
    """The study with each row's best settings."""
    best = {search.row: search.best.settings for search in searches}
    return study.model_copy(update={"rows": tuple(_with(row, best.get(row.name, {})) for row in study.rows)})


def price(study: Study) -> str:
    space = space_of(study)
    trials = len(trials_of(Recipe(), space))
    return f"The search comes first: {trials} trials a row, which take as long as {trials * space.share:.1f} seeds."


def outcome(search: Search) -> str:
    edges = f" Its {' and '.join(search.edges)} is at the edge of the search: widen `tune:`." if search.edges else ""
    return f"{search.row}: {_text(search.best.settings)} did best on validation.{edges}"


def _with(row: Row, settings: Settings) -> Row:
    return row.model_copy(update={"recipe": row.recipe | settings})


def _name(row: str, index: int) -> str:
    return f"{row[:190]} #{index + 1}"


def _text(settings: Settings) -> str:
    return ", ".join(f"{key} {value}" for key, value in settings.items())
