"""AFMSFFNet's entry in the model catalogue. Nothing here imports torch."""

from shipbench.baselines.openmmlab.catalog import YOLOX_TINY
from shipbench.baselines.spec import ModelSpec

MODELS: tuple[ModelSpec, ...] = (
    ModelSpec(
        "afmsffnet",
        "AFMSFFNet",
        "shipbench.proposed.afmsffnet.model:build",
        "our reconstruction, on MMDetection's YOLOX-tiny",
        coco=YOLOX_TINY.coco,
        rates=YOLOX_TINY.rates,
        variant_of=YOLOX_TINY.name,
    ),
)
