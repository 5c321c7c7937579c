"""What a worker is asked to do with a job. Each task takes a `ProgressCallback` first."""

import shutil
import time
from dataclasses import replace
from itertools import pairwise
from statistics import median

from filelock import FileLock

from shipbench.baselines.spec import Start
from shipbench.datasets.atomic import replacing
from shipbench.inference.devices import pick_device, synchronize
from shipbench.inference.latency import TIMED_IMAGES, Stopwatch, measure
from shipbench.inference.model import place
from shipbench.inference.predictor import Predictor, limits_of, pixels_of, recorded_predictor
from shipbench.records.folder import OutputFolder, write
from shipbench.records.job import Job, Progress, ProgressCallback, RunFailed
from shipbench.records.keys import sources
from shipbench.training.execute import execute, export, spread, starting_point
from shipbench.training.loop import Trainer

ESTIMATE_STEPS = 12
ESTIMATE_SECONDS = 2.0


def complete(tell: ProgressCallback, job: Job, device_name: str, timed: bool) -> None:
    """Make the job's record unless it is there, and then its timing."""
    device = pick_device(device_name)
    folder = OutputFolder(job.root)
    if (earlier := job.trained or job.first) and not folder.has_run(job.key):
        complete(tell, replace(earlier, alone=job.alone), device_name, timed=False)
    run, unfinished = folder.run(job.key), folder.unfinished(job.key)
    predictor = None
    with FileLock(folder.log_file(job.key).with_suffix(".lock")):
        if not folder.has_run(job.key):
            if sources(job.model.factory, job.model.folder).digest != job.record.source:
                raise RunFailed("its code was edited after the command began. Run the command again.")
            shutil.rmtree(unfinished / "record", ignore_errors=True)
            with replacing(unfinished / "record") as into:
                into.mkdir()
                predictor = (export if job.trained else execute)(job, device, into, tell)
            run.parent.mkdir(exist_ok=True)
            (unfinished / "record").replace(run)
        shutil.rmtree(unfinished, ignore_errors=True)
    if timed and folder.timing(job.key) is None:
        tell(Progress("timing", 0, 1))
        images = [pixels_of(sample) for sample in spread(job.test, TIMED_IMAGES)]
        [timing] = measure([Stopwatch(predictor or recorded_predictor(run, device), images)])
        write(timing, folder.timing_file(job.key))


def check(_: ProgressCallback, job: Job) -> None:
    """Raise now what the job would raise before its first step."""
    detector, _model = starting_point(job.first or job)
    if job.trained is not None:
        predictor = Predictor(detector, job.recipe.size, limits_of(job.record), pick_device("cpu"), job.recipe.runtime)
        predictor.detect(job.test[:1])


def estimate(_: ProgressCallback, job: Job, device_name: str) -> float:
    """The seconds that the job would take, from a few timed steps and predictions. Downloads and writes nothing."""
    device = pick_device(device_name)
    began = time.perf_counter()
    untrained = replace(job, start=Start()) if job.trains else job
    detector = place(starting_point(untrained)[0], device, job.recipe.precision)
    seconds = time.perf_counter() - began
    if job.trains and not (job.trained and OutputFolder(job.root).has_run(job.trained.key)):
        trainer = Trainer(detector.train(), job.train, (), job.recipe, job.record.seed, device)
        # Pictures are decoded at their first use, and the first steps set up kernels and the optimiser.
        list(trainer.sampler.batches(range(ESTIMATE_STEPS), device))
        ends = [time.perf_counter()]
        for batch in trainer.sampler.batches(range(ESTIMATE_STEPS), device):
            trainer.step(batch)
            ends.append(time.perf_counter())
            if len(ends) > 3 and ends[-1] - ends[1] > ESTIMATE_SECONDS:
                break
        steps = job.recipe.steps + (job.first.recipe.steps if job.first else 0)
        seconds += median(late - early for early, late in pairwise(ends[1:])) * steps
    predictor = Predictor(detector, job.recipe.size, limits_of(job.record), device)
    sample, passes = spread(job.test, 1) * 2, 2 if job.trained else 1
    predictor.detect(sample)
    synchronize(device)
    began = time.perf_counter()
    predictor.detect(sample)
    return seconds + (time.perf_counter() - began) / len(sample) * (passes * len(job.test) + 2 * TIMED_IMAGES)
