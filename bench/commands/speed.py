"""`shipbench.speed`: time finished runs side by side, and score what was timed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from shipbench.commands.report import report
from shipbench.datasets.dataset import Sample
from shipbench.datasets.errors import InputError
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.predictions import read_predictions
from shipbench.evaluation.matching import match
from shipbench.evaluation.metrics import MISSING, aligned, percent
from shipbench.evaluation.scores import score
from shipbench.records.folder import OutputFolder, find_runs, read, write
from shipbench.records.job import RunFailed
from shipbench.records.keys import runtime_versions
from shipbench.records.schema import PREDICTIONS, RECORD, RunRecord, Timing
from shipbench.sweep.local import preload
from shipbench.sweep.machine import Machine
from shipbench.sweep.output import claimed
from shipbench.sweep.progress import Display, make_console
from shipbench.sweep.scoring import own_test, scored_images
from shipbench.sweep.worker import Worker

HEADINGS = (
    *("Run", "Seed", "Engine", "Size", "AP", "AP50", "Recorded AP"),
    *("Median", "p95", "Before", "Network", "After", "FPS", "Batched", "MB"),
)
KEY = (
    "Milliseconds at batch 1, from a decoded image to boxes. Before: preprocessing. After: decoding and NMS.\n"
    "Batched: images a second in batches of 8. MB: peak memory. AP is that of the very predictor that was timed."
)


@dataclass(frozen=True)
class Measured:
    """One run's figures from a worker."""

    timing: Timing
    throughput: float  # images a second
    scores: dict[str, float | None]


@dataclass(frozen=True)
class Speed:
    """One run in one runtime. It has either `measured` or an `error`."""

    name: str
    seed: int
    key: str
    runtime: str
    measured: Measured | None = None
    error: str | None = None
    recorded_ap: float | None = None  # of the record's own predictions, if they are on the same images
    peak_memory: int | None = None  # bytes
    stored: bool = False  # whether this is now the run's timing in its study's tables

    def as_json(self) -> dict[str, Any]:
        facts = {"model": self.name, "seed": self.seed, "key": self.key, "runtime": self.runtime, "error": self.error}
        if self.measured is None:
            return facts
        timing = self.measured.timing
        phases = timing.phases.model_dump() if timing.phases else {}
        median, p95 = np.percentile(timing.milliseconds, [50, 95]).tolist()
        return {
            **facts,
            **timing.model_dump(
                include={"precision", "size", "hardware", "fps", "engine", "disturbed", "per_megapixel"}
            ),
            **self.measured.scores,
            "recorded_AP": self.recorded_ap,
            "median_ms": median,
            "p95_ms": p95,
            **{f"{phase}_ms": milliseconds for phase, milliseconds in phases.items()},
            "timed_images": len(timing.milliseconds),
            "throughput": self.measured.throughput,
            "peak_memory_mb": None if self.peak_memory is None else self.peak_memory / 1e6,
            "stored": self.stored,
        }


@dataclass(frozen=True)
class Speeds:
    """The runs in the order that they were named."""

    runs: tuple[Speed, ...]
    notes: tuple[str, ...] = ()

    @property
    def failed(self) -> tuple[Speed, ...]:
        return tuple(run for run in self.runs if run.error)

    def as_json(self) -> list[dict[str, Any]]:
        return [run.as_json() for run in self.runs]

    def text(self) -> str:
        lines, remarks = self._table()
        return "\n".join([aligned([HEADINGS, *lines]), *remarks] if lines else remarks)

    def _repr_html_(self) -> str:
        from shipbench.reports.page import text_table  # the command line does without pandas

        lines, remarks = self._table()
        return text_table("Speed", [HEADINGS, *lines], remarks)

    def _table(self) -> tuple[list[list[str]], list[str]]:
        timed = [run.as_json() for run in self.runs if run.measured]
        machines = dict.fromkeys("{name}, threads: {threads}".format(**run["hardware"]) for run in timed)
        remarks = [f"On {'; '.join(machines)}.", KEY] if timed else []
        if any(run["per_megapixel"] for run in timed):
            remarks.append("The images are scenes: times and rates are for one megapixel of them.")
        if any(run["disturbed"] for run in timed):
            remarks.append("The machine was too busy for these speeds to be ranked. Time them again.")
        return list(map(_cells, timed)), [*remarks, *(f"{run.name}: {run.error}" for run in self.failed), *self.notes]


def _cells(run: dict[str, Any]) -> list[str]:
    times = (f"{run[f'{name}_ms']:.2f}" for name in ("median", "p95", "preprocessing", "network", "decoding"))
    return [
        run["model"],
        str(run["seed"]),
        f"{run['engine']} {run['precision']}",
        str(run["size"]),
        *(percent(run[metric]) for metric in ("AP", "AP50", "recorded_AP")),
        *times,
        f"{run['fps']:.1f}",
        f"{run['throughput']:.1f}",
        MISSING if run["peak_memory_mb"] is None else f"{run['peak_memory_mb']:.0f}",
    ]


@dataclass(frozen=True, eq=False)
class TimedRun:
    """A run, as it is handed to a worker."""

    name: str
    path: Path
    record: RunRecord
    runtime: str
    test: tuple[Sample, ...]
    classes: tuple[str, ...]
    own_test: bool  # these are the images that the run was scored on
    whole: OutputFolder | None  # its output folder, if that was asked for as a whole

    @property
    def factory(self) -> str:
        assert self.record.model is not None
        return self.record.model.factory


def find_subjects(runs: Iterable[str | Path], runtime: str | None, data: str | Path | None) -> list[TimedRun]:
    """Each run once. An output folder's rows that are only a predictions file are passed over."""

    opened = cache(open_dataset)

    subjects: dict[Path, TimedRun] = {}
    for run in runs:
        folder = OutputFolder(Path(run).expanduser())
        whole = folder if folder.has_manifest() else None
        records = {path: read(RunRecord, path / RECORD) for path in find_runs(run)}
        if not any(record.model for record in records.values()):
            raise InputError(f"{run}: only a predictions file, which has no model to time. Name another row.")
        for path, record in records.items():
            if record.model is None or record.recipe is None or (path.resolve() in subjects and whole is None):
                continue
            if (where := data or record.data) is None:
                raise InputError(f"{path}: the record names no dataset. Give --data.")
            dataset = opened(where)
            chosen = runtime or record.recipe.runtime
            runtime_versions(chosen)
            test, own = scored_images(path, dataset), own_test(path, dataset) is not None
            if lost := [sample.name for sample in test if sample.path is None]:
                raise InputError(f"{dataset.root}: found no image for {lost[0]}, and timing needs it. Add it.")
            subject = TimedRun(_name(path, record), path, record, chosen, test, dataset.classes, own, whole)
            subjects[path.resolve()] = subject
    if not subjects:
        raise InputError("Name at least one run: a record, an output folder, or OUTPUT/ROW.")
    return list(subjects.values())


def _name(path: Path, record: RunRecord) -> str:
    folder = OutputFolder(path.resolve().parent.parent)
    entries = folder.manifest().entries if folder.has_manifest() else ()
    return next((entry.row for entry in entries if entry.key == record.key), record.key)


TASKS = "shipbench.commands.speed_worker"


def speed(
    runs: str | Path | Iterable[str | Path],
    *,
    runtime: str | None = None,
    device: str = "auto",
    data: str | Path | None = None,
    quiet: bool = False,
) -> Speeds:
    """Time finished runs side by side, and score each again as it is timed. `runtime` is by default each run's own.

    A whole output folder that is timed as its rows were scored keeps the new timings, and its report is rebuilt.
    A model that cannot be exported is listed in `failed`; bad input raises InputError.
    """
    subjects = find_subjects([runs] if isinstance(runs, str | Path) else runs, runtime, data)
    console = make_console(quiet)
    folders = {
        subject.whole.root.resolve(): subject.whole for subject in subjects if _may_store(subject) and subject.whole
    }
    with ExitStack() as stack:
        for root in sorted(folders):  # a study that is still training there would slow the timed models down
            stack.enter_context(claimed(folders[root], console))
        display = Display(console)
        with display.bars, Worker() as worker:
            machine = worker.call("shipbench.sweep.machine:probe", device)
            found: dict[TimedRun, Speed] = {}
            for seed in dict.fromkeys(subject.record.seed for subject in subjects):
                # One seed's models at a time, since those that take turns must all fit in memory.
                group = [subject for subject in subjects if subject.record.seed == seed]
                found.update(zip(group, _measure(group, worker, machine, display), strict=True))
        notes = [_store(folder, found) for folder in folders.values()]
    return Speeds(tuple(found[subject] for subject in subjects), tuple(notes))


def _measure(group: Sequence[TimedRun], worker: Worker, machine: Machine, display: Display) -> Iterator[Speed]:
    device = machine.devices[0]
    together = preload(machine.kind, *(subject.factory for subject in group))
    try:
        tell = partial(display.update, "speed:")
        outcomes = worker.call(
            f"{TASKS}:side_by_side", group, device, preload=together, tell=tell, threads=machine.cores
        )
    except RunFailed as error:
        outcomes = [f"the timing failed: {error}"] * len(group)
    for subject, outcome in zip(group, outcomes, strict=True):
        run = Speed(subject.name, subject.record.seed, subject.record.key, subject.runtime)
        if isinstance(outcome, Measured):
            with suppress(RunFailed):  # the figure is then missing, and the timings are not lost with it
                memory = worker.call(f"{TASKS}:peak_memory", subject, device, preload=together)
                run = replace(run, peak_memory=memory)
            yield replace(run, measured=outcome, recorded_ap=_recorded_ap(subject))
        else:
            yield replace(run, error=outcome)


def _recorded_ap(subject: TimedRun) -> float | None:
    if not subject.own_test:
        return None
    detections = read_predictions(subject.path / PREDICTIONS, subject.test, subject.classes)
    return score(match(detections, subject.test, subject.classes))["AP"]


def _may_store(subject: TimedRun) -> bool:
    return subject.own_test and subject.record.recipe is not None and subject.runtime == subject.record.recipe.runtime


def _store(folder: OutputFolder, found: dict[TimedRun, Speed]) -> str:
    """All of a folder's timings or none, since a table must not mix this pass with an earlier one."""
    timings = {}
    for subject, run in found.items():
        if subject.whole is not None and subject.whole.root.resolve() == folder.root.resolve():
            assert subject.record.recipe is not None
            precision = subject.record.recipe.precision
            if run.measured is None or not _may_store(subject) or run.measured.timing.precision != precision:
                return f"{folder.root} keeps its timings: {subject.name} was not timed as it was scored."
            timings[subject] = run.measured.timing
    for subject, timing in timings.items():
        write(timing, folder.timing_file(subject.record.key))
        found[subject] = replace(found[subject], stored=True)
    return f"Stored the new timings. Report: {report(folder.root, force=False)}"
