"""From a decoded image to boxes: one set of weights, in the library's own predictor and in each of our runtimes."""

import os
import shutil
from contextlib import ExitStack
from importlib.util import find_spec
from statistics import median
from unittest.mock import patch

from arena import Contender, Line, as_detections, goal
from training_parts import RACES, busy_processes, trained

import shipbench
from shipbench.analysis.speeds import ratio, why_not_side_by_side
from shipbench.records.folder import OutputFolder
from shipbench.records.schema import WEIGHTS

# A model -> its peer's name, its default score floor and NMS overlap, and the goal.
PEERS = {
    "yolov8-n": ("Ultralytics `predict`, YOLOv8n", 0.25, 0.7, 2),
    "yolox-tiny": ("MMDetection `inference_detector`, YOLOX-tiny", 0.01, 0.65, 2.5),
}
AP_FLOOR = 0.001
AP_TOLERANCE = 0.3
TURNS = 5
TIMED_IMAGES = 20


def _race(arena, contenders, floor):
    """Each contender's median milliseconds, from turns in rotation, and its AP."""
    test = arena.split.test
    paths = [sample.path for sample in test]
    timed = paths[:: max(1, len(paths) // TIMED_IMAGES)][:TIMED_IMAGES]
    found = {name: ask("detect", paths, AP_FLOOR, True) for name, ask in contenders.items()}
    laps = {name: [] for name in contenders}
    for _ in range(1 if arena.smoke else TURNS):
        for name, ask in contenders.items():
            laps[name] += ask("turn", timed, floor)
    return {name: (median(laps[name]), arena.scores(as_detections(found[name]), test)["AP"]) for name in contenders}


def _line(comparison, theirs, ours, target=None):
    times, close = theirs[0] / ours[0], abs(theirs[1] - ours[1]) <= AP_TOLERANCE
    figures = (f"{milliseconds:.2f} ms; AP {ap:.1f}" for milliseconds, ap in (theirs, ours))
    return Line(comparison, *figures, f"{times:.2f}x", goal(target, times, close) if target else "")


def twins(arena):
    """Two rows with one network, timed again and again beside a busy process. No pass may tell them apart."""
    rows = [{"name": name, "model": "yolov8-n", "recipe": {"lr": lr}} for name, lr in (("a", 1e-3), ("b", 2e-3))]
    root, trials = arena.out / "studies" / "twins", 1 if arena.smoke else 10
    for threads in dict.fromkeys((1, arena.cores)):
        ratios = []
        with patch.dict(os.environ, OMP_NUM_THREADS=str(threads)), busy_processes(1):
            for _ in range(trials):
                shutil.rmtree(root / "timings", ignore_errors=True)
                shipbench.run({"data": arena.data, "rows": rows}, steps=2, validate=True, out=root, quiet=True)
                folder = OutputFolder(root)
                timings = [folder.timing(entry.key) for entry in folder.manifest().entries]
                ratios += [] if why_not_side_by_side(timings) else [ratio(*timings)]
        apart = sum(not one.low <= 1 <= one.high for one in ratios)
        found = f"{apart} told apart, {len(ratios) - apart} tied, {trials - len(ratios)} not ranked"
        yield Line(
            f"Equal networks beside a busy process, threads: {threads}", "", found, "", "MISSED" if apart else "met"
        )


def inference(arena):
    precision, size = arena.machine["precisions"][0], arena.size
    # Under --avx2, ONNX Runtime would still use AVX-512, and Ultralytics' OpenVINO export would choose bf16 and fail.
    others = () if arena.gpu or "ONEDNN_MAX_CPU_ISA" in os.environ else ("openvino", "onnxruntime")
    runtimes = ["pytorch", *filter(find_spec, others)]
    for model, (title, floor, nms_iou, target) in PEERS.items():
        (record, path), module = trained(arena, model), RACES[model].module
        exports = module == "stock_ultralytics" and "openvino" in runtimes
        with ExitStack() as stack:
            contenders = {}
            for runtime in ["pytorch", *["openvino"] * exports]:
                peer = stack.enter_context(Contender(module, arena))
                contenders["stock", runtime] = peer.hold("load", path / WEIGHTS, record.model.classes, size, runtime)
            ours = stack.enter_context(Contender("ours", arena))
            for runtime in runtimes:
                contenders[runtime] = ours.hold("Ours", record.model, path / WEIGHTS, size, nms_iou, runtime, precision)
            figures = _race(arena, contenders, floor)
            flops, peak = ours.call("flops_an_image", record.model, size), ours.call("peak_flops", precision)
        for runtime in runtimes:
            comparison, wanted = f"Image to boxes, {title}, {size} px; ours in {runtime}", 3 if arena.gpu else target
            yield _line(comparison, figures["stock", "pytorch"], figures[runtime], wanted * (runtime == "pytorch"))
        if exports:
            comparison = f"Image to boxes, Ultralytics' own OpenVINO export, {size} px; ours in openvino"
            yield _line(comparison, figures["stock", "openvino"], figures["openvino"])
        if not arena.gpu:
            shares = (f"{1000 * flops / figures[side][0] / peak:.0%}" for side in (("stock", "pytorch"), "pytorch"))
            yield Line(f"Share of the matrix-multiply peak of {peak / 1e9:.0f} GFLOP/s, {title}", *shares)
