"""What a worker is asked to do with jobs, besides recording them. Each task takes a `ProgressCallback` first."""

import time
import traceback
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

from shipbench.baselines.spec import Start
from shipbench.inference.devices import pick_device, synchronize
from shipbench.inference.latency import TIMED_IMAGES, Specimen, Stopwatch, keep_kernels, measure
from shipbench.inference.predictor import recorded_predictor
from shipbench.records.folder import OutputFolder, write
from shipbench.records.job import Job, Progress, ProgressCallback, spread
from shipbench.training.execute import predictor_of, starting_point
from shipbench.training.loop import Trainer

ESTIMATE_STEPS = 12
ESTIMATE_SECONDS = 2.0


def time_rows(tell: ProgressCallback, jobs: Sequence[Job], device_name: str) -> None:
    """Write the timings of finished runs, from one pass. One whose model fails is left out, with the cause logged."""
    keep_kernels(len(jobs))
    device, watches = pick_device(device_name), {}
    for done, job in enumerate(jobs):
        tell(Progress("loading", done, len(jobs)))
        try:
            watches[job] = Stopwatch(recorded_predictor(OutputFolder(job.root).run(job.key), device), job.test)
        except Exception:
            traceback.print_exc()
    if watches:
        timings = measure(list(watches.values()), lambda *step: tell(Progress("timing", *step)))
        for job, timing in zip(watches, timings, strict=True):
            write(timing, OutputFolder(job.root).timing_file(job.key))


def check(_: ProgressCallback, job: Job) -> None:
    """Raise now what the job would raise before its first step."""
    device = pick_device("cpu")
    first = job.first or job
    plain = first.record.model_copy(update={"recipe": first.recipe.model_copy(update={"precision": "fp32"})})
    detector, *_facts = starting_point(replace(first, record=plain), device)
    if job.trained is not None:
        predictor = predictor_of(job, detector, device)
        Specimen(job.test[0], predictor.framing).seconds(predictor)


def estimate(_: ProgressCallback, job: Job, device_name: str) -> float:
    """The seconds that the job would take, from a few timed steps and predictions. Downloads and writes nothing."""
    device = pick_device(device_name)
    began = time.perf_counter()
    detector, *_facts = starting_point(replace(job, start=Start()) if job.trains else job, device)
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
    predictor = predictor_of(job.trained or job, detector, device)
    framing, passes = predictor.framing, 2 if job.trained else 1
    view = Specimen(spread(job.test, 1)[0], framing).view
    predictor([view])
    synchronize(device)
    each = min(float(predictor.timed([view])[1].sum()) for _ in range(2))
    inputs = sum(framing.inputs(sample.height, sample.width) for sample in job.test)
    extras = sum(framing.inputs(sample.height, sample.width) for extra in job.extras for sample in extra.samples)
    return seconds + each * (passes * inputs + extras + 3 * TIMED_IMAGES)
