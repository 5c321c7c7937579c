"""The Darknet rows."""

from shipbench.baselines.darknet.stock import TINY_ANCHORS, YOLOV4_ANCHORS
from shipbench.baselines.spec import ModelSpec, Rates

YOLOV4_TINY_RATES = Rates("sgd", 0.00261, 64, 5e-4)
_RELEASES = "https://github.com/AlexeyAB/darknet/releases/download"
YOLOV4_TINY_COCO = (
    f"{_RELEASES}/darknet_yolo_v4_pre/yolov4-tiny.weights"
    "#sha256=cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87"
)

MODELS: tuple[ModelSpec, ...] = (
    ModelSpec(
        name="yolov3-tiny",
        title="YOLOv3-tiny",
        factory="shipbench.baselines.darknet.yolov3_tiny:build",
        source="shipbench, after Darknet's cfg",
        anchors=6,
        stock_anchors=TINY_ANCHORS,
        coco="https://pjreddie.com/media/files/yolov3-tiny.weights"
        "#sha256=dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
        rates=Rates("sgd", 0.001, 64, 5e-4),
    ),
    ModelSpec(
        name="yolov4",
        title="YOLOv4",
        factory="shipbench.baselines.darknet.yolov4:build",
        source="shipbench, after Darknet's cfg",
        anchors=9,
        stock_anchors=YOLOV4_ANCHORS,
        coco=f"{_RELEASES}/darknet_yolo_v3_optimal/yolov4.weights"
        "#sha256=e8a4f6c62188738d86dc6898d82724ec0964d0eb9d2ae0f0a9d53d65d108d562",
        rates=Rates("sgd", 0.0013, 64, 5e-4, momentum=0.949),
    ),
    ModelSpec(
        name="yolov4-tiny",
        title="YOLOv4-tiny",
        factory="shipbench.baselines.darknet.yolov4_tiny:build",
        source="shipbench, after Darknet's cfg",
        anchors=6,
        stock_anchors=TINY_ANCHORS,
        coco=YOLOV4_TINY_COCO,
        rates=YOLOV4_TINY_RATES,
    ),
)
