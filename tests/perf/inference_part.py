"""From a decoded image to boxes: one set of weights, in the library's own predictor and in each of our runtimes."""

from contextlib import ExitStack
from importlib.util import find_spec
from statistics import median

from arena import Contender, Line, as_detections, goal
from training_parts import our_runs

from shipbench.records.schema import WEIGHTS

# A row of the study -> the peer, its name, its default score floor and NMS overlap, and the goal.
PEERS = {
    "ultralytics-15": ("stock_ultralytics", "Ultralytics `predict`, YOLOv8n", 0.25, 0.7, 2),
    "mmdet-15": ("stock_mmdet", "MMDetection `inference_detector`, YOLOX-tiny", 0.01, 0.65, 3),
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
    ratio, close = theirs[0] / ours[0], abs(theirs[1] - ours[1]) <= AP_TOLERANCE
    figures = (f"{milliseconds:.2f} ms; AP {ap:.1f}" for milliseconds, ap in (theirs, ours))
    return Line(comparison, *figures, f"{ratio:.2f}x", goal(target, ratio, close) if target else "")


def inference(arena):
    precisions, size = arena.machine["precisions"], arena.size
    modes = [(runtime, precision) for runtime in ("pytorch", "openvino") for precision in precisions]
    modes = [mode for mode in [*modes, ("onnxruntime", "fp32")] if mode[0] == "pytorch" or find_spec(mode[0])]
    for row, (record, path) in our_runs(arena, precisions[0], PEERS).items():
        module, title, floor, nms_iou, target = PEERS[row]
        exports = module == "stock_ultralytics" and find_spec("openvino") is not None
        with ExitStack() as stack:
            contenders = {}
            for runtime in ["pytorch", *["openvino"] * exports]:
                peer = stack.enter_context(Contender(module, arena))
                contenders[runtime] = peer.hold("load", path / WEIGHTS, record.model.classes, size, runtime)
            ours = stack.enter_context(Contender("ours", arena))
            for mode in modes:
                contenders[mode] = ours.hold("Ours", record.model, path / WEIGHTS, size, nms_iou, *mode)
            figures = _race(arena, contenders, floor)
        for mode in modes:
            comparison = f"Image to boxes, {title}, {size} px; ours in {' '.join(mode)}"
            yield _line(comparison, figures["pytorch"], figures[mode], target if mode[1] == "bf16" else None)
        for runtime in ("pytorch", "openvino") if exports else ():
            comparison = (
                f"Image to boxes, Ultralytics' own OpenVINO export, {size} px; ours in {runtime} {precisions[0]}"
            )
            yield _line(comparison, figures["openvino"], figures[runtime, precisions[0]])
