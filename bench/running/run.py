"""`shipbench.run`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shipbench.running.executors import Local

if TYPE_CHECKING:
    from shipbench.running.sweep import Outcome


def run(
    study: str | Path,
    *,
    data: str | Path | None = None,
    profile: str = "quick",
    models: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    steps: int | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    start: str | None = None,
    split: str | None = None,
    validate: bool = False,
    share: str | Path | None = None,
    dry_run: bool = False,
    quiet: bool = False,
) -> "Outcome":
    """Train, score and time a study's rows, and write its tables and report. Finished runs are reused.

    `docs/cli.md` explains the arguments. A run that fails is listed in the outcome; bad input raises InputError.
    """
    with Local(device) as local:
        # Imported only now, while a worker is finding out what the machine has.
        from rich.console import Console

        from shipbench.reporting.report import report
        from shipbench.reporting.tables import write_tables
        from shipbench.running import dry_run as dry
        from shipbench.running.display import make_console
        from shipbench.running.output import claimed
        from shipbench.running.plan import Choices, make_plan
        from shipbench.running.sweep import Outcome, Sweep

        console, stdout = make_console(quiet), Console(quiet=quiet)
        models = [models] if isinstance(models, str) else models
        plan = make_plan(
            Choices(study, data, profile, models, seeds, steps, out, start, split, validate), local, console
        )
        root = plan.folder.root
        shared = Path(share).expanduser() if share else None if out else root.parent
        if dry_run:
            runs = dry.estimate(plan, local, shared, console)
            stdout.print(dry.as_table(runs, len(local.machine().devices)))
            return Outcome(root, runs)

        with claimed(plan.folder, console):
            sweep = Sweep(plan, console)
            jobs = sweep.prepare(local, shared)
            console.print(plan.summary(len(jobs)))
            sweep.execute(jobs, local)
            tables = write_tables(root)
            stdout.print(tables)
            console.print(f"Report: {report(root, force=False)}")
        return Outcome(root, tables.results, sweep.failed)
