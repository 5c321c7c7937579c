"""Runs as Slurm jobs. The files in the output folder, and not Slurm, say whether a run is done."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rich.console import Console

from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder, read
from shipbench.running.cluster import Cluster
from shipbench.running.executors import Watch
from shipbench.running.job import Job
from shipbench.running.machine import Machine
from shipbench.running.messages import Progress
from shipbench.running.slurm_queue import Queue
from shipbench.running.slurm_task import Found, Mailbox, Task, probe

FIRST_POLL, LAST_POLL = 1.0, 30.0  # seconds; a long sweep asks the controller rarely
GRACE = 10.0  # seconds for a shared file system to show what a job wrote before it ended


class Slurm:
    """An array with a job for each run, and then one job that times them all, so that their speeds can be ranked."""

    def __init__(self, cluster: Cluster, root: Path, console: Console) -> None:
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
            job = self.queue.submit({name: partial(probe, self.device, answer)})[name]
            self.console.print(f"Slurm job {job} is finding out what a node has.")
            with self._detachable():
                dict(self._wait({name: job}, lambda _: answer.exists(), lambda *_: None))
            if not answer.exists():
                raise InputError(
                    f"Slurm job {job} ended without an answer: see {self.queue.log(job)}. The nodes must reach this "
                    "output folder and this Python environment under the same paths."
                )
        return read(Found, answer).machine

    def execute(self, jobs: Sequence[Job], watch: Watch) -> Iterator[tuple[Job, str | None]]:
        with self._detachable():
            untrained = {job.key: [job] for job in jobs if not self.folder.has_run(job.key)}
            yield from self._stage(untrained, watch, timed=False)
            untimed = [job for job in jobs if self.folder.has_run(job.key) and not self.folder.timing(job.key)]
            name = f"timing-{hashlib.sha256(repr([job.key for job in jobs]).encode()).hexdigest()[:8]}"
            yield from self._stage({name: untimed} if untimed else {}, watch, timed=True)

    def _stage(self, groups: dict[str, list[Job]], watch: Watch, timed: bool) -> Iterator[tuple[Job, str | None]]:
        if not groups:
            return
        jobs = {job.key: job for group in groups.values() for job in group}
        for key in jobs:
            self.mailbox.file(key).unlink(missing_ok=True)
        # Slurm gives a job its GPU alone, but CPU jobs on one node share its caches and memory.
        submitted = self.queue.submit(
            {name: Task(group, timed, self.device, self.mailbox) for name, group in groups.items()},
            exclusive=timed and self.device == "cpu",
        )
        ids = {job.key: submitted[name] for name, group in groups.items() for job in group}
        arrays = dict.fromkeys(job.partition("_")[0] for job in ids.values())
        self.console.print(f"{'Timing' if timed else 'Training'} in Slurm job {', '.join(arrays)}.")

        def done(key: str) -> bool:
            return self.folder.timing_file(key).exists() if timed else self.folder.has_run(key)

        def show(key: str, state: str) -> None:
            progress = self.mailbox.status(key).progress if state == "RUNNING" else None
            watch(jobs[key], progress or Progress(state.lower(), 0, 1))

        for key, succeeded in self._wait(ids, done, show):
            lost = (
                f"Slurm job {ids[key]} ended without a result: it was cancelled, or lost its node or ran out of "
                f"memory. See {self.queue.log(ids[key])}."
            )
            yield jobs[key], None if succeeded else self.mailbox.status(key).failure or lost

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
