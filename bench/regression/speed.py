"""Hold each row's speed against a git revision, timed in many short turns on this machine."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from rich.console import Console

from shipbench.regression.checks import Check
from shipbench.regression.revision import NoRevision, Revision
from shipbench.sweep.plan import Plan
from shipbench.sweep.worker import child_environment

CONFIDENCE = 0.99
LEAST_PAIRS = 8  # the fewest that give an interval at that confidence
MOST_PAIRS = 400
LEAST_SECONDS, MOST_SECONDS = 0.4, 10.0

Side = Callable[[int], float]  # does piece i of the work, and returns its seconds


@dataclass(frozen=True)
class Ratio:
    """New time over old time."""

    value: float
    low: float
    high: float
    pairs: int
    seconds: float  # of one piece on the new side


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """The sign test's interval, which assumes nothing of the noise."""
    count, ordered = len(values), sorted(values)
    tails = accumulate(math.comb(count, below) / 2**count for below in range(count))
    outside = sum(tail <= (1 - CONFIDENCE) / 2 for tail in tails)
    return (ordered[outside - 1], ordered[-outside]) if outside else (0, math.inf)


def alternate(old: Side, new: Side, limit: float) -> Ratio:
    """Time old and new in strict turns, until the median ratio is clearly on one side of `limit`.

    The two halves of a pair lie milliseconds apart, so a neighbour or a change of clock speed hits both alike.
    Neither side ever goes twice in a row, which would find the caches warm and split the ratios into two humps.
    """
    pairs: list[tuple[float, float]] = []
    while True:
        pairs.append((old(len(pairs)), new(len(pairs))))
        ratios, spent = [after / before for before, after in pairs], sum(map(sum, pairs))
        low, high = median_interval(ratios)
        settled = spent >= LEAST_SECONDS and not low <= limit <= high
        if len(pairs) >= LEAST_PAIRS and (settled or spent >= MOST_SECONDS or len(pairs) >= MOST_PAIRS):
            return Ratio(median(ratios), low, high, len(pairs), median(after for _, after in pairs))


WARM_UP = 2

Work = tuple[str, str]  # a row, and "inference" or "training"


class ProbeFailed(Exception):
    def __init__(self, probe: "ProbeClient", reason: str) -> None:
        super().__init__(f"{reason} Log: {probe.log}")
        self.probe = probe


class ProbeClient:
    """The near side of `shipbench.regression.probe`. That process ends when its standard input does."""

    def __init__(self, process: "subprocess.Popen[str]", log: Path) -> None:
        self.process, self.log = process, log

    def ask(self, work: Work, index: int) -> None:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            print(json.dumps([*work, index]), file=self.process.stdin, flush=True)

    def answer(self) -> dict[str, float | str]:
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        return json.loads(line) if line else {"error": f"its process ended with status {self.process.wait()}."}

    def seconds(self, work: Work, index: int) -> float:
        self.ask(work, index)
        return self.unwrap(self.answer())

    def unwrap(self, answer: dict[str, float | str]) -> float:
        if "error" in answer:
            raise ProbeFailed(self, str(answer["error"]))
        return float(answer["seconds"])


def hold(plan: Plan, study: Path, revision: Revision, slowdown: float, console: Console) -> list[Check]:
    """A slowdown fails only if a second pair of processes shows it too: where its memory lies can slow a process."""
    rows = [row for row in plan.manifest.study.rows if not row.predictions]
    works = [(row.name, work) for row in rows for work in ("inference", "training")[: 1 if row.checkpoint else 2]]
    if not works:
        raise NoRevision("No row has a model to time.")
    console.print(f"Timing against {revision}.")
    checks: dict[Work, Check] = {}
    with TemporaryDirectory(prefix="shipbench-") as scratch:
        older, packages = revision.export(study, (row.factory for row in rows if row.factory), Path(scratch))
        for _ in range(2):
            if works:
                with _probe(plan, older, "old", [packages]) as old, _probe(plan, study, "new", []) as new:
                    checks |= {work: _compare(old, new, work, revision, slowdown) for work in works}
                works = [work for work in works if checks[work].status == "failed"]
    return list(checks.values())


def _compare(old: ProbeClient, new: ProbeClient, work: Work, revision: Revision, slowdown: float) -> Check:
    try:
        for index in range(WARM_UP):  # side by side, since the first request also imports and builds
            new.ask(work, index)
            old.ask(work, index)
            for probe, answer in [(new, new.answer()), (old, old.answer())]:
                probe.unwrap(answer)
        ratio = alternate(partial(old.seconds, work), partial(new.seconds, work), 1 + slowdown)
    except ProbeFailed as error:
        if error.probe is old:
            return Check("speed", *work, "skipped", f"{revision} cannot run this row: {error}")
        return Check("speed", *work, "failed", f"It cannot be timed: {error}")
    detail = (
        f"{ratio.value - 1:+.1%} in time against {revision} ({ratio.low - 1:+.1%} to {ratio.high - 1:+.1%}; "
        f"{ratio.pairs} pairs of about {1000 * ratio.seconds:.3g} ms); allowed {slowdown:+.1%}."
    )
    return Check("speed", *work, "failed" if ratio.value > 1 + slowdown else "passed", detail)


@contextmanager
def _probe(plan: Plan, study: Path, side: str, imports: Sequence[Path]) -> Iterator[ProbeClient]:
    """On a CPU it has one thread: several would wait for each other whenever a neighbour takes a core."""
    planner, on_cpu = plan.planner, plan.planner.machine.kind == "cpu"
    # A revision with another simulator would draw other images.
    data = planner.split.dataset.root if planner.data == "simulated" else planner.data
    cores = sorted(os.sched_getaffinity(0)) if on_cpu and sys.platform == "linux" else []
    core = str(cores[os.getpid() % len(cores)]) if cores else ""
    arguments = [str(study), str(data), plan.manifest.profile, planner.machine.devices[0], core]
    log = plan.folder.log_file(f"speed-{side}")
    log.parent.mkdir(exist_ok=True)
    with log.open("wb") as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "shipbench.regression.probe", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=child_environment(*imports) | ({"OMP_NUM_THREADS": "1"} if on_cpu else {}),
        )
    try:
        yield ProbeClient(process, log)
    finally:
        process.kill()
        process.communicate()
