"""Where jobs run: the interface, and this machine's own devices."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Protocol, Self

from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder
from shipbench.records.job import Job, Progress, ProgressCallback, RunFailed
from shipbench.records.schema import Model
from shipbench.sweep.worker import Worker


@dataclass(frozen=True)
class Machine:
    kind: str  # "cpu" or "cuda"
    devices: tuple[str, ...]  # a run goes on each
    precisions: tuple[str, ...]  # that all of them have, fastest first

    def precision(self, asked: str) -> str:
        if asked not in ("auto", *self.precisions):
            raise InputError(f"precision: {asked} is not in this hardware. Use auto, {' or '.join(self.precisions)}.")
        return self.precisions[0] if asked == "auto" else asked


def probe(_: ProgressCallback, asked: str) -> Machine:
    """ "auto" and "cuda" mean every GPU; "cuda:0,cuda:2" names some."""
    import torch

    from shipbench.inference.devices import pick_device, precisions

    devices = [pick_device(name.strip()) for name in asked.split(",")]
    if devices == [torch.device("cuda")]:
        devices = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    if len({device.type for device in devices}) > 1:
        raise InputError(f"--device {asked}: one table cannot mix CPU and GPU runs. Name one kind.")
    common = (name for name in precisions(devices[0]) if all(name in precisions(device) for device in devices))
    return Machine(devices[0].type, tuple(map(str, devices)), tuple(common))


TASKS = "shipbench.sweep.tasks"
TIMING_LOG = "timing"

JobProgressCallback = Callable[[Job, Progress], None]


class Executor(Protocol):
    def machine(self) -> Machine:
        """What the jobs will run on."""

    def reads(self, model: Model, size: int) -> tuple[Path, ...]:
        """The user's files that a model reads."""

    def execute(self, jobs: Sequence[Job], watch: JobProgressCallback) -> Iterator[tuple[Job, str | None]]:
        """Record every job, and yield each as it ends, with the reason if it failed."""

    def time(self, jobs: Sequence[Job], tell: ProgressCallback) -> None:
        """Time finished jobs in one pass, with nothing else of ours running. Raises RunFailed."""


def preload(kind: str, *factories: str) -> tuple[str, ...] | None:
    """What a worker may import once for all its tasks. A user's own module could start anything when imported."""
    return tuple(factory for factory in factories if factory.startswith("shipbench.")) if kind == "cpu" else None


class Local:
    """A run at a time on each device."""

    def __init__(self, device: str, threads: int | None = None) -> None:
        self._stack = ExitStack()
        self._workers = [self._stack.enter_context(Worker(threads))]
        self._threads = ThreadPoolExecutor()
        # Importing torch takes as long as reading a dataset, so the two overlap.
        self._machine = self._threads.submit(self._workers[0].call, "shipbench.sweep.local:probe", device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self._threads.shutdown(cancel_futures=True)

    def machine(self) -> Machine:
        machine: Machine = self._machine.result()
        return machine

    def call(self, task: str, job: Job, *arguments: Any) -> Any:
        """One of the short tasks, which keep no log."""
        modules = preload(self.machine().kind, job.model.factory)
        return self._workers[0].call(f"{TASKS}:{task}", job, *arguments, preload=modules)

    def reads(self, model: Model, size: int) -> tuple[Path, ...]:
        modules = preload(self.machine().kind, model.factory)
        with suppress(RunFailed):  # a crash is no bad input: it fails this row alone, with a log
            files: tuple[Path, ...] = self._workers[0].call("shipbench.sweep.trial:reads", model, size, preload=modules)
            return files
        return ()

    def execute(self, jobs: Sequence[Job], watch: JobProgressCallback) -> Iterator[tuple[Job, str | None]]:
        if len(devices := self.machine().devices) > 1:
            return self._side_by_side(jobs, devices, watch)
        return ((job, self.complete(job, watch)) for job in jobs)

    def time(self, jobs: Sequence[Job], tell: ProgressCallback) -> None:
        machine, log = self.machine(), OutputFolder(jobs[0].root).log_file(TIMING_LOG)
        modules = preload(machine.kind, *(job.model.factory for job in jobs))
        self._workers[0].call(f"{TASKS}:time_rows", jobs, machine.devices[0], log=log, preload=modules, tell=tell)

    def complete(self, job: Job, watch: JobProgressCallback) -> str | None:
        """One job on the first device. Returns the reason if it failed."""
        return self._complete(self._workers[0], self.machine().devices[0], job, watch)

    def _side_by_side(
        self, jobs: Sequence[Job], devices: Sequence[str], watch: JobProgressCallback
    ) -> Iterator[tuple[Job, str | None]]:
        self._workers += [self._stack.enter_context(Worker()) for _ in devices[len(self._workers) :]]
        free: SimpleQueue[tuple[Worker, str]] = SimpleQueue()
        for slot in zip(self._workers, devices, strict=True):
            free.put(slot)

        def on_a_free_device(job: Job) -> tuple[Job, str | None]:
            slot = free.get()
            try:
                crowded = replace(job, alone=devices.count(slot[1]) == 1)
                return job, self._complete(*slot, crowded, lambda _, step: watch(job, step))
            finally:
                free.put(slot)

        self._threads.shutdown()
        self._threads = ThreadPoolExecutor(len(devices))
        for future in as_completed([self._threads.submit(on_a_free_device, job) for job in jobs]):
            yield future.result()

    def _complete(self, worker: Worker, device: str, job: Job, watch: JobProgressCallback) -> str | None:
        log, modules = OutputFolder(job.root).log_file(job.key), preload(self.machine().kind, job.model.factory)
        try:
            worker.call(
                "shipbench.sweep.recording:complete", job, device, log=log, preload=modules, tell=partial(watch, job)
            )
        except (RunFailed, InputError) as error:
            return str(error)
        return None
