"""What each job asks of a Slurm cluster."""

import re
import shutil
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec

from shipbench.datasets.errors import InputError

EXECUTORS = ("local", "slurm")


@dataclass(frozen=True)
class Cluster:
    """The options of the same names. None leaves the choice to shipbench or to the cluster."""

    partition: str | None = None
    time: int | None = None  # minutes, after which a job is requeued and goes on from its checkpoint
    gpus: int | None = None
    cpus: int | None = None
    memory: str | None = None
    sbatch: tuple[str, ...] = ()  # further options, each "key=value" or "key"

    def chosen(self, executor: str, device: str) -> "Cluster | None":
        """The checked options if `executor` is Slurm, and None if it is this machine."""
        if executor not in EXECUTORS:
            raise InputError(f"--executor: unknown executor {executor!r}. Choose from: {', '.join(EXECUTORS)}.")
        if executor == "local":
            if given := [name for name, value in asdict(self).items() if value not in (None, ())]:
                raise InputError(f"--{given[0]} is an option of Slurm jobs. Add --executor slurm, or leave it out.")
            return None
        self._check(device)
        if find_spec("submitit") is None:
            raise InputError('--executor slurm needs submitit. In a clone of shipbench, run: pip install ".[slurm]"')
        if not all(map(shutil.which, ("sbatch", "srun", "squeue", "sinfo"))):
            raise InputError("--executor slurm: Slurm's commands are not on PATH. Run this on a cluster's login node.")
        return replace(self, gpus={"cpu": 0, "cuda": 1}.get(device)) if self.gpus is None else self

    def _check(self, device: str) -> None:
        for name, least in (("time", 1), ("gpus", 0), ("cpus", 1)):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"--{name}: {value} is too few. Give {least} or more.")
        if self.memory is not None and not re.fullmatch(r"\d+([KMGT]B?)?", self.memory, re.IGNORECASE):
            raise InputError(f"--memory: {self.memory!r} is not an amount such as 16G.")
        # Each of these becomes a comment line of a shell script, which a line break would end.
        if self.partition is not None and not re.fullmatch(r"\S+", self.partition):
            raise InputError(f"--partition: {self.partition!r} is not a partition's name. `sinfo` lists them.")
        for option in self.sbatch:
            if not re.fullmatch(r"(--)?[a-z][a-z-]*(=.+)?", option):
                raise InputError(f"--sbatch: {option!r} is not an option such as account=lab or constraint=a100.")
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"--device {device}: Slurm chooses each job's GPU. Give auto, cpu or cuda.")
        if device != "auto" and self.gpus is not None and (device == "cuda") != (self.gpus > 0):
            raise InputError(f"--device {device} contradicts --gpus {self.gpus}. Leave one out.")
