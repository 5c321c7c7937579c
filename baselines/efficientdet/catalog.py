"""The EfficientDet row."""

from shipbench.baselines.spec import ModelSpec, Rates

MODELS: tuple[ModelSpec, ...] = (
    ModelSpec(
        name="efficientdet-d0",
        title="EfficientDet-D0",
        factory="shipbench.baselines.efficientdet.adapter:build",
        source="effdet",
        anchors=9,
        imagenet="timm/efficientnet_b0.ra_in1k",
        coco="https://github.com/rwightman/efficientdet-pytorch/releases/download/v0.1/efficientdet_d0-f3276ba8.pth",
        rates=Rates("sgd", 0.16, 128, 4e-5, clip=10),  # its authors'
    ),
)
