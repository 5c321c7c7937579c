"""Runs as Slurm jobs. The files in the output folder, and not Slurm, say whether a run is done.

Only `squeue` is asked about the jobs, since accounting may be off.
"""

import hashlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import submitit
from filelock import FileLock
from rich.console import Console
from submitit.helpers import Checkpointable

from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder, read, write
from shipbench.records.job import Job, Progress, ProgressCallback, RunFailed
from shipbench.records.schema import Model, Stored
from shipbench.sweep.local import Ending, JobProgressCallback, Local
from shipbench.sweep.machine import Machine
from shipbench.sweep.messages import Trial
from shipbench.sweep.slurm_options import Cluster

REPORT_SECONDS = 3


class Status(Stored):
    """How far a run has come on its node."""

    progress: Progress | None = None
    ended: bool = False
    failure: str | None = None


class NodeInfo(Stored):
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


def probe_node(device: str, answer: Path) -> None:
    with Local(device) as local:
        write(NodeInfo(machine=local.machine()), answer)


class SlurmJob(Checkpointable):
    """Records a run, or times them all. Near its time limit submitit requeues it, and a run goes on where it was."""

    def __init__(self, name: str, jobs: Sequence[Job], timed: bool, device: str, mailbox: Mailbox) -> None:
        self.name, self.jobs, self.timed, self.device, self.mailbox = name, jobs, timed, device, mailbox
        self.reported = 0.0

    def __call__(self) -> None:
        if self.device == "cpu" and (cpus := os.environ.get("SLURM_CPUS_PER_TASK")):
            os.environ.setdefault("OMP_NUM_THREADS", cpus)  # not every cluster hides a node's other cores
        with Local(self.device) as local:
            failure = None
            try:
                if self.timed:
                    local.time(self.jobs, self._report)
                else:
                    failure = local.complete(self.jobs[0], lambda _, progress: self._report(progress))
            except RunFailed as error:
                failure = str(error)
        write(Status(ended=True, failure=failure), self.mailbox.file(self.name))

    def _report(self, progress: Progress) -> None:
        if time.time() - self.reported > REPORT_SECONDS:
            self.reported = time.time()
            with suppress(OSError):
                write(Status(progress=progress), self.mailbox.file(self.name))


MINUTES = 60
GPU_CPUS = 4  # to draw batches
REQUEUES = 1000


class Submitted(Stored):
    """`slurm/jobs.json`, from which a later command finds the jobs again."""

    ids: dict[str, str] = {}  # a task's name -> its Slurm job


class Queue:
    """Submits named tasks, unless an earlier command's job for that name is still in the queue."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster, self.folder = cluster, folder
        self.name = f"shipbench-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
        self.gpus = int(self._partition_has_gpus()) if cluster.gpus is None else cluster.gpus

    def states(self) -> dict[str, str] | None:
        """The state of each job that has not ended, with the reason if it waits. None if Slurm does not answer."""
        listed = _ask("squeue", "--noheader", "--array", "--me", "--name", self.name, "--format", "%i %T, %r")
        if listed.returncode:
            return None
        rows = (line.partition(" ") for line in listed.stdout.splitlines())
        return {job: state.removesuffix(", None") for job, _, state in rows}

    def submit(self, tasks: dict[str, Callable[[], None]], exclusive: bool = False) -> dict[str, str]:
        """Each task's job. The new ones form one array."""
        self.folder.mkdir(parents=True, exist_ok=True)
        file = self.folder / "jobs.json"
        with FileLock(self.folder / ".lock"):
            queued = self.states()
            if queued is None:
                raise InputError("Slurm's controller does not answer `squeue`. Try again once it does.")
            known = read(Submitted, file).ids if file.exists() else {}
            ids = {name: job for name, job in known.items() if job in queued}
            if new := [name for name in tasks if name not in ids]:
                ids |= zip(new, self._sbatch([tasks[name] for name in new], exclusive), strict=True)
                write(Submitted(ids=ids), file)
        return {name: ids[name] for name in tasks}

    def log(self, job: str) -> Path:
        return self.folder / f"{job}_0_log.out"

    def _sbatch(self, tasks: Sequence[Callable[[], None]], exclusive: bool) -> list[str]:
        cluster = self.cluster
        minutes = cluster.time or MINUTES
        pairs = (option.removeprefix("--").partition("=") for option in cluster.sbatch)
        parameters: dict[str, Any] = {
            "job_name": self.name,
            "partition": cluster.partition,
            "time": minutes,
            "gres": f"gpu:{self.gpus}" if self.gpus else None,
            "cpus_per_task": cluster.cpus or (GPU_CPUS if self.gpus else 1),
            "mem": cluster.memory,
            "exclusive": exclusive or None,
            "signal_delay_s": min(90, 10 * minutes),
            "stderr_to_stdout": True,
            "wckey": None,
            "additional_parameters": {"requeue": True} | {key: value or True for key, _, value in pairs},
        }
        executor = submitit.SlurmExecutor(self.folder, max_num_timeout=REQUEUES)
        executor.update_parameters(**parameters)
        try:
            return [job.job_id for job in executor.submit_array(tasks)]
        except submitit.core.utils.FailedJobError as error:
            raise InputError(
                f"Slurm refused the job: {' '.join(str(error).split())} "
                "Check --partition, --time, --gpus, --cpus, --memory and --sbatch."
            ) from error

    def _partition_has_gpus(self) -> bool:
        """`sinfo` marks the default partition with a star."""
        rows = (line.partition(" ") for line in _ask("sinfo", "--noheader", "--format", "%P %G").stdout.splitlines())
        asked = self.cluster.partition
        return any(
            "gpu" in resources and (name.rstrip("*") in asked.split(",") if asked else name.endswith("*"))
            for name, _, resources in rows
        )


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


FIRST_POLL, LAST_POLL = 1.0, 30.0  # seconds; a long sweep asks the controller rarely
GRACE = 10.0  # seconds for a shared file system to show what a job wrote before it ended


class Slurm:
    """An array with a job for each run, and then one job that times them all, so that their speeds can be ranked."""

    def __init__(self, cluster: Cluster, root: Path, local: Local, console: Console) -> None:
        self.local = local
        self.folder, self.console = OutputFolder(root), console
        self.mailbox = Mailbox(root.resolve() / "slurm")
        self.queue = Queue(cluster, self.mailbox.root)
        self.device = "cuda:0" if self.queue.gpus else "cpu"

    def machine(self) -> Machine:
        """A run's key holds its precision, so a short job asks a node. Its answer is kept for later commands."""
        nodes = (self.queue.cluster.partition, self.device, self.queue.cluster.sbatch)
        name = f"node-{hashlib.sha256(repr(nodes).encode()).hexdigest()[:8]}"
        answer = self.mailbox.root / f"{name}.json"
        if not answer.exists():
            job = self.queue.submit({name: partial(probe_node, self.device, answer)})[name]
            self.console.print(f"Slurm job {job} is finding out what a node has.")
            with self._detachable():
                dict(self._wait({name: job}, lambda _: answer.exists(), lambda *_: None))
            if not answer.exists():
                raise InputError(
                    f"Slurm job {job} ended without an answer: see {self.queue.log(job)}. The nodes must reach this "
                    "output folder and this Python environment under the same paths."
                )
        return read(NodeInfo, answer).machine

    def trial(self, model: Model, size: int) -> Trial:
        return self.local.trial(model, size)

    def execute(
        self, jobs: Sequence[Job], watch: JobProgressCallback, wanted: Callable[[Job], bool] = lambda _: True
    ) -> Iterator[Ending]:
        by_key = {job.key: job for job in filter(wanted, jobs)}
        groups = {key: [job] for key, job in by_key.items()}
        for key, failure in self._stage(groups, lambda key, step: watch(by_key[key], step), timed=False):
            yield by_key[key], failure

    def time(self, jobs: Sequence[Job], tell: ProgressCallback) -> None:
        name = f"timing-{hashlib.sha256(repr([job.key for job in jobs]).encode()).hexdigest()[:8]}"
        for _, failure in self._stage({name: list(jobs)}, lambda _, step: tell(step), timed=True):
            if failure:
                raise RunFailed(failure)

    def _stage(
        self, groups: dict[str, list[Job]], tell: Callable[[str, Progress], None], timed: bool
    ) -> Iterator[tuple[str, str | None]]:
        """A Slurm job for each named group. Yields each name as its job ends, with the reason if it failed."""
        if not groups:
            return
        for name in groups:
            self.mailbox.file(name).unlink(missing_ok=True)
        # Slurm gives a job its GPU alone, but CPU jobs on one node share its caches and memory.
        ids = self.queue.submit(
            {name: SlurmJob(name, group, timed, self.device, self.mailbox) for name, group in groups.items()},
            exclusive=timed and self.device == "cpu",
        )
        arrays = dict.fromkeys(job.partition("_")[0] for job in ids.values())
        self.console.print(f"{'Timing' if timed else 'Training'} in Slurm job {', '.join(arrays)}.")

        def done(name: str) -> bool:
            return self.mailbox.status(name).ended or not (timed or groups[name][0].is_due(self.folder))

        def show(name: str, state: str) -> None:
            progress = self.mailbox.status(name).progress if state == "RUNNING" else None
            tell(name, progress or Progress(state.lower(), 0, 1))

        with self._detachable():
            for name, ended in self._wait(ids, done, show):
                lost = (
                    f"Slurm job {ids[name]} ended without a result: it was cancelled, or lost its node or ran out of "
                    f"memory. See {self.queue.log(ids[name])}."
                )
                yield name, self.mailbox.status(name).failure if ended else lost

    def _wait(
        self, ids: dict[str, str], done: Callable[[str], bool], show: Callable[[str, str], None]
    ) -> Iterator[tuple[str, bool]]:
        """Each name as its work is done, or as its job leaves the queue without that. A requeued job never leaves."""
        began = time.monotonic()
        seen = dict.fromkeys(ids, began)
        while seen:
            time.sleep(min(LAST_POLL, FIRST_POLL + (time.monotonic() - began) / 60))
            states = self.queue.states()
            for name in list(seen):
                if done(name):
                    del seen[name]
                    yield name, True
                elif states is None or ids[name] in states:
                    seen[name] = time.monotonic()
                    show(name, states[ids[name]] if states else "no answer from Slurm")
                elif time.monotonic() - seen[name] > GRACE:
                    del seen[name]
                    yield name, False

    @contextmanager
    def _detachable(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.console.print(f"The Slurm jobs go on. To end them: scancel --name {self.queue.name}")
            raise
