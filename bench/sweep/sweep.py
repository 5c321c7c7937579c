"""Carry out a plan, keeping the manifest and the tables up to date as its runs end."""

import time
import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd
from rich.console import Console

from shipbench.analysis.tables import write_tables
from shipbench.baselines.errors import ModelError
from shipbench.baselines.weights.sources import locate
from shipbench.datasets.coco import write_truth
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.records.folder import write
from shipbench.records.job import Job, RunFailed
from shipbench.records.schema import WEIGHTS, Entry
from shipbench.sweep.local import TIMING_LOG, Executor, Local
from shipbench.sweep.output import adopt
from shipbench.sweep.plan import Plan
from shipbench.sweep.progress import Display, clock
from shipbench.sweep.within import Budget


@dataclass(frozen=True)
class SweepResult:
    """What `shipbench.run` returns."""

    folder: Path
    results: pd.DataFrame  # as in results.csv; for a dry run, each run's estimated seconds
    failed: tuple[Entry, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)  # of "all": a study -> how to get its dataset

    def _repr_html_(self) -> str:
        """In a notebook, the study's tables. A dry run, and a run of all studies, show `results`."""
        if "AP" in self.results and "study" not in self.results:
            return write_tables(self.folder)._repr_html_()
        return self.results.to_html(index=False)


class Sweep:
    """The runs of a plan, whose output folder the caller holds."""

    def __init__(
        self, plan: Plan, console: Console, began: float | None = None, failures: Mapping[str, str] = {}
    ) -> None:
        self.plan, self.folder, self.console = plan, plan.folder, console
        self.manifest = plan.manifest
        self.failures = dict(failures)
        self.began = began or time.monotonic()

    def due(self, share: Path | None, rows: Collection[str] | None = None) -> list[Job]:
        """The jobs still to do, once equal runs are taken from the output folders under `share`."""
        for job in self.plan.jobs:
            adopt(job, share)
        keys = {entry.key for entry in self.manifest.entries if rows is None or entry.row in rows}
        return [job for job in self.plan.jobs if job.key in keys and job.is_due(self.folder)]

    def carry_out(
        self,
        executor: Executor,
        local: Local,
        share: Path | None,
        budget: Budget | None = None,
        rows: Collection[str] | None = None,
    ) -> None:
        """`local` checks the rows, and `executor` runs them."""
        jobs = self.due(share, rows)
        self.console.print(self.plan.summary(len(jobs)))
        jobs = budget.choose(self.plan, jobs) if budget else jobs
        self._prepare(jobs, local)
        self._execute(jobs, executor, budget.allows if budget else lambda _: True)

    def time(self, executor: Executor) -> None:
        """Time a seed of every row in one pass, unless their timings come from one that was sound."""
        jobs = {job.key: job for job in self.plan.jobs}
        rows: dict[str, list[str]] = {}
        for entry in self.manifest.entries:
            if entry.status == "done" and entry.key in jobs:
                rows.setdefault(entry.row, []).append(entry.key)
        timed = list(dict.fromkeys(keys[0] for keys in rows.values()))
        timings = [self.folder.timing(key) for key in timed]
        passes = {timing.timing_pass if timing and not timing.disturbed else None for timing in timings}
        if len(passes) > 1 or None in passes:
            self._time([jobs[key] for key in timed], executor)
        for first, *others in rows.values():  # the seeds of a row have one network
            for key in others:
                if (timing := self.folder.timing(first)) and timing != self.folder.timing(key):
                    write(timing, self.folder.timing_file(key))

    def _time(self, jobs: list[Job], executor: Executor) -> None:
        display, before, reason = Display(self.console), {job: self.folder.timing(job.key) for job in jobs}, ""
        try:
            with display.bars:
                executor.time(jobs, partial(display.update, "speed:"))
        except RunFailed as error:
            reason = f": {error}"
        after = {job: self.folder.timing(job.key) for job in jobs}
        if missed := [self.plan.jobs[job].name for job in jobs if after[job] == before[job]]:
            message = f"{', '.join(missed)} could not be timed{reason or '.'} Log: {self.folder.log_file(TIMING_LOG)}"
            warnings.warn(message, InputWarning, stacklevel=1)
        elif any(timing and timing.disturbed for timing in after.values()):
            self.console.print("The machine was too busy to rank speeds. The same command times the rows again.")

    def _prepare(self, jobs: list[Job], local: Local) -> None:
        """Bad input among the jobs is refused here, before any training."""
        for job in jobs:
            row = self.plan.jobs[job]
            if WEIGHTS in self.folder.damaged(job.key):
                try:
                    start = (job.first or job).start
                    if start.kind != "scratch":
                        locate(start)
                    is_own = row.model is None or row.options or start.kind == "file" or job.trained
                    if is_own and job.record.seed == self._first_seed(row.name):
                        with suppress(RunFailed):  # a crash is no bad input: it fails this row alone, with a log
                            local.call("check", job)
                except (InputError, ModelError) as error:
                    raise InputError(f"Row {row.name!r}: {error}") from error
        split = self.plan.planner.split
        for imported in self.plan.imported:
            imported.store(self.folder, split)
        self._write_manifest()
        write_truth(split.test, split.dataset.classes, self.folder.truth_file)

    def _execute(self, jobs: list[Job], executor: Executor, wanted: Callable[[Job], bool]) -> None:
        display = Display(self.console)
        with display.bars:
            for job, failure in executor.execute(
                jobs, lambda job, step: display.update(self._label(job), step), wanted
            ):
                display.clear(self._label(job))
                if failure:
                    self.failures[job.key] = failure
                self._write_manifest()
                results = write_tables(self.folder.root).results
                self.console.print(
                    f"[{clock(time.monotonic() - self.began)}] {self._label(job)}: {self._news(job, results)}"
                )

    @property
    def failed(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.manifest.entries if entry.status == "failed")

    def _first_seed(self, row: str) -> int:
        return next(entry.seed for entry in self.manifest.entries if entry.row == row)

    def _label(self, job: Job) -> str:
        several = len({entry.seed for entry in self.manifest.entries}) > 1
        return self.plan.jobs[job].name + (f" seed {job.record.seed}" if several else "")

    def _news(self, job: Job, results: pd.DataFrame) -> str:
        if job.key in self.failures:
            return f"FAILED: {self.failures[job.key]} Log: {self.folder.log_file(job.key)}"
        row = results[(results["model"] == self.plan.jobs[job].name) & (results["seed"] == job.record.seed)].iloc[0]
        figures = {"AP": 100 * row["AP"], "AP50": 100 * row["AP50"]}
        scores = ", ".join(f"{name} {value:.1f}" for name, value in figures.items() if pd.notna(value))
        loaded = self.folder.record(job.key).loaded
        return f"{scores}. {loaded}" if loaded and job.record.seed == self._first_seed(row["model"]) else scores

    def _write_manifest(self) -> None:
        def standing(entry: Entry) -> dict[str, str]:
            if entry.key in self.failures:
                log = self.folder.log_file(entry.key).relative_to(self.folder.root)
                return {"status": "failed", "reason": self.failures[entry.key], "log": log.as_posix()}
            return {"status": "done" if self.folder.has_run(entry.key) else "pending"}

        entries = tuple(entry.model_copy(update=standing(entry)) for entry in self.manifest.entries)
        self.manifest = self.manifest.model_copy(update={"entries": entries})
        write(self.manifest, self.folder.manifest_file, backup=True)
