"""The comparisons of training: a study's time to the stock trainers' accuracy, its throughput, and a busy machine."""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pandas as pd
from arena import SIZE, Contender, Line, as_detections, goal

from shipbench.records.folder import OutputFolder

EPOCHS = 15
BUSY_PROCESSES = 6
# Whole images with Mosaic, scaling, colour jitter and mirroring, as the stock trainers see them.
AUGMENTED = {"size": SIZE, "crop": None, "on_object": 0, "on_clutter": 0, "mosaic": 1, "tile": None}
AUGMENTED |= {"scale_jitter": 1.5, "gain_jitter": 0.4}


class Race(NamedTuple):
    module: str
    title: str
    images: int  # our budget: the least that reaches the stock trainer's AP and AP50 on validation. See `budgets`
    as_stock: dict  # its batch and kind of optimiser


RACES = {
    "yolov8-n": Race("stock_ultralytics", "Ultralytics YOLOv8n", 800, AUGMENTED | {"batch": 16, "optimizer": "adamw"}),
    "yolox-tiny": Race("stock_mmdet", "MMDetection YOLOX-tiny", 600, AUGMENTED | {"batch": 8, "optimizer": "sgd"}),
}


def study(arena, name, model, recipe, seeds, *options):
    """`shipbench run` as a whole process, into an empty folder. Returns its seconds and the folder."""
    file, folder = arena.work / f"{name}.yaml", OutputFolder(arena.out / "studies" / name)
    file.write_text(json.dumps({"data": arena.data, "seeds": list(range(seeds)), "recipe": recipe, "rows": [model]}))
    shutil.rmtree(folder.root, ignore_errors=True)
    brief = ["--steps", "2", "--validate"] if arena.smoke else []
    command = [sys.executable, "-m", "shipbench", "run", file, "--out", folder.root, *brief, *options]
    with (arena.work / "shipbench.log").open("a") as log:
        began = time.perf_counter()
        subprocess.run(command, stdout=log, stderr=log, check=True)
    return time.perf_counter() - began, folder


def trained(arena, model, whole=False):
    """The record and folder of a run from the race to accuracy, or on the `whole` default schedule. Trained once."""
    name = f"{model}-whole" if whole else model
    folder = OutputFolder(arena.out / "studies" / name)
    if not folder.has_manifest():
        study(arena, name, model, {} if whole else {"images": RACES[model].images}, 1)
    key = folder.manifest().entries[0].key
    return folder.record(key), folder.run(key)


def _stock_result(arena, model):
    """Trained now, or else on the same machine and split by an earlier call, if that is allowed."""
    split, file = arena.split, arena.out / "stock" / f"{model}.json"
    setting = {"machine": arena.machine, "split": split.fingerprint}
    if arena.reuse and file.exists() and (kept := json.loads(file.read_text()))["setting"] == setting:
        return kept | {"reused": True}
    parts = {"val": split.val, "test": split.test}
    paths = [[sample.path for sample in samples] for samples in parts.values()]
    arguments, began = (arena.staged, split.dataset.classes, SIZE, 1 if arena.smoke else EPOCHS), time.perf_counter()
    found = arena.once(RACES[model].module, "train", *arguments, paths)
    result = {"setting": setting, "seconds": time.perf_counter() - began, "reused": False}
    result |= {part: arena.scores(as_detections(boxes), parts[part]) for part, boxes in zip(parts, found, strict=True)}
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(result, indent=1))
    return result


def _scores(folder):
    return (100 * pd.read_csv(folder.root / "results.csv")[["AP", "AP50"]].mean()).to_dict()


def _told(scores):
    return "AP {AP:.1f}, AP50 {AP50:.1f}".format(**scores)


def budgets(arena):
    """The budgets of `RACES`, chosen on validation with no look at test."""
    for model, race in RACES.items():
        marks = _stock_result(arena, model)["val"]
        for images in (600, 800, 1000, 1200, 1600, 2000, 2400, 3200)[: 1 if arena.smoke else None]:
            scores = _scores(study(arena, "budget", model, {"images": images}, 2, "--validate")[1])
            yield Line(f"{race.title}, and {images:,} images of ours, on validation", _told(marks), _told(scores))
            if all(scores[name] >= marks[name] for name in scores):
                break


def accuracy(arena):
    """One stock run stands for each of its seeds."""
    for model, race in RACES.items():
        theirs = _stock_result(arena, model)
        seconds, folder = study(arena, model, model, {"images": race.images}, arena.runs)
        scores, ratio = _scores(folder), arena.runs * theirs["seconds"] / seconds
        lower = [name for name in scores if scores[name] < theirs["test"][name]]
        yield Line(
            f"{arena.runs} seeds to the accuracy of {race.title}, {EPOCHS} epochs",
            f"{arena.runs} x {theirs['seconds']:.0f} s; {_told(theirs['test'])}" + " (earlier call)" * theirs["reused"],
            f"{seconds:.0f} s; {_told(scores)}",
            f"{ratio:.1f}x" + (f", but lower {' and '.join(lower)}" if lower else ""),
            goal(10, ratio, not lower),
        )


def _our_rate(arena, model):
    """The images of all the runs, over the time for which their loops held the cores; on a shared GPU, the process."""
    recipe = RACES[model].as_stock | {"images": 6400 if arena.gpu else 480}
    seconds, folder = study(arena, "throughput", model, recipe, arena.runs)
    records = [folder.record(entry.key) for entry in folder.manifest().entries]
    if all(record.train_seconds for record in records):
        seconds = sum(record.train_seconds * record.hardware.threads for record in records) / arena.cores
    return sum(record.recipe.images for record in records) / seconds


def throughput(arena):
    arguments = "images_a_second", arena.staged, arena.split.dataset.classes, SIZE, 0 if arena.smoke else 15
    for model, race in RACES.items():
        peers = {"in turn on all cores": arena.once(race.module, *arguments)}
        if not arena.gpu:
            with ExitStack() as stack, ThreadPoolExecutor(arena.cores) as pool:
                each = [stack.enter_context(Contender(race.module, arena, threads=1)) for _ in range(arena.cores)]
                peers["one to a core"] = sum(pool.map(lambda peer: peer.call(*arguments), each))
        ours = _our_rate(arena, model)
        targets = (5 if arena.gpu else 3 if "bf16" in arena.machine["precisions"] else 2, None)
        for (placing, theirs), target in zip(peers.items(), targets, strict=False):
            comparison = f"Training images a second in {arena.runs} runs, {race.title} {placing}"
            ratio = ours / theirs
            yield Line(
                comparison, f"{theirs:.1f}", f"{ours:.1f}", f"{ratio:.2f}x", goal(target, ratio) if target else ""
            )


@contextmanager
def busy_processes(count):
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for other in others:
            other.kill()
            other.wait()


def busy(arena):
    """With one process on each core, the study's fair share of the machine falls to cores / (cores + 6)."""
    arguments = arena, "busy", "yolov8-n", {"images": 480}, 2 * arena.cores
    alone = study(*arguments)[0]
    with busy_processes(BUSY_PROCESSES):
        crowded = study(*arguments)[0]
    implied = alone * (arena.cores + BUSY_PROCESSES) / arena.cores
    verdict = "met" if crowded <= 1.3 * implied else "MISSED"
    comparison = f"A study beside {BUSY_PROCESSES} busy processes, against what its share of the cores implies"
    yield Line(
        comparison, f"{implied:.0f} s", f"{crowded:.0f} s", f"{crowded / implied:.2f}x", f"1.3x at most: {verdict}"
    )
