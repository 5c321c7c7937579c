"""What a Slurm job does on its node, and the small files through which it reports."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from submitit.helpers import Checkpointable

from shipbench.records.folder import read, write
from shipbench.records.run import Stored
from shipbench.running.executors import Local
from shipbench.running.job import Job
from shipbench.running.machine import Machine
from shipbench.running.messages import Progress

REPORT_SECONDS = 3


class Status(Stored):
    """How far a run has come on its node."""

    progress: Progress | None = None
    failure: str | None = None


class Found(Stored):
    """What a job found its node to have."""

    machine: Machine


@dataclass(frozen=True)
class Mailbox:
    """`slurm/` in an output folder, which the nodes and the submitting command both reach."""

    root: Path

    def file(self, key: str) -> Path:
        return self.root / "status" / f"{key}.json"

    def status(self, key: str) -> Status:
        return read(Status, self.file(key)) if self.file(key).exists() else Status()


def probe(device: str, answer: Path) -> None:
    with Local(device) as local:
        write(Found(machine=local.machine()), answer)


class Task(Checkpointable):
    """Records or times some runs. Near its time limit submitit requeues it, and a run goes on from its checkpoint."""

    def __init__(self, jobs: Sequence[Job], timed: bool, device: str, mailbox: Mailbox) -> None:
        self.jobs, self.timed, self.device, self.mailbox = jobs, timed, device, mailbox
        self.reported = 0.0

    def __call__(self) -> None:
        if self.device == "cpu" and (cpus := os.environ.get("SLURM_CPUS_PER_TASK")):
            os.environ.setdefault("OMP_NUM_THREADS", cpus)  # not every cluster hides a node's other cores
        with Local(self.device) as local:
            for job in self.jobs:
                if failure := local.complete(job, self._report, self.timed):
                    write(Status(failure=failure), self.mailbox.file(job.key))

    def _report(self, job: Job, progress: Progress) -> None:
        if time.time() - self.reported > REPORT_SECONDS:
            self.reported = time.time()
            with suppress(OSError):
                write(Status(progress=progress), self.mailbox.file(job.key))
