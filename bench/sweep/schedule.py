"""How many runs go at a time, in which order, and on how many threads each.

Threads wait for each other at every layer, so one-thread runs side by side end sooner than the same runs in turn on all
cores. A run gets more threads only where cores would otherwise idle. Its thread count changes its rounding, so nothing
here depends on the clock or the load.
"""

import heapq
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder, read, write
from shipbench.records.job import Job
from shipbench.records.schema import Stored
from shipbench.sweep.machine import Machine

SERIAL = 0.3  # the share of a run that more threads do not shorten
USABLE_MEMORY = 0.85
CORES_A_GPU_RUN = 2  # one launches kernels, and one draws batches
MOST_ON_A_GPU = 8
WORTHWHILE = 0.98  # of the time without it: what a run's further threads must at least bring


@dataclass(frozen=True)
class Schedule:
    jobs: tuple[Job, ...]  # in the order in which they start, each with its threads
    slots: int  # at most this many at a time
    cores: int  # and at most this many threads

    @property
    def seconds(self) -> float:
        """Until the last run ends, on the machine that the costs were measured on."""
        return max(self.ends(), default=0.0)

    def has_room(self, job: Job, running: Sequence[int]) -> bool:
        """`running` has the threads of each run under way."""
        return not running or (len(running) < self.slots and sum(running) + job.threads <= self.cores)

    def ends(self) -> list[float]:
        running: list[tuple[float, int]] = []
        now, ends = 0.0, []
        for job in self.jobs:
            while not self.has_room(job, [threads for _, threads in running]):
                now, _ = heapq.heappop(running)
            ends.append(now + job.cost.seconds * (SERIAL + (1 - SERIAL) / job.threads))
            heapq.heappush(running, (ends[-1], job.threads))
        return ends


def schedule(jobs: Sequence[Job], machine: Machine, asked: int | None, fixed: Mapping[str, int] = {}) -> Schedule:
    """`asked` is `--jobs`. The runs in `fixed` keep the threads that it gives them."""
    slots = max(1, min(len(jobs), asked or _fitting(jobs, machine, fixed)))
    cores = max(machine.cores, slots)
    if slots > 1:  # a whole table for one seed and then the next; within a seed, the short runs fill the gaps
        seeds = {seed: rank for rank, seed in enumerate(dict.fromkeys(job.record.seed for job in jobs))}
        jobs = sorted(jobs, key=lambda job: (seeds[job.record.seed], -job.cost.seconds))
    # On a CPU a run's time stands for the model if it has cores of its own, and on a GPU if it has the GPU.
    alone = slots <= (machine.cores if machine.kind == "cpu" else len(machine.devices))
    own = {job.key: max(cores // slots, 0 if asked else _memory_in_cores(job, machine)) for job in jobs} | dict(fixed)
    placed = tuple(replace(job, threads=own[job.key], alone=alone) for job in jobs)
    best = trial = Schedule(placed, slots, cores)
    for _ in range(4 * cores if machine.kind == "cpu" and placed else 0):
        ends = trial.ends()
        last = trial.jobs[ends.index(max(ends))]
        if last.threads >= cores or last.key in fixed:
            break
        wider = replace(last, threads=min(cores, last.threads + max(1, last.threads // 2)))
        trial = replace(trial, jobs=tuple(wider if job is last else job for job in trial.jobs))
        best = trial if trial.seconds < WORTHWHILE * best.seconds else best
    return best


class Placed(Stored):
    """`unfinished/threads.json`."""

    cores: int = 0
    asked: int | None = None
    threads: dict[str, int] = {}


def kept_schedule(jobs: Sequence[Job], machine: Machine, asked: int | None) -> Schedule:
    """A stopped command goes on with the threads that it planned, and a run that has begun keeps its own under any."""
    folder, before = OutputFolder(jobs[0].root), Placed()
    with suppress(InputError):
        before = read(Placed, folder.threads_file)
    kept = {key: min(threads, machine.cores) for key, threads in before.threads.items() if not folder.has_run(key)}
    if (before.cores, before.asked, set(kept)) != (machine.cores, asked, {job.key for job in jobs}):
        kept = {key: threads for key, threads in kept.items() if folder.checkpoint_file(key).exists()}
    planned = schedule(jobs, machine, asked, kept)
    threads = kept | {job.key: job.threads for job in planned.jobs}
    write(Placed(cores=machine.cores, asked=asked, threads=threads), folder.threads_file)
    return planned


def _memory_in_cores(job: Job, machine: Machine) -> int:
    """On a CPU a run takes the share of the cores that it takes of the memory, so small runs still go side by side."""
    share = min(1, job.cost.memory / USABLE_MEMORY / machine.memory)
    return math.ceil(share * machine.cores) if machine.kind == "cpu" else 0


def _fitting(jobs: Sequence[Job], machine: Machine, fixed: Mapping[str, int]) -> int:
    if machine.kind == "cpu":
        narrow = [job.cost.memory for job in jobs if fixed.get(job.key, math.inf) < _memory_in_cores(job, machine)]
        deciding = max(narrow, default=min((job.cost.memory for job in jobs), default=1.0))
        return min(machine.cores, int(machine.memory * USABLE_MEMORY / deciding))
    largest = max((job.cost.memory for job in jobs), default=1.0) / USABLE_MEMORY
    gpus = len(machine.devices)
    each = min(MOST_ON_A_GPU, machine.cores / CORES_A_GPU_RUN / gpus, machine.gpu_memory / largest)
    return gpus * max(1, int(min(each, machine.memory / largest / gpus)))
