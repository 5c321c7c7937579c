"""`shipbench.run`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from shipbench.sweep.local import Local
from shipbench.sweep.slurm_options import Cluster

if TYPE_CHECKING:
    from shipbench.studies.loader import StudySource
    from shipbench.sweep.sweep import SweepResult


def run(
    study: "StudySource",
    *,
    data: str | Path | None = None,
    profile: str = "quick",
    models: Sequence[str] | None = None,
    seeds: Sequence[int] | Literal["auto"] | None = None,
    steps: int | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    start: str | None = None,
    split: str | None = None,
    groups: str | Path | None = None,
    validate: bool = False,
    tune: bool = False,
    jobs: int | None = None,
    within: float | str | None = None,
    share: str | Path | None = None,
    executor: str = "local",
    partition: str | None = None,
    time: int | None = None,
    gpus: int | None = None,
    cpus: int | None = None,
    memory: str | None = None,
    sbatch: Sequence[str] | None = None,
    dry_run: bool = False,
    quiet: bool = False,
) -> "SweepResult":
    """Train, score and time a study's rows, and write its tables and report. Finished runs are reused.

    The study is a file, a dict with a file's keys, a built-in name, or "all" for every built-in one. `docs/cli.md`
    explains the arguments. A run that fails is listed in the outcome; bad input raises InputError.
    """
    cluster = Cluster(partition, time, gpus, cpus, memory, tuple(sbatch or ())).chosen(executor, device)
    with Local("cpu" if cluster else device, jobs=jobs) as local:
        # Imported only now, while a worker is finding out what the machine has.
        from shipbench.commands.run_studies import Command, run_every_study
        from shipbench.sweep.plan import RunOptions

        models = [models] if isinstance(models, str) else models
        choices = RunOptions(study, data, profile, models, seeds, steps, out, start, split, validate, groups)
        command = Command(local, cluster, within, tune, dry_run, quiet)
        shared = Path(share).expanduser() if share else None
        return run_every_study(command, choices, shared) if study == "all" else command.run(choices, shared)
