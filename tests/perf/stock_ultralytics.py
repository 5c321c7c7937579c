"""YOLOv8n through Ultralytics' own trainer and `predict`, with its defaults, all the cores and no network."""

import os
import sys
from pathlib import Path

CONFIG = Path("ultralytics-config").resolve()
CONFIG.mkdir(exist_ok=True)
os.environ.pop("ULTRALYTICS_API_KEY", None)
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(CONFIG))
sys.modules["openvino_telemetry"] = None

import matplotlib  # noqa: E402
from clocks import Rate, Timed  # noqa: E402
from safetensors.torch import load_file  # noqa: E402
from ultralytics import YOLO, settings  # noqa: E402
from ultralytics.nn.tasks import DetectionModel  # noqa: E402
from ultralytics.utils import DEFAULT_CFG_DICT, USER_CONFIG_DIR, torch_utils  # noqa: E402

torch_utils.NUM_THREADS = int(os.environ["OMP_NUM_THREADS"])  # it would leave a core idle
settings.update({name: False for name, value in settings.items() if value is True})  # analytics and loggers
for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # or the trainer fetches one, even offline
    (USER_CONFIG_DIR / font).write_bytes(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf").read_bytes())


def _train(model, staged, size, **changes):
    places = {"data": staged / "data.yaml", "project": Path("ultralytics-runs").resolve(), "exist_ok": True}
    model.train(**places, imgsz=size, pretrained=False, plots=False, **changes)


def train(staged, classes, size, epochs, parts):
    """Its best checkpoint's boxes on each list of images."""
    model = YOLO("yolov8n.yaml")
    _train(model, staged, size, epochs=epochs, name=f"epochs-{epochs}")
    trained = Stock(YOLO(model.trainer.best), size)
    return [trained.detect(paths, 0.001) for paths in parts]


def images_a_second(staged, classes, size, seconds):
    model = YOLO("yolov8n.yaml")
    with Rate(seconds) as rate:

        def count(trainer):  # an epoch's last batch is a short one
            rate.step(len(trainer.train_loader.dataset) / len(trainer.train_loader))

        model.add_callback("on_train_batch_end", count)
        _train(model, staged, size, val=False, save=False, name=f"throughput-{os.getpid()}")
    return rate.value


class Stock(Timed):
    def __init__(self, model, size):
        self.model, self.size = model, size

    def predict(self, image, floor):
        return self.model.predict(image, imgsz=self.size, conf=floor, verbose=False)

    def rows(self, results):
        return results[0].boxes.data.cpu().numpy()


def load(weights, classes, size, runtime):
    """A shipbench run's weights in the library's own model, or in its own OpenVINO export of that."""
    model = YOLO("yolov8n.yaml")
    model.model = DetectionModel("yolov8n.yaml", nc=len(classes), verbose=False)
    model.model.load_state_dict(load_file(weights))
    model.model.args = DEFAULT_CFG_DICT | {"imgsz": size, "task": "detect"}
    model.model.task, model.model.pt_path = "detect", "trained.pt"
    if runtime == "openvino":
        model = YOLO(model.export(format="openvino", imgsz=size, device="cpu"), task="detect")
    return Stock(model, size)
