"""Where jobs run: the interface, and this machine's own devices."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, Self

from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder
from shipbench.records.job import Job, OutOfMemory, Progress, ProgressCallback, RunFailed
from shipbench.records.schema import Model
from shipbench.sweep.machine import Machine
from shipbench.sweep.messages import Trial
from shipbench.sweep.schedule import Schedule, kept_schedule, schedule
from shipbench.sweep.worker import Worker

TASKS = "shipbench.sweep.tasks"
TIMING_LOG = "timing"
MOST_JOBS = 1024

JobProgressCallback = Callable[[Job, Progress], None]
Ending = tuple[Job, str | None]  # with the reason if it failed


class Executor(Protocol):
    def machine(self) -> Machine:
        """What the jobs will run on."""

    def trial(self, model: Model, size: int) -> Trial:
        """Build and try a user's model."""

    def execute(
        self, jobs: Sequence[Job], watch: JobProgressCallback, wanted: Callable[[Job], bool] = ...
    ) -> Iterator[Ending]:
        """Record the jobs that are still `wanted` when their turn comes, and yield each as it ends."""

    def time(self, jobs: Sequence[Job], tell: ProgressCallback) -> None:
        """Time finished jobs in one pass, with nothing else of ours running. Raises RunFailed."""


def preload(kind: str, *factories: str) -> tuple[str, ...] | None:
    """What a worker may import once for all its tasks. A user's own module could start anything when imported."""
    return tuple(factory for factory in factories if factory.startswith("shipbench.")) if kind == "cpu" else None


class Local:
    """Runs `jobs` at a time on `threads` each. By default the schedule chooses both."""

    def __init__(self, device: str, threads: int | None = None, jobs: int | None = None) -> None:
        if jobs is not None and not 1 <= jobs <= MOST_JOBS:
            raise InputError(f"--jobs: give a number of runs from 1 to {MOST_JOBS}, not {jobs}.")
        self.device, self.threads, self.jobs = device, threads, jobs
        self._stack = ExitStack()
        self._workers = [self._stack.enter_context(Worker())]
        self._waiters = ThreadPoolExecutor(MOST_JOBS)
        # Importing torch takes as long as reading a dataset, so the two overlap.
        self._machine = self._waiters.submit(self._workers[0].call, "shipbench.sweep.machine:probe", device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self._waiters.shutdown(cancel_futures=True)

    def machine(self) -> Machine:
        machine: Machine = self._machine.result()
        return machine

    def call(self, task: str, job: Job, *arguments: Any) -> Any:
        """One of the short tasks, which keep no log, on the job's threads."""
        modules = preload(self.machine().kind, job.model.factory)
        return self._workers[0].call(f"{TASKS}:{task}", job, *arguments, preload=modules, threads=job.threads)

    def trial(self, model: Model, size: int) -> Trial:
        modules = preload(self.machine().kind, model.factory)
        with suppress(RunFailed):  # a crash is no bad input: it fails this row alone, with a log
            found: Trial = self._workers[0].call(
                "shipbench.sweep.trial:try_out", model, size, preload=modules, threads=1
            )
            return found
        return Trial()

    def schedule(self, jobs: Sequence[Job]) -> Schedule:
        fixed = {job.key: self.threads for job in jobs} if self.threads else {}
        return schedule(jobs, self.machine(), self.jobs, fixed)

    def execute(
        self, jobs: Sequence[Job], watch: JobProgressCallback, wanted: Callable[[Job], bool] = lambda _: True
    ) -> Iterator[Ending]:
        """A run that is short of memory beside others is tried again alone, from its checkpoint."""
        if not jobs:
            return
        given = {job.key: job for job in jobs}
        planned = self.schedule(jobs) if self.threads else kept_schedule(jobs, self.machine(), self.jobs)
        while planned.jobs:
            crowded = []
            for job, error in self._follow(planned, lambda job, step: watch(given[job.key], step), wanted):
                if isinstance(error, OutOfMemory) and planned.slots > 1:
                    crowded.append(job)
                else:
                    yield given[job.key], str(error) if error else None
            planned = replace(planned, jobs=tuple(crowded), slots=1)

    def time(self, jobs: Sequence[Job], tell: ProgressCallback) -> None:
        machine, log = self.machine(), OutputFolder(jobs[0].root).log_file(TIMING_LOG)
        modules = preload(machine.kind, *(job.model.factory for job in jobs))
        task, threads = f"{TASKS}:time_rows", self.threads or machine.cores
        self._workers[0].call(task, jobs, machine.devices[0], log=log, preload=modules, tell=tell, threads=threads)

    def complete(self, job: Job, watch: JobProgressCallback) -> str | None:
        """One job, with the first device to itself. Returns the reason if it failed."""
        error = self._complete(0, replace(job, threads=self.threads or self.machine().cores), watch)
        return str(error) if error else None

    def _follow(
        self, planned: Schedule, watch: JobProgressCallback, wanted: Callable[[Job], bool]
    ) -> Iterator[tuple[Job, Exception | None]]:
        self._workers += [self._stack.enter_context(Worker()) for _ in range(len(self._workers), planned.slots)]
        waiting, ended = deque(planned.jobs), list[tuple[Job, Exception | None]]()
        running: dict[Future[Exception | None], tuple[Job, int]] = {}
        while True:
            while waiting and planned.has_room(waiting[0], [job.threads for job, _ in running.values()]):
                if wanted(job := waiting.popleft()):
                    slot = min(set(range(planned.slots)).difference(slot for _, slot in running.values()))
                    running[self._waiters.submit(self._complete, slot, job, watch)] = job, slot
            yield from ended  # only now, so that no core waits for the tables
            if not running:
                return
            done = wait(running, return_when=FIRST_COMPLETED).done
            ended = [(running.pop(future)[0], future.result()) for future in done]

    def _complete(self, slot: int, job: Job, watch: JobProgressCallback) -> Exception | None:
        machine = self.machine()
        try:
            self._workers[slot].call(
                "shipbench.sweep.recording:complete",
                job,
                machine.devices[slot % len(machine.devices)],
                log=OutputFolder(job.root).log_file(job.key),
                preload=preload(machine.kind, job.model.factory),
                tell=partial(watch, job),
                threads=job.threads,
            )
        except (RunFailed, InputError) as error:
            return error
        return None
