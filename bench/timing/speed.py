"""`shipbench.speed`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from shipbench.datasets.predictions import read_predictions
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import score
from shipbench.records.folder import OutputFolder, write
from shipbench.records.run import PREDICTIONS
from shipbench.reporting.report import report
from shipbench.running.display import Display, make_console
from shipbench.running.executors import preload
from shipbench.running.machine import Machine
from shipbench.running.messages import RunFailed
from shipbench.running.output import claimed
from shipbench.running.worker import Worker
from shipbench.timing.results import Measured, Speed, Speeds
from shipbench.timing.subjects import Subject, find_subjects

TASKS = "shipbench.timing.tasks"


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
            machine = worker.call("shipbench.running.machine:probe", device)
            found: dict[Subject, Speed] = {}
            for seed in dict.fromkeys(subject.record.seed for subject in subjects):
                # One seed's models at a time, since those that take turns must all fit in memory.
                group = [subject for subject in subjects if subject.record.seed == seed]
                found.update(zip(group, _measure(group, worker, machine, display), strict=True))
        notes = [_store(folder, found) for folder in folders.values()]
    if others := [subject.name for subject in subjects if not subject.own_test]:
        notes.append(f"Not the split that the run was scored on, so it may have trained on these: {', '.join(others)}.")
    return Speeds(tuple(found[subject] for subject in subjects), tuple(notes))


def _measure(group: Sequence[Subject], worker: Worker, machine: Machine, display: Display) -> Iterator[Speed]:
    device = machine.devices[0]
    modules = {subject: preload(subject.factory, machine.kind) for subject in group}
    together = None if None in modules.values() else tuple(name for names in modules.values() for name in names or ())
    try:
        tell = partial(display.update, "speed:")
        outcomes = worker.call(f"{TASKS}:side_by_side", group, device, preload=together, tell=tell)
    except RunFailed as error:
        outcomes = [f"the timing failed: {error}"] * len(group)
    for subject, outcome in zip(group, outcomes, strict=True):
        run = Speed(subject.name, subject.record.seed, subject.record.key, subject.runtime)
        if isinstance(outcome, Measured):
            with suppress(RunFailed):  # the figure is then missing, and the timings are not lost with it
                memory = worker.call(f"{TASKS}:peak_memory", subject, device, preload=modules[subject])
                run = replace(run, peak_memory=memory)
            yield replace(run, measured=outcome, recorded_ap=_recorded_ap(subject))
        else:
            yield replace(run, error=outcome)


def _recorded_ap(subject: Subject) -> float | None:
    if not subject.own_test:
        return None
    detections = read_predictions(subject.path / PREDICTIONS, subject.test, subject.classes)
    return score(match(detections, subject.test, subject.classes))["AP"]


def _may_store(subject: Subject) -> bool:
    return subject.own_test and subject.record.recipe is not None and subject.runtime == subject.record.recipe.runtime


def _store(folder: OutputFolder, found: dict[Subject, Speed]) -> str:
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
