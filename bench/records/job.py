"""A run, as it is handed to a worker, and how it reports its progress or its failure."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shipbench.baselines.spec import Start
from shipbench.datasets.dataset import Sample
from shipbench.records.schema import Model, RunRecord
from shipbench.studies.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs to make one record."""

    record: RunRecord  # what is known before the run
    start: Start  # for a checkpoint that is only scored, that checkpoint
    train: tuple[Sample, ...]
    val: tuple[Sample, ...]
    test: tuple[Sample, ...]
    classes: tuple[str, ...]  # the dataset's; a checkpoint from elsewhere may order its own otherwise
    root: Path  # the output folder
    first: "Job | None" = None  # the run on another dataset whose weights this one starts from
    trained: "Job | None" = None  # the PyTorch run whose weights this one only exports to another runtime
    alone: bool = True  # on its device; if not, its training time would say more of the others than of it

    @property
    def key(self) -> str:
        return self.record.key

    @property
    def model(self) -> Model:
        assert self.record.model is not None
        return self.record.model

    @property
    def recipe(self) -> Recipe:
        assert self.record.recipe is not None
        return self.record.recipe

    @property
    def trains(self) -> bool:
        return self.record.start != "external"


class Progress(NamedTuple):
    stage: str
    done: int
    total: int
    note: str = ""


ProgressCallback = Callable[[Progress], None]


class RunFailed(RuntimeError):
    """A run ended without its result. The message says why."""
