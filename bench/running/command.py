"""One study, from its options to its report."""

from dataclasses import replace
from pathlib import Path

from rich.console import Console

from shipbench.reporting.report import report
from shipbench.reporting.tables import write_tables
from shipbench.running import dry_run as dry
from shipbench.running.cluster import Cluster
from shipbench.running.display import make_console
from shipbench.running.executors import Executor, Local
from shipbench.running.output import claimed
from shipbench.running.plan import RESULTS, Choices, default_folder, make_plan
from shipbench.running.sweep import Outcome, Sweep


class Command:
    """What stays the same for all the studies that one command runs."""

    def __init__(self, local: Local, cluster: Cluster | None, dry_run: bool, quiet: bool) -> None:
        self.local, self.cluster, self.dry_run = local, cluster, dry_run
        self.console, self.stdout = make_console(quiet), Console(quiet=quiet)

    def run(self, choices: Choices, share: Path | None) -> Outcome:
        """Equal runs are taken from the output folders under `share`."""
        share = share or (None if choices.out else RESULTS)
        root = Path(choices.out or default_folder(choices)).expanduser()
        executor = self._executor(root)
        plan = make_plan(replace(choices, out=root), executor, self.console)
        if self.dry_run:
            runs = dry.estimate(plan, self.local, share, self.console)
            self.stdout.print(dry.as_table(runs, len(self.local.machine().devices)))
            return Outcome(root, runs)

        with claimed(plan.folder, self.console):
            sweep = Sweep(plan, self.console)
            sweep.carry_out(executor, self.local, share)
            tables = write_tables(root)
            self.stdout.print(tables)
            self.console.print(f"Report: {report(root, force=False)}")
        return Outcome(root, tables.results, sweep.failed)

    def _executor(self, root: Path) -> Executor:
        if self.cluster is None or self.dry_run:
            return self.local
        from shipbench.running.slurm import Slurm  # submitit is an extra

        return Slurm(self.cluster, root, self.console)
