"""A run, as it is handed to a worker, and how it reports its progress or its failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from shipbench.baselines.spec import Start
from shipbench.datasets.dataset import Sample
from shipbench.records.folder import OutputFolder
from shipbench.records.schema import WEIGHTS, Model, RunImages, RunRecord
from shipbench.studies.costs import UNKNOWN, Cost
from shipbench.studies.recipe import Recipe

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Extra:
    """One more test set for a finished run: another dataset's, or the study's own under a corruption."""

    key: str
    name: str
    samples: tuple[Sample, ...]
    classes: tuple[str, ...]
    labels: tuple[int, ...]  # the index among `classes` of each of the study's, or -1
    corruption: tuple[str, float] | None = None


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
    images: RunImages
    trained_on: Sequence[str] = ()  # the digests of its training images, and of those that its first weights saw
    reads: tuple[Path, ...] = ()  # the user's files that a trial of its model read
    first: "Job | None" = None  # the run on another dataset whose weights this one starts from
    trained: "Job | None" = None  # the PyTorch run whose weights this one only exports to another runtime
    extras: tuple[Extra, ...] = ()
    row: str = ""  # the first of the study that it serves
    cost: Cost = UNKNOWN
    threads: int = 1
    alone: bool = True  # on its cores or GPU; if not, its training time would say more of the others than of it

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

    @property
    def earlier(self) -> "Job | None":
        """The run whose weights this one needs."""
        return self.trained or self.first

    def with_extras(self, extras: tuple[Extra, ...]) -> "Job":
        framing = self.recipe.framing
        inputs = sum(framing.inputs(sample.height, sample.width) for extra in extras for sample in extra.samples)
        return replace(
            self, extras=extras, cost=self.cost._replace(seconds=self.cost.seconds + inputs * self.cost.image)
        )

    def needs_earlier(self, folder: OutputFolder) -> bool:
        """An earlier run that was removed is made again only for the sake of its weights."""
        earlier = self.earlier
        if earlier is None or not (WEIGHTS in folder.damaged(self.key) or folder.run(earlier.key).exists()):
            return False
        return earlier.is_due(folder)

    def missing_extras(self, folder: OutputFolder) -> list[Extra]:
        return [extra for extra in self.extras if folder.extra_scores(extra.key, self.key) is None]

    def is_due(self, folder: OutputFolder) -> bool:
        return bool(folder.damaged(self.key) or self.missing_extras(folder)) or self.needs_earlier(folder)


def spread(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` of `items`, evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


class Progress(NamedTuple):
    stage: str
    done: float  # with the share of a scene that is under way
    total: int
    note: str = ""


ProgressCallback = Callable[[Progress], None]


class RunFailed(RuntimeError):
    """A run ended without its result. The message says why."""


class OutOfMemory(RunFailed):
    """It may fit once no other run is under way."""
