"""Time built-in models on one core, and write bench/studies/costs.json: those that are named, or else those it lacks.

CPU time is counted, so the machine need not be quiet. A CPU without bf16 gives fp32's figures for both precisions.
"""

import resource
import sys
import time
from copy import deepcopy
from functools import partial

import torch

from shipbench.baselines.anchors import cluster_anchors
from shipbench.baselines.detector import Limits
from shipbench.datasets.images import read_image
from shipbench.datasets.opening import open_dataset
from shipbench.inference.complexity import count_gflops
from shipbench.inference.devices import precisions
from shipbench.inference.model import build, place
from shipbench.inference.predictor import Predictor
from shipbench.records.schema import Model
from shipbench.studies import costs
from shipbench.studies.catalog import CATALOG
from shipbench.studies.recipe import box_sizes
from shipbench.sweep.worker import Worker
from shipbench.training.loop import Trainer

CPU = torch.device("cpu")


def least(work, seconds=1.0):
    """The first call sets up its kernels."""
    work()
    times = []
    while not times or (sum(times) < seconds and len(times) < 5):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return round(min(times), 4)


def one_step(trainer):
    trainer.step(next(trainer.sampler.batches(range(1), CPU)))


def measure(_, name):
    spec, recipe, samples = CATALOG[name], costs.MEASURED, open_dataset("simulated").samples[:32]
    anchors = cluster_anchors(box_sizes(samples, recipe.size), spec.anchors) if spec.anchors else None
    model = Model(factory=spec.factory, options=dict(spec.options), classes=("ship",), anchors=anchors)
    seconds, image = {}, read_image(samples[0].path)
    for precision in precisions(CPU):
        began = time.process_time()
        detector = place(build(model, recipe.size), CPU, precision)
        start = time.process_time() - began
        gflops = count_gflops(deepcopy(detector), costs.GFLOPS_SIDE, CPU)
        step = least(partial(one_step, Trainer(detector.train(), samples, (), recipe, 0, CPU)))
        predictor = Predictor(detector, recipe.size, Limits(score=0.05), CPU)
        predictor([image]), predictor([image])
        seconds[precision] = costs.Seconds(step=step, image=least(partial(predictor, [image]), 0.3))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6 + 0.3  # a fork hides some
    return costs.Measured(
        gflops=round(gflops, 3),
        start=round(3 * start + 3, 1),  # it is built again for the timing pass, and saved, counted and pictured
        memory=round(max(costs.BASE_MEMORY, peak), 1),
        seconds={"bf16": seconds["fp32"]} | seconds,
    )


if __name__ == "__main__":
    table = dict(costs.measured())
    with Worker() as worker:
        for name in sys.argv[1:] or [name for name in CATALOG if name not in table]:
            table[name] = worker.call("costs:measure", name, preload=(CATALOG[name].factory,), threads=1)
            print(name, table[name], flush=True)
            lines = (f' "{name}": {table[name].model_dump_json()}' for name in CATALOG if name in table)
            costs.FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
