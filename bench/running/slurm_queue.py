"""An output folder's jobs in Slurm's queue. Only `squeue` is asked about them, since accounting may be off."""

import hashlib
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import submitit
from filelock import FileLock

from shipbench.datasets.errors import InputError
from shipbench.records.folder import read, write
from shipbench.records.run import Stored
from shipbench.running.cluster import Cluster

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
