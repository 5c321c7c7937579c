"""List a plan's runs, with the time that each would take on this machine."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from shipbench.sweep.local import Local
from shipbench.sweep.output import find_shared
from shipbench.sweep.plan import Plan
from shipbench.sweep.progress import clock


def estimate(plan: Plan, local: Local, share: Path | None, console: Console) -> tuple[pd.DataFrame, float]:
    """Each run's seconds on one thread, and those until the last ends. A row's seeds cost the same."""
    seconds: dict[str, float] = {}
    runs, due = [], []
    for job, row in plan.jobs.items():
        done = plan.folder.has_run(job.key) or find_shared(job.key, share) is not None
        if not done and row.name not in seconds:
            with console.status(Text(f"Timing a few steps of {row.name}")):
                seconds[row.name] = local.call("estimate", job, local.machine().devices[0])
        if not done:
            due.append(replace(job, cost=job.cost._replace(seconds=seconds[row.name])))
        runs.append(
            {
                "model": row.name,
                "seed": job.record.seed,
                "start": job.record.start,
                "images": job.recipe.images if job.trains else 0,
                "size": job.recipe.size,
                "status": "done" if done else "pending",
                "seconds": 0.0 if done else seconds[row.name],
            }
        )
    columns = ["model", "seed", "start", "images", "size", "status", "seconds"]
    return pd.DataFrame(runs, columns=columns), local.schedule(due).seconds


def as_table(runs: pd.DataFrame, seconds: float) -> Table:
    total = f"Each on one core or GPU. About {clock(seconds)} in all"
    table = Table("Model", "Seed", "Start", "Images", "Size", "Time", caption=f"{total}.", box=None)
    for run in runs.to_dict("records"):
        time = "done" if run["status"] == "done" else clock(run["seconds"])
        table.add_row(Text(run["model"]), str(run["seed"]), run["start"], f"{run['images']:,}", str(run["size"]), time)
    return table
