"""The comparisons of training: time to the stock trainers' accuracy, images a second, and the share of the peak."""

import json
from pathlib import Path

import yaml
from arena import SIZE, Contender, Line, as_detections, goal

import shipbench
from shipbench.datasets.predictions import read_predictions
from shipbench.records.folder import OutputFolder
from shipbench.records.schema import PREDICTIONS

STUDY = Path(__file__).with_name("sooner.yaml")
# A row of the study -> the stock trainer that it races.
RACES = {
    "ultralytics-15": ("stock_ultralytics", 15, "Ultralytics YOLOv8n, 15 epochs"),
    "ultralytics-40": ("stock_ultralytics", 40, "Ultralytics YOLOv8n, 40 epochs"),
    "mmdet-15": ("stock_mmdet", 15, "MMDetection YOLOX-tiny, 15 epochs"),
}
# Whole images with Mosaic, scaling, colour jitter and mirroring, in each stock trainer's batch and kind of optimiser.
AUGMENTED = {"size": SIZE, "crop": None, "on_object": 0, "mosaic": 1, "scale_jitter": 1.5, "gain_jitter": 0.4}
AUGMENTED |= {"tile": None}
AS_STOCK = {
    "yolov8-n": ("stock_ultralytics", "Ultralytics YOLOv8n", AUGMENTED | {"batch": 16, "optimizer": "adamw"}),
    "yolox-tiny": ("stock_mmdet", "MMDetection YOLOX-tiny", AUGMENTED | {"batch": 8, "optimizer": "sgd"}),
}


def our_runs(arena, precision, rows):
    """Each row's record and folder. `shipbench.run` trains those that are not there yet."""
    study = yaml.safe_load(STUDY.read_text())
    for row in study["rows"]:
        row["recipe"] = row.get("recipe", {}) | {"precision": precision}
    file = arena.work / f"sooner-{precision}.yaml"
    file.write_text(yaml.safe_dump(study))
    folder = OutputFolder(arena.out / f"sooner-{precision}")
    brief = {"steps": 2, "validate": True} if arena.smoke else {}
    outcome = shipbench.run(
        file, data=arena.data, models=list(rows), seeds=[0], out=folder.root, device="cpu", quiet=True, **brief
    )
    if outcome.failed:
        raise SystemExit("\n".join(f"{entry.row}: {entry.reason}" for entry in outcome.failed))
    return {entry.row: (folder.record(entry.key), folder.run(entry.key)) for entry in folder.manifest().entries}


def _stock_result(arena, row):
    """Trained now, or else on the same machine and split by an earlier call, if that is allowed."""
    module, epochs, _ = RACES[row]
    split, file = arena.split, arena.out / "stock" / f"{row}.json"
    setting = {"machine": arena.machine, "split": split.fingerprint}
    if arena.reuse and file.exists() and (kept := json.loads(file.read_text()))["setting"] == setting:
        return kept | {"reused": True}
    parts = {"val": split.val, "test": split.test}
    paths = [[sample.path for sample in samples] for samples in parts.values()]
    epochs = 1 if arena.smoke else epochs
    seconds, found = arena.once(module, "train", arena.staged, split.dataset.classes, SIZE, epochs, paths)
    scores = {part: arena.scores(as_detections(boxes), parts[part]) for part, boxes in zip(parts, found, strict=True)}
    result = {"setting": setting, "seconds": seconds, **scores, "reused": False}
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(result, indent=1))
    return result


def _told(seconds, scores):
    figures = (f"{name} {value:.1f}" for name, value in scores.items() if value is not None)
    return f"{seconds:.1f} s; {', '.join(figures)}"


def stock(arena):
    """The stock trainers alone, on validation: the marks to tune a recipe against, with no look at test."""
    for row, (_, _, title) in RACES.items():
        theirs = _stock_result(arena, row)
        yield Line(f"{title}, on validation", _told(theirs["seconds"], theirs["val"]), "")


def accuracy(arena):
    split, dataset = arena.split, arena.split.dataset
    peers = {row: _stock_result(arena, row) for row in RACES}
    for precision in arena.machine["precisions"]:
        for row, (record, path) in our_runs(arena, precision, RACES).items():
            theirs = peers[row]
            detections = read_predictions(path / PREDICTIONS, split.test, dataset.classes, ignore=dataset.samples)
            scores = arena.scores(detections, split.test)
            lower = [name for name, mark in theirs["test"].items() if mark is not None and scores[name] < mark]
            ratio = theirs["seconds"] / record.train_seconds
            yield Line(
                f"Time to the accuracy of {RACES[row][2]}; ours in {precision}",
                _told(theirs["seconds"], theirs["test"]) + " (from an earlier call)" * theirs["reused"],
                _told(record.train_seconds, scores),
                f"{ratio:.1f}x" + (f", but lower {', '.join(lower)}" if lower else ""),
                goal(5, ratio, not lower) if precision == "bf16" else "",
            )


def throughput(arena):
    classes, seconds = arena.split.dataset.classes, 0 if arena.smoke else 20
    for model, (module, title, changes) in AS_STOCK.items():
        theirs = arena.once(module, "images_a_second", arena.staged, classes, SIZE, seconds)
        for precision in arena.machine["precisions"]:
            recipe = changes | {"precision": precision}
            ours = arena.once("ours", "images_a_second", model, arena.split.train, classes, recipe, seconds)
            yield Line(
                f"Training images a second, {title}, {SIZE} px, batch {changes['batch']}, Mosaic; ours in {precision}",
                f"{theirs:.1f}",
                f"{ours:.1f}",
                f"{ours / theirs:.2f}x",
                goal(2, ours / theirs) if precision == "bf16" else "",
            )


def peak(arena):
    samples, classes = arena.split.train, arena.split.dataset.classes
    with Contender("ours", arena) as ours:
        peaks = {precision: ours.call("peak_flops", precision) for precision in arena.machine["precisions"]}
        for model, (_, _, changes) in AS_STOCK.items():
            flops = ours.call("flops_an_image", model, samples, classes, changes)
            for precision, most in peaks.items():
                recipe, seconds = changes | {"precision": precision}, 0 if arena.smoke else 4
                done = flops * ours.call("images_a_second", model, samples, classes, recipe, seconds)
                comparison = f"GFLOP/s: the matrix-multiply peak, and a whole {model} training step, in {precision}"
                yield Line(comparison, f"{most / 1e9:.0f}", f"{done / 1e9:.0f}", f"{done / most:.0%}")
