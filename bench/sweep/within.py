"""`--within`: which rows fit the time. It only decides which runs start, and never shortens one."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from rich.console import Console

from shipbench.datasets.errors import InputError
from shipbench.records.job import Job, RunFailed
from shipbench.records.schema import WEIGHTS
from shipbench.studies.schema import Study
from shipbench.sweep.local import Local
from shipbench.sweep.plan import Plan

DEFAULT_MINUTES = 15.0
CROWDING = 1.1  # runs side by side share caches and memory
TIMING_CALLS = 45  # of each row, in the timing pass
REPORT_SECONDS = 25.0


def minutes_of(within: float | str | None) -> float | None:
    if within is None or str(within).lower() == "none":
        return None
    with suppress(ValueError):
        if 0 < (minutes := float(within)) < float("inf"):
            return minutes
    raise InputError(f"--within: give a number of minutes, such as 15, or none. This is {within!r}.")


def leading_rows(study: Study) -> tuple[str, ...]:
    """The proposed model and its baseline: the rows of the first claim that compares two."""
    return next((claim.rows for claim in study.claims if claim.kind == "gain"), ())


class Budget:
    """The minutes of one study. The rows in `always` are trained whatever they take."""

    def __init__(self, minutes: float, began: float, always: Collection[str], local: Local, console: Console) -> None:
        self.minutes, self.always, self.local, self.console = minutes, always, local, console
        self.deadline = began + 60 * minutes
        self.pace: float | None = None  # this machine's seconds for one of the cost table's
        self._optional: dict[str, str] = {}  # a run's key -> its row
        self._begun: set[str] = set()

    def choose(self, plan: Plan, due: Sequence[Job]) -> list[Job]:
        """A row is taken with all its seeds, or not at all."""
        rows: dict[str, list[Job]] = {}
        mended = [job for job in due if WEIGHTS not in plan.folder.damaged(job.key)]  # these need no training
        due = [job for job in due if job not in mended]
        for job in due:
            rows.setdefault(plan.jobs[job].name, []).append(job)
        is_own = {row.name for row in plan.jobs.values() if row.model is None}
        taken = [name for name in rows if name in self.always or name in is_own]
        if len(taken) == len(rows):
            return [*mended, *due]
        leading = [name for name in leading_rows(plan.manifest.study) if name in rows and name not in taken]
        others = sorted(rows.keys() - {*taken, *leading}, key=lambda name: (_seconds(rows[name]), name))
        required = set(taken)
        self._calibrate(due)
        for names in (leading, *([name] for name in others)):
            taken += names if self.fits(plan, [job for job in due if plan.jobs[job].name in (*taken, *names)]) else []
        chosen = [job for job in due if plan.jobs[job].name in taken]
        self._optional = {job.key: name for name in taken if name not in required for job in rows[name]}
        self._announce(taken, [name for name in rows if name not in taken], self._expected(plan, chosen))
        return [*mended, *chosen]

    def fits(self, plan: Plan, jobs: Sequence[Job]) -> bool:
        self._calibrate(jobs)
        return not jobs or time.monotonic() + self._expected(plan, jobs) <= self.deadline

    def allows(self, job: Job) -> bool:
        """When its turn comes. The machine may have become busy; a row that has begun gets all its seeds."""
        row = self._optional.get(job.key)
        if row is None or row in self._begun:
            return True
        if time.monotonic() + (self.pace or 0) * job.cost.seconds / job.threads > self.deadline:
            self.console.print(f"{row} would no longer end in time, and is not started.")
            return False
        self._begun.add(row)
        return True

    def _calibrate(self, jobs: Sequence[Job]) -> None:
        if self.pace is None and jobs:
            self.pace, job = 1.0, min(jobs, key=lambda job: job.cost.seconds)
            with suppress(RunFailed):  # the run itself will say why
                measured = self.local.call("estimate", replace(job, threads=1), self.local.machine().devices[0])
                self.pace = CROWDING * measured / job.cost.seconds

    def _expected(self, plan: Plan, jobs: Sequence[Job]) -> float:
        """With the timing pass, which takes the rows that were finished before too."""
        timed = {
            row.name: job.cost.image for job, row in plan.jobs.items() if job in jobs or plan.folder.has_run(job.key)
        }
        seconds = self.local.schedule(jobs).seconds + TIMING_CALLS * sum(timed.values())
        return (self.pace or 1) * seconds + REPORT_SECONDS

    def _announce(self, taken: Sequence[str], left: Sequence[str], seconds: float) -> None:
        if taken:
            self.console.print(f"Training {', '.join(taken)}: about {max(1, round(seconds / 60))} min.")
        if left:
            self.console.print(f"Not within {self.minutes:g} min: {', '.join(left)}.")


def _seconds(jobs: Sequence[Job]) -> float:
    return sum(job.cost.seconds for job in jobs)
