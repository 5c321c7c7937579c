"""What a run is expected to cost, from `costs.json`: each built-in model, timed on one core of one machine.

Only the ratios matter to the order of the runs. Where seconds are shown, a few steps on this machine give the scale.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from shipbench.studies.recipe import Recipe, Strict

FILE = Path(__file__).with_name("costs.json")
MEASURED = Recipe(size=320, crop=160, batch=8, tile=48)
GFLOPS_SIDE = 128
BASE_MEMORY = 1.0  # GB: the libraries


class Seconds(Strict):
    step: float  # of training, under `MEASURED`
    image: float  # of prediction


class Measured(Strict):
    gflops: float  # of an image of `GFLOPS_SIDE`
    start: float  # seconds to build the network, and to save it
    memory: float  # GB at the peak
    seconds: dict[str, Seconds]  # by precision


class Cost(NamedTuple):
    seconds: float = 1.0
    memory: float = BASE_MEMORY  # GB
    image: float = 0.0  # the seconds of one prediction


UNKNOWN = Cost()
Table = TypeAdapter(dict[str, Measured])


@cache
def measured() -> dict[str, Measured]:
    return Table.validate_json(FILE.read_bytes())


def cost_of(name: str | None, gflops: float, recipe: Recipe, trains: bool, tested: int) -> Cost:
    """`recipe` is resolved. A model that is not built in costs what the one with the nearest `gflops` does."""
    known = measured().get(name or "") or min(
        measured().values(), key=lambda other: abs(math.log(other.gflops / max(gflops, 1e-3)))
    )
    each = known.seconds["fp32" if recipe.precision == "fp32" else "bf16"]
    batch = _pixels(recipe) / _pixels(MEASURED) if trains else 0
    image = each.image * (recipe.size / MEASURED.size) ** 2
    seconds = known.start + recipe.steps * each.step * batch + tested * image
    return Cost(seconds, BASE_MEMORY + max(0, known.memory - BASE_MEMORY) * max(1, batch), image)


def _pixels(recipe: Recipe) -> int:
    return recipe.batch * (recipe.crop if isinstance(recipe.crop, int) else recipe.size) ** 2
