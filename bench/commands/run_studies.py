"""The work of `shipbench.run`: one study from its options to its report, or every built-in one."""

import shlex
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd
from rich.console import Console

from shipbench.analysis.tables import write_tables
from shipbench.commands.report import report
from shipbench.datasets.errors import InputError, MissingDataset, UnfitData
from shipbench.records.folder import OutputFolder
from shipbench.studies.document import nearest
from shipbench.studies.loader import builtin_studies, load_study
from shipbench.sweep import estimate as dry
from shipbench.sweep import tuning
from shipbench.sweep.local import Executor, Local
from shipbench.sweep.output import claimed
from shipbench.sweep.plan import RESULTS, RunOptions, default_folder, make_plan
from shipbench.sweep.progress import make_console
from shipbench.sweep.slurm_options import Cluster
from shipbench.sweep.stages import Stages
from shipbench.sweep.sweep import SweepResult
from shipbench.sweep.within import DEFAULT_MINUTES, Budget, minutes_of


class Command:
    """What stays the same for all the studies that one command runs."""

    def __init__(
        self, local: Local, cluster: Cluster | None, within: float | str | None, tune: bool, dry_run: bool, quiet: bool
    ) -> None:
        self.local, self.cluster, self.tune, self.dry_run = local, cluster, tune, dry_run
        self.minutes, self.within_given = minutes_of(within), within is not None
        if self.minutes and (cluster or tune):
            raise InputError("--within cannot foresee Slurm's queue or the outcome of --tune. Leave one of them out.")
        self.console, self.stdout = make_console(quiet), Console(quiet=quiet)

    def run(self, choices: RunOptions, share: Path | None) -> SweepResult:
        """Equal runs are taken from the output folders under `share`."""
        share = share or (None if choices.out else RESULTS)
        root = Path(choices.out or default_folder(choices)).expanduser()
        executor, asked, began = self._executor(root), choices, time.monotonic()
        choices = replace(choices, out=root, dry_run=self.dry_run)
        plan = make_plan(choices, executor, self.console)
        tunes = self.tune or plan.manifest.study.tune is not None
        if tunes and self.minutes:
            raise InputError("--within cannot foresee the outcome of the study's `tune:`. Leave one of them out.")
        if self.dry_run:
            runs, seconds = dry.estimate(plan, self.local, share, self.console)
            self.stdout.print(dry.as_table(runs, seconds))
            if tunes:
                self.stdout.print(tuning.price(plan.manifest.study))
            return SweepResult(root, runs)

        with claimed(plan.folder, self.console):
            try:
                stages = Stages(choices, plan, executor, self.local, self.console)
                if tunes:
                    stages.search()
                sweep = stages.train(share, None if tunes else self._budget(choices, began), began)
                sweep.time(executor)
            except KeyboardInterrupt:
                self.console.print("Stopped. The same command goes on from here.")
                raise
            tables = write_tables(root)
            self.stdout.print(tables)
            self.console.print(f"Report: {report(root, force=False)}")
        if left := dict.fromkeys(entry.row for entry in sweep.manifest.entries if entry.status == "pending"):
            self.console.print(f"Not trained here: {', '.join(left)}. To train them:\n{_command(asked, self.local)}")
        return SweepResult(root, tables.results, sweep.failed)

    def _budget(self, choices: RunOptions, began: float) -> Budget | None:
        is_tour = choices.study in builtin_studies() and choices.profile == "quick" and self.cluster is None
        by_default = DEFAULT_MINUTES if is_tour and self.local.machine().kind == "cpu" else None
        minutes = self.minutes if self.within_given else by_default
        return Budget(minutes, began, choices.models or (), self.local, self.console) if minutes else None

    def _executor(self, root: Path) -> Executor:
        if self.cluster is None or self.dry_run:
            return self.local
        from shipbench.sweep.slurm import Slurm  # submitit is an extra

        return Slurm(self.cluster, root, self.local, self.console)


def _command(choices: RunOptions, local: Local) -> str:
    """The same command, with no limit on its time."""
    if isinstance(choices.study, Mapping):
        return 'the same call, with within="none"'
    words = ["shipbench", "run", str(choices.study), "--within", "none"]
    for option in ("data", "profile", "models", "seeds", "steps", "out", "start", "split", "groups"):
        if (value := getattr(choices, option)) != getattr(RunOptions, option):
            words += [f"--{option}", str(value) if isinstance(value, str | int | Path) else ",".join(map(str, value))]
    words += ["--device", local.device] * (local.device != "auto")
    return shlex.join(words + ["--validate"] * choices.validate)


def run_every_study(command: Command, choices: RunOptions, share: Path | None) -> SweepResult:
    """Each built-in study in a folder of its own. One whose dataset is missing or unfit does not stop the others."""
    root = Path(choices.out or RESULTS).expanduser()
    outcomes: dict[str, SweepResult] = {}
    skipped: dict[str, str] = {}
    for name, own in _each_study(choices).items():
        try:
            outcomes[name] = command.run(replace(own, out=root / default_folder(own).name), share or root)
        except UnfitData as error:
            if choices.data is not None and isinstance(error, MissingDataset):
                raise
            skipped[name] = str(error)

    notes = [f"{name} was skipped: {reason}" for name, reason in skipped.items()]
    if not outcomes:
        raise MissingDataset("\n".join(notes))
    for name, outcome in outcomes.items():
        data = None if command.dry_run else OutputFolder(outcome.folder).manifest().data
        if data and data.fallback:
            notes.append(f"{name} ran on the dataset {data.name!r} instead of its own: {data.fallback}")
        notes += [f"{name}: {entry.row} failed. Log: {outcome.folder / str(entry.log)}" for entry in outcome.failed]
    command.console.print("\n".join([f"\nStudies in {root}: {', '.join(outcomes)}.", *notes]))
    results = pd.concat({name: outcome.results for name, outcome in outcomes.items()}, names=["study"])
    failed = tuple(entry for outcome in outcomes.values() for entry in outcome.failed)
    return SweepResult(root, results.reset_index("study").reset_index(drop=True), failed, skipped)


def _each_study(choices: RunOptions) -> dict[str, RunOptions]:
    """The studies that reproduce a table on public data come first. `models` keeps the rows that each study has."""
    studies = sorted(map(load_study, builtin_studies()), key=lambda study: study.paper_data is None)
    rows = {study.name: [row.name for row in study.rows] for study in studies}
    if choices.models is None:
        return {name: replace(choices, study=name) for name in rows}
    known = dict.fromkeys(row for own in rows.values() for row in own)
    for model in choices.models or [""]:
        if model not in known:
            raise InputError(f"--models: no built-in study has a row {model!r}. {nearest(model, known)}")
    kept = {name: [row for row in own if row in choices.models] for name, own in rows.items()}
    return {name: replace(choices, study=name, models=models) for name, models in kept.items() if models}
