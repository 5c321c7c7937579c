"""The stages of a study that depend on results: the search of `--tune`, and the further seeds of `seeds: auto`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rich.console import Console

from shipbench.analysis.borrowing import borrow
from shipbench.analysis.results import Results
from shipbench.analysis.seeds import LOOK, more_seeds
from shipbench.analysis.tables import write_tables
from shipbench.records.schema import Search
from shipbench.sweep import tuning
from shipbench.sweep.local import Executor, Local
from shipbench.sweep.plan import Plan, RunOptions, make_plan
from shipbench.sweep.progress import make_console
from shipbench.sweep.sweep import Sweep
from shipbench.sweep.within import Budget


@dataclass
class Stages:
    """Of one study, whose output folder the caller holds. Each stage plans the study again."""

    choices: RunOptions
    plan: Plan
    executor: Executor
    local: Local
    console: Console

    def search(self) -> None:
        """Run short trials on validation, as a study in a folder within the output, and take each row's best."""
        by_key = {job.key: job for job in self.plan.jobs if job.trains}
        jobs = {entry.row: by_key[entry.key] for entry in self.plan.manifest.entries if entry.key in by_key}
        if not jobs:
            return
        search, root = tuning.Tuning(self.plan.manifest.study, jobs), self.plan.folder.root / tuning.FOLDER
        trials = replace(
            self.choices, amend=search.as_study, models=None, seeds=[0], steps=None, validate=True, out=root
        )
        root.mkdir(exist_ok=True)
        Sweep(self._planned(trials, ()), self.console).carry_out(self.executor, self.local, None)
        searches = search.searches(write_tables(root).results)
        self.console.print("\n".join(map(tuning.outcome, searches)))
        self.choices = replace(self.choices, amend=partial(tuning.tuned, searches))
        self.plan = self._planned(self.choices, searches)

    def train(self, share: Path | None, budget: Budget | None, began: float) -> Sweep:
        """The planned runs, and then more seeds for as long as the stopping rule asks for them."""
        sweep = Sweep(self.plan, self.console, began)
        sweep.carry_out(self.executor, self.local, share, budget)
        borrow(self.plan.folder, {job.key: job.record for job in self.plan.jobs})
        while more := self._more_seeds():
            choices = replace(self.choices, counts={**self.choices.counts, **more})
            further = Sweep(self._planned(choices, self.plan.manifest.searches), self.console, began, sweep.failures)
            if budget and not budget.fits(further.plan, further.due(share, more)):
                self.console.print(f"More seeds of {', '.join(more)} would not end in time.")
                break
            self.choices, self.plan, sweep = choices, further.plan, further
            sweep.carry_out(self.executor, self.local, share, rows=more)
        return sweep

    def _planned(self, choices: RunOptions, searches: tuple[Search, ...]) -> Plan:
        plan = make_plan(choices, self.executor, make_console(quiet=True))
        return replace(plan, manifest=plan.manifest.model_copy(update={"searches": searches}))

    def _more_seeds(self) -> dict[str, int]:
        growing, counts = self.plan.growing, self.choices.counts
        wanted = more_seeds(Results(self.plan.folder)) if growing else {}
        return {row: count for row, count in wanted.items() if row in growing and count > counts.get(row, LOOK)}
