"""The committed baseline: what each figure should be, and how far another seed may move it."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, ValidationError
from scipy.special import stdtrit

from shipbench.datasets.dataset import Split
from shipbench.datasets.errors import InputError
from shipbench.datasets.known import labels_digest
from shipbench.records.run import Hardware, Stored
from shipbench.regression.measures import MEASURES

FALSE_ALARMS = 0.02  # the chance that a sound run, on a new seed, fails any check of accuracy
DIGITS = 5

Runs = Mapping[str, Sequence[Mapping[str, float]]]  # row -> the figures of each of its seeds


class Band(Stored):
    expected: FiniteFloat
    tolerance: Annotated[FiniteFloat, Field(ge=0)]
    values: tuple[FiniteFloat, ...]  # one for each seed


class Baseline(Stored):
    """`STUDY.baseline.json`."""

    format: Literal[1] = 1
    profile: str
    data: str
    split: str
    seeds: tuple[int, ...]
    hardware: Hardware | None  # these two only say where it was measured
    precision: str | None
    rows: dict[str, dict[Literal["AP", "AP50", "loss", "shift_x", "shift_y"], Band]]

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError as error:
            raise InputError(f"{path}: no such baseline. Measure one with --update, and commit it.") from error
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "the file"
            raise InputError(f"{path}: {place}: {fault['msg']}. Restore it, or measure it with --update.") from error
        except (OSError, UnicodeError) as error:
            raise InputError(f"{path}: not readable ({error}). Restore it, or measure it with --update.") from error


def bands(runs: Runs) -> dict[str, dict[str, Band]]:
    """Student's prediction interval for one more seed, with `FALSE_ALARMS` shared out among all the limits.

    Other hardware or another thread count rounds differently, and training amplifies that into another seed's result.
    """
    held = {
        row: {name: [seed[name] for seed in seeds] for name in MEASURES if all(name in seed for seed in seeds)}
        for row, seeds in runs.items()
    }
    limits = sum(1 + MEASURES[name].two_sided for figures in held.values() for name in figures)

    def band(name: str, values: list[float]) -> Band:
        count, expected = len(values), fmean(values)
        noise = stdev(values) * math.sqrt(1 + 1 / count) if count > 1 else 0
        spread = noise and noise * float(stdtrit(count - 1, 1 - FALSE_ALARMS / limits))
        return Band(
            expected=round(expected, DIGITS),
            tolerance=round(max(spread, MEASURES[name].least_tolerance(expected)), DIGITS),
            values=tuple(round(value, DIGITS) for value in values),
        )

    return {row: {name: band(name, values) for name, values in figures.items()} for row, figures in held.items()}


def identity(split: Split, data: str) -> str:
    """The split's fingerprint. Each machine draws `simulated` with its own rounding, so its bytes are left out."""
    if data != "simulated":
        return split.fingerprint
    names = [[sample.name for sample in part] for part in (split.train, split.val, split.test)]
    return hashlib.sha256(f"{names} {labels_digest(split.dataset)}".encode()).hexdigest()[:16]
