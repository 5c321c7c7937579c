"""A program: an export's boxes, as its own library gives them in a process where shipbench cannot be imported.

    python -m shipbench.exports.stock FORMAT EXPORT IMAGES.npz BOXES.npz

Each image gets rows of left, top, right, bottom, score and label. The two libraries give all their candidates, with no
floor and no NMS, since theirs differ from ours in what they do with ties and with a box of several classes.
"""

import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

Model = Callable[[np.ndarray], Any]
ALL = 10**6


def ultralytics(path: str) -> Model:
    model = importlib.import_module("ultralytics").YOLO(path, task="detect")
    settings = {"conf": 0.0, "iou": 1.0, "max_det": ALL, "device": "cpu", "verbose": False}
    settings |= {"nms": False} if getattr(model.model, "end2end", False) else {}
    return lambda image: model.predict(image[..., ::-1], imgsz=image.shape[:2], **settings)[0].boxes.data


def mmdet(folder: str) -> Model:
    apis = importlib.import_module("mmdet.apis")
    model = apis.init_detector(f"{folder}/config.py", f"{folder}/checkpoint.pth", device="cpu")
    settings = (getattr(model, "roi_head", None) or model.bbox_head).test_cfg
    if "nms" in settings:
        settings.update(score_thr=0, conf_thr=0, max_per_img=ALL, nms={"type": "nms", "iou_threshold": 1.0})

    def predict(image: np.ndarray) -> Any:
        found = apis.inference_detector(model, image[..., ::-1].copy()).pred_instances
        return np.column_stack([found.bboxes.numpy(), found.scores.numpy(), found.labels.numpy()])

    return predict


def onnx(path: str) -> Model:
    session = importlib.import_module("onnxruntime").InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda image: np.column_stack(session.run(None, {"image": image}))


def main(kind: str, export: str, images: str, boxes: str) -> None:
    # These keep the libraries off the network, and give mmcv-lite the ops that it lacks.
    if kind == "onnx":
        importlib.import_module("shipbench.inference.runtimes.onnx").OnnxRuntime("fp32")
    else:
        importlib.import_module(f"shipbench.baselines.{'openmmlab' if kind == 'mmdet' else kind}.workarounds")
    sys.modules.update(dict.fromkeys([name for name in sys.modules if name.partition(".")[0] == "shipbench"]))  # type: ignore[arg-type]
    model = {"ultralytics": ultralytics, "mmdet": mmdet, "onnx": onnx}[kind](export)
    np.savez(boxes, *(np.asarray(model(image)) for image in np.load(images).values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
