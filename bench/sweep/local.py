"""Where jobs run: the interface, and this machine's own devices."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from queue import SimpleQueue
from typing import Any, Protocol, Self

from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder
from shipbench.records.job import Job, Progress, ProgressCallback, RunFailed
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

JobProgressCallback = Callable[[Job, Progress], None]


class Executor(Protocol):
    def machine(self) -> Machine:
        """What the jobs will run on."""

    def execute(self, jobs: Sequence[Job], watch: JobProgressCallback) -> Iterator[tuple[Job, str | None]]:
        """Record and time every job, and yield each as it ends, with the reason if it failed."""


def preload(factory: str, kind: str) -> tuple[str, ...] | None:
    """What a worker may import once for all its tasks. A user's own module could start anything when imported."""
    if kind != "cpu":
        return None
    return (factory,) if factory.startswith("shipbench.") else ()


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
        modules = preload(job.model.factory, self.machine().kind)
        return self._workers[0].call(f"{TASKS}:{task}", job, *arguments, preload=modules)

    def execute(self, jobs: Sequence[Job], watch: JobProgressCallback) -> Iterator[tuple[Job, str | None]]:
        devices = self.machine().devices
        if len(devices) > 1:
            # A neighbour's data loading would slow a timed model down, so timing waits until all training is over.
            recorded = []
            for job, failure in self._side_by_side(jobs, devices, watch):
                recorded += [] if failure else [job]
                yield job, failure
            jobs = sorted(recorded, key=list(jobs).index)
        for job in jobs:
            yield job, self.complete(job, watch, timed=True)

    def complete(self, job: Job, watch: JobProgressCallback, timed: bool) -> str | None:
        """One job on the first device. Returns the reason if it failed."""
        return self._complete(self._workers[0], self.machine().devices[0], job, watch, timed)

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
                return job, self._complete(*slot, crowded, lambda _, step: watch(job, step), timed=False)
            finally:
                free.put(slot)

        self._threads.shutdown()
        self._threads = ThreadPoolExecutor(len(devices))
        for future in as_completed([self._threads.submit(on_a_free_device, job) for job in jobs]):
            yield future.result()

    def _complete(self, worker: Worker, device: str, job: Job, watch: JobProgressCallback, timed: bool) -> str | None:
        log, modules = OutputFolder(job.root).log_file(job.key), preload(job.model.factory, self.machine().kind)
        try:
            worker.call(f"{TASKS}:complete", job, device, timed, log=log, preload=modules, tell=partial(watch, job))
        except (RunFailed, InputError) as error:
            return str(error)
        return None
