"""`evaluate` against pycocotools, and the paired bootstrap against hotcoco's, side by side.

python tests/perf/evaluation_speed.py [--repeats N]
"""

import argparse
import contextlib
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hotcoco
import numpy as np

from shipbench.commands.evaluate import match_file
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import select
from shipbench.evaluation.metrics import AP_METRICS
from shipbench.statistics.evidence import Evidence

RESAMPLES = 1000
PYCOCOTOOLS = """
import json, sys
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
truth = COCO(sys.argv[1])
run = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
run.evaluate(); run.accumulate(); run.summarize()
print(json.dumps(run.stats[:6].tolist()))
"""


def records(keys, columns):
    return [dict(zip(keys, row, strict=True)) for row in zip(*(column.tolist() for column in columns), strict=True)]


def generate(folder, images, classes, objects_each, models):
    """A COCO file, and for each model 100 detections an image: three aimed at each object, and the rest astray."""
    rng = np.random.default_rng(0)

    def boxes(count):
        sides = np.exp(rng.normal(3.4, 0.6, (count, 1)) + rng.normal(0, 0.3, (count, 2)))
        return np.c_[rng.uniform(0, 500, (count, 2)), sides]

    owners = np.repeat(np.arange(images), rng.poisson(objects_each, images))
    truth, labels, count = boxes(len(owners)).round(2), rng.integers(classes, size=len(owners)) + 1, len(owners)
    columns = (np.arange(count) + 1, owners, labels, truth, truth[:, 2:].prod(axis=1), np.zeros(count, int))
    content = {
        "info": {},
        "images": [{"id": n, "file_name": f"{n:06}.jpg", "width": 2000, "height": 2000} for n in range(images)],
        "categories": [{"id": n + 1, "name": f"class {n}"} for n in range(classes)],
        "annotations": records(("id", "image_id", "category_id", "bbox", "area", "iscrowd"), columns),
    }
    paths = [folder / f"{name}.json" for name in ("truth", *range(models))]
    paths[0].write_text(json.dumps(content))
    aimed = np.tile(np.arange(count), 3)
    strays = np.repeat(np.arange(images), 100 - 3 * np.bincount(owners, minlength=images))
    for path in paths[1:]:
        near = truth[aimed] + rng.normal(0, 0.08, (len(aimed), 4)) * np.tile(truth[aimed, 2:], 2)
        columns = (
            np.r_[owners[aimed], strays],
            np.r_[labels[aimed], rng.integers(classes, size=len(strays)) + 1],
            np.r_[near, boxes(len(strays))].round(2),
            np.r_[rng.beta(4, 2, count), rng.beta(1, 4, 2 * count), rng.beta(1, 12, len(strays))],
        )
        order = np.argsort(columns[0], kind="stable")
        results = records(("image_id", "category_id", "bbox", "score"), [column[order] for column in columns])
        path.write_text(json.dumps(results))
    return paths


def timed(job, repeats):
    """The result, and the least wall and CPU seconds, child processes included."""

    def clocks():
        children = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        return np.array([time.perf_counter(), time.process_time() + children])

    times = []
    for _ in range(repeats):
        start = clocks()
        result = job()
        times.append(clocks() - start)
    return result, np.min(times, axis=0)


def show(title, peer, theirs, ours, goal):
    print(title)
    for name, (wall, cpu) in ((peer, theirs), ("shipbench", ours)):
        print(f"  {name:<12}{wall:8.2f} s wall {cpu:8.2f} s CPU")
    wall, cpu = theirs / ours
    print(f"  {'ratio':<12}{wall:8.1f} x      {cpu:8.1f} x      (goal {goal} x)", flush=True)


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def whole_process(folder, classes, repeats):
    truth, predictions = generate(folder, 5000, classes, 7, models=1)
    program = Path(sys.executable).with_name("shipbench")
    printed, ours = timed(lambda: output(program, "evaluate", predictions, "--data", truth, "--json"), repeats)
    reference, theirs = timed(lambda: output(sys.executable, "-c", PYCOCOTOOLS, truth, predictions), 1)
    scores = [json.loads(printed)[metric] for metric in AP_METRICS]
    np.testing.assert_allclose(scores, json.loads(reference.splitlines()[-1]), rtol=0, atol=1e-9)
    show(f"evaluate: 5,000 images, 500,000 detections, classes: {classes}", "pycocotools", theirs, ours, 10)


def paired(folder, images, repeats):
    """Both start from matched detections."""
    truth, *files = generate(folder, images, 1, 2.4, models=2)
    dataset, labels = open_dataset(truth), hotcoco.COCO(str(truth))
    tables = {file.name: [match_file(file, dataset, select(dataset))] for file in files}
    peers = [hotcoco.COCOeval(labels, labels.load_res(str(file)), "bbox") for file in files]

    def compare():
        evidence = Evidence(tables, resamples=RESAMPLES)
        gaps = [evidence.difference(files[1].name, files[0].name, metric) for metric in AP_METRICS]
        return [(gap.value, gap.low, gap.high) for gap in gaps]

    with contextlib.redirect_stdout(io.StringIO()):
        for peer in peers:
            peer.evaluate()
        reference, theirs = timed(lambda: hotcoco.compare(*peers, n_bootstrap=RESAMPLES, seed=0), repeats)
    gaps, ours = timed(compare, repeats)
    np.testing.assert_allclose([gap[0] for gap in gaps], [reference["deltas"][m] for m in AP_METRICS], atol=1e-9)
    title = f"compare: {images:,} images, {RESAMPLES:,} paired resamples of the six AP figures"
    show(title, "hotcoco", theirs, ours, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the best of so many; the long jobs run once")
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as folder:
        paired(Path(folder), 232, repeats)  # the size of SSDD's test set
        paired(Path(folder), 2000, 1)
        for classes in (1, 80):
            whole_process(Path(folder), classes, repeats)


if __name__ == "__main__":
    main()
