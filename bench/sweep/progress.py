"""A study's progress in the terminal, or in a log."""

import time
from dataclasses import dataclass, field
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars

from shipbench.records.job import Progress

LOG_SECONDS = 30


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def make_console(quiet: bool = False) -> Console:
    """For messages, on standard error. They hold users' names, so nothing in them is markup."""
    return Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)


@dataclass
class _Stage:
    name: str
    bar: TaskID
    logged: float = field(default_factory=time.monotonic)


class Display:
    """A bar with the time left for each run under way. Without a terminal, a line every half minute."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.bars = Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            MofNCompleteColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._stages: dict[str, _Stage] = {}

    def update(self, label: str, progress: Progress) -> None:
        stage = self._stages.get(label)
        if stage is None or stage.name != progress.stage:
            self.clear(label)
            bar = self.bars.add_task(f"{label} {progress.stage}", completed=int(progress.done), note="")
            stage = self._stages[label] = _Stage(progress.stage, bar)
        self.bars.update(stage.bar, completed=progress.done, total=progress.total, note=progress.note)
        if not self.console.is_terminal and time.monotonic() - stage.logged > LOG_SECONDS:
            stage.logged = time.monotonic()
            left = next(task.time_remaining for task in self.bars.tasks if task.id == stage.bar)
            notes = [f"{label} {progress.stage} {round(progress.done, 2)}/{progress.total}", progress.note]
            self.console.print(", ".join(filter(None, [*notes, f"{clock(left)} left" if left else ""])))

    def clear(self, label: str) -> None:
        if stage := self._stages.pop(label, None):
            self.bars.remove_task(stage.bar)
