"""`python -m shipbench.regression.probe STUDY DATA PROFILE DEVICE CORE` times one piece of work for each request.

Each revision runs its own copy of this file, so only the arguments and the lines must stay as they are. A request is
a JSON line `[row, work, index]`, and its answer is `{"seconds": S}` or `{"error": TEXT}`.
"""

import gc
import json
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from shipbench.baselines.spec import Start
from shipbench.datasets.errors import InputError
from shipbench.inference.devices import pick_device, synchronize
from shipbench.inference.predictor import pixels_of
from shipbench.records.job import spread
from shipbench.records.schema import Model
from shipbench.sweep.machine import Machine, probe
from shipbench.sweep.messages import Trial
from shipbench.sweep.plan import Plan, RunOptions, make_plan
from shipbench.sweep.progress import make_console
from shipbench.training.execute import predictor_of, starting_point
from shipbench.training.loop import Trainer

INPUTS = 2  # images to predict, or batches to train on, in turn
SCHEDULER = Path("/proc/thread-self/schedstat")


def own_time() -> float:
    """Wall-clock seconds, less those that this thread waited for a core. Unlike CPU time, it counts a sleep."""
    if not SCHEDULER.exists():
        return time.perf_counter()
    while True:
        before, now, after = SCHEDULER.read_text().split()[1], time.perf_counter(), SCHEDULER.read_text().split()[1]
        if before == after:
            return now - int(after) / 1e9


class Probe:
    """A study's rows at their starting weights, which both revisions can make for themselves."""

    def __init__(self, study: str, data: str, profile: str, device: str) -> None:
        self.choices = RunOptions(
            study, data, profile, seeds=[0], out=tempfile.gettempdir() + "/unused", start="scratch"
        )
        self.device = pick_device(device)
        self.plan = cache(self._plan)
        self.work = lru_cache(maxsize=1)(self._work)

    def machine(self) -> Machine:
        return probe(lambda _: None, str(self.device))

    def trial(self, model: Model, size: int) -> Trial:
        """None is made, since no run's key or cost is used."""
        return Trial()

    def seconds(self, row: str, work: str, index: int) -> float:
        once = self.work(row, work)
        synchronize(self.device)
        began = own_time()
        once(index % INPUTS)
        synchronize(self.device)
        return own_time() - began

    def _plan(self) -> Plan:
        return make_plan(self.choices, self, make_console(quiet=True))  # type: ignore[arg-type]

    def _work(self, name: str, work: str) -> Callable[[int], object]:
        plan = self.plan()
        row = next((row for row in plan.manifest.study.rows if row.name == name and not row.predictions), None)
        if row is None:
            raise InputError("the study has no such model.")
        job = plan.planner.job(row, 0)
        job = replace(job, start=Start()) if job.trains else job
        detector = starting_point(job, self.device)[0]
        gc.freeze()  # or a full collection of the libraries' objects lands in one side's time
        if work == "inference":
            predictor = predictor_of(job, detector, self.device)
            images = [pixels_of(sample, predictor.framing) for sample in spread(job.test, INPUTS)]
            return lambda index: predictor([images[index % len(images)]])
        trainer = Trainer(detector.train(), job.train, (), job.recipe, 0, self.device)
        return lambda index: trainer.step(next(trainer.sampler.batches(range(index, index + 1), self.device)))


def main() -> None:
    *arguments, core = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    timer = Probe(*arguments)
    for line in sys.stdin:
        answer: dict[str, float | str]
        try:
            answer = {"seconds": timer.seconds(*json.loads(line))}
        except Exception as error:
            traceback.print_exc()
            answer = {"error": str(error).strip().partition("\n")[0] or type(error).__name__}
        print(json.dumps(answer), file=answers, flush=True)
        if core and sys.platform == "linux":  # cores differ in speed and in their neighbours, so both sides share one
            os.sched_setaffinity(0, {int(core)})
    os._exit(0)


if __name__ == "__main__":
    main()
