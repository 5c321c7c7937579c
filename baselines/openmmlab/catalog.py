"""The models that MMDetection and MMYOLO supply. Nothing here imports torch."""

from shipbench.baselines.spec import ModelSpec, Rates

_HERE = "shipbench.baselines.openmmlab"
_MMDET = "https://download.openmmlab.com/mmdetection"
_MMYOLO = "https://download.openmmlab.com/mmyolo/v0"
_RESNET_50 = "timm/resnet50.a1_in1k"
_YOLOV3_ANCHORS = ((10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326))
_YOLOV5_RATES = Rates("sgd", 0.01, 64, 5e-4, momentum=0.937).of_summed_loss(64)
_RESNET_RATES = Rates("sgd", 0.01, 16, 1e-4)
_RCNN_RATES = Rates("sgd", 0.02, 16, 1e-4)

YOLOX_TINY = ModelSpec(
    "yolox-tiny",
    "YOLOX-tiny",
    f"{_HERE}.yolox:tiny",
    "MMDetection",
    coco=f"{_MMDET}/v2.0/yolox/yolox_tiny_8x8_300e_coco/yolox_tiny_8x8_300e_coco_20211124_171234-b4047906.pth",
    rates=Rates("sgd", 0.01, 64, 5e-4),
)

# The publisher's SSD, FCOS and Faster R-CNN have caffe-style backbones or input, its CenterNet a ResNet, and its
# YOLOv5-x a later backbone. None of those checkpoints fits the row, so none is listed.
MODELS: tuple[ModelSpec, ...] = (
    YOLOX_TINY,
    ModelSpec(
        "yolox-x",
        "YOLOX-x",
        f"{_HERE}.yolox:extra_large",
        "MMDetection",
        coco=f"{_MMDET}/v2.0/yolox/yolox_x_8x8_300e_coco/yolox_x_8x8_300e_coco_20211126_140254-1ef88d67.pth",
        rates=YOLOX_TINY.rates,
    ),
    ModelSpec(
        "yolov3",
        "YOLOv3",
        f"{_HERE}.yolov3:build",
        "MMDetection",
        anchors=9,
        stock_anchors=_YOLOV3_ANCHORS,
        coco=f"{_MMDET}/v2.0/yolo/yolov3_d53_mstrain-608_273e_coco/"
        "yolov3_d53_mstrain-608_273e_coco_20210518_115020-a2c3acb8.pth",
        rates=Rates("sgd", 0.001, 64, 5e-4, clip=35).of_summed_loss(8),
    ),
    ModelSpec(
        "yolov5-x",
        "YOLOv5-x",
        f"{_HERE}.yolov5:extra_large",
        "MMYOLO, on MMDetection's CSPDarknet",
        anchors=9,
        stock_anchors=_YOLOV3_ANCHORS,
        rates=_YOLOV5_RATES,
    ),
    ModelSpec(
        "yolov6-n",
        "YOLOv6-n",
        f"{_HERE}.yolov6:nano",
        "MMYOLO",
        coco=f"{_MMYOLO}/yolov6/yolov6_n_syncbn_fast_8xb32-400e_coco/"
        "yolov6_n_syncbn_fast_8xb32-400e_coco_20221030_202726-d99b2e82.pth",
        rates=Rates("sgd", 0.01, 64, 5e-4, momentum=0.937).of_summed_loss(2),
    ),
    ModelSpec(
        "yolov7-tiny",
        "YOLOv7-tiny",
        f"{_HERE}.yolov7:tiny",
        "MMYOLO",
        anchors=9,
        stock_anchors=((12, 16), (19, 36), (40, 28), (36, 75), (76, 55), (72, 146), (142, 110), (192, 243), (459, 401)),
        coco=f"{_MMYOLO}/yolov7/yolov7_tiny_syncbn_fast_8x16b-300e_coco/"
        "yolov7_tiny_syncbn_fast_8x16b-300e_coco_20221126_102719-0ee5bbdf.pth",
        rates=_YOLOV5_RATES,
    ),
    ModelSpec(
        "ssd",
        "SSD",
        f"{_HERE}.ssd:build",
        "MMDetection, VGG-16",
        anchors=10,
        imagenet="timm/vgg16.tv_in1k",
        kind="classic",
        rates=Rates("sgd", 0.002, 64, 5e-4),
    ),
    ModelSpec(
        "fcos",
        "FCOS",
        f"{_HERE}.fcos:build",
        "MMDetection, ResNet-50",
        imagenet=_RESNET_50,
        kind="classic",
        rates=Rates("sgd", 0.01, 16, 1e-4, clip=35),
    ),
    ModelSpec(
        "centernet",
        "CenterNet",
        f"{_HERE}.centernet:build",
        "MMDetection, Hourglass-104",
        kind="classic",
        rates=Rates("sgd", 0.02, 128, 1e-4, clip=35),
    ),
    ModelSpec(
        "faster-rcnn",
        "Faster R-CNN",
        f"{_HERE}.faster_rcnn:build",
        "MMDetection, ResNet-50 C4",
        anchors=9,
        imagenet=_RESNET_50,
        kind="classic",
        rates=_RCNN_RATES,
    ),
    ModelSpec(
        "faster-rcnn-fpn",
        "Faster R-CNN + FPN",
        f"{_HERE}.faster_rcnn:fpn",
        "MMDetection, ResNet-50",
        anchors=9,
        imagenet=_RESNET_50,
        coco=f"{_MMDET}/v2.0/faster_rcnn/faster_rcnn_r50_fpn_1x_coco/faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth",
        kind="classic",
        rates=_RCNN_RATES,
    ),
    ModelSpec(
        "retinanet",
        "RetinaNet",
        f"{_HERE}.retinanet:build",
        "MMDetection, ResNet-50",
        anchors=9,
        imagenet=_RESNET_50,
        coco=f"{_MMDET}/v2.0/retinanet/retinanet_r50_fpn_1x_coco/retinanet_r50_fpn_1x_coco_20200130-c2398f9e.pth",
        kind="classic",
        rates=_RESNET_RATES,
    ),
    ModelSpec(
        "rtmdet-tiny",
        "RTMDet-tiny",
        f"{_HERE}.rtmdet:tiny",
        "MMDetection",
        coco=f"{_MMDET}/v3.0/rtmdet/rtmdet_tiny_8xb32-300e_coco/"
        "rtmdet_tiny_8xb32-300e_coco_20220902_112414-78e30dcc.pth",
        rates=Rates("adamw", 0.004, 256, 0.05),
    ),
    ModelSpec(
        "detr",
        "DETR",
        f"{_HERE}.detr:build",
        "MMDetection, ResNet-50",
        imagenet=_RESNET_50,
        coco=f"{_MMDET}/v3.0/detr/detr_r50_8xb2-150e_coco/detr_r50_8xb2-150e_coco_20221023_153551-436d03e8.pth",
        kind="transformer",
        whole_images=True,
        rates=Rates("adamw", 1e-4, 16, 1e-4, clip=0.1, backbone_lr=0.1),
    ),
)
