"""The models that MMDetection and MMYOLO supply. Nothing here imports torch."""

from shipbench.baselines.spec import ModelSpec

_HERE = "shipbench.baselines.openmmlab"
_MMDET = "https://download.openmmlab.com/mmdetection"

YOLOX_TINY = ModelSpec(
    "yolox-tiny",
    "YOLOX-tiny",
    f"{_HERE}.yolox:tiny",
    "MMDetection",
    coco=f"{_MMDET}/v2.0/yolox/yolox_tiny_8x8_300e_coco/yolox_tiny_8x8_300e_coco_20211124_171234-b4047906.pth",
)

MODELS: tuple[ModelSpec, ...] = (
    YOLOX_TINY,
    ModelSpec(
        "yolox-x",
        "YOLOX-x",
        f"{_HERE}.yolox:extra_large",
        "MMDetection",
        coco=f"{_MMDET}/v2.0/yolox/yolox_x_8x8_300e_coco/yolox_x_8x8_300e_coco_20211126_140254-1ef88d67.pth",
    ),
)
