"""The ship fire paper's rows. Both start from YOLOv4-tiny's COCO checkpoint, as their baseline does."""

from shipbench.baselines.darknet.catalog import YOLOV4_TINY_COCO, YOLOV4_TINY_RATES
from shipbench.baselines.darknet.stock import YOLOV4_ANCHORS
from shipbench.baselines.spec import ModelSpec

MODELS: tuple[ModelSpec, ...] = tuple(
    ModelSpec(
        name=name,
        title=title,
        factory="shipbench.proposed.shipfire.model:build",
        source="shipbench, reconstructed from the paper",
        options={"se": se},
        anchors=9,
        stock_anchors=YOLOV4_ANCHORS,
        coco=YOLOV4_TINY_COCO,
        rates=YOLOV4_TINY_RATES,
        variant_of="yolov4-tiny",
    )
    for name, title, se in [("i-yolov4-tiny", "I-YOLOv4-tiny", False), ("i-yolov4-tiny-se", "I-YOLOv4-tiny + SE", True)]
)
