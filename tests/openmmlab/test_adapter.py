from dataclasses import replace

import pytest
import torch
from torch import nn
from torchvision.ops import box_iou

from shipbench.baselines.detector import Batch, Limits
from shipbench.baselines.openmmlab import custom
from shipbench.baselines.openmmlab.configs import find_config
from shipbench.baselines.spec import Task

SMALL_TWO_STAGE = {
    "model.backbone.depth": 18,
    "model.neck.in_channels": [64, 128, 256, 512],
    "model.roi_head.bbox_head.fc_out_channels": 32,
    "model.train_cfg.rcnn.sampler.num": 8,
    "model.test_cfg.rpn.max_per_img": 30,
}
SLOW = pytest.mark.slow  # without bf16 in the CPU, a ResNet-50 in bf16 takes seconds
LIMITS = Limits(score=1e-5, nms_iou=0.5, detections=20)


def librarys_own(config, overrides, weights, pixels, limits):
    """The boxes of `test_step` on a network that the library alone built, from BGR bytes."""
    from mmdet.structures import DetDataSample
    from mmengine import Config, DefaultScope
    from mmengine.registry import MODELS

    settings = Config.fromfile(find_config(config))
    settings.merge_from_dict(overrides)
    testing = settings.model.test_cfg.get("rcnn", settings.model.test_cfg)
    if "nms" in testing:
        testing.update(score_thr=limits.score, nms={"type": "nms", "iou_threshold": limits.nms_iou}, nms_pre=10**6)
    with DefaultScope.overwrite_default_scope(settings.default_scope):
        network = MODELS.build(settings.model).eval()
    network.load_state_dict(weights)
    shape = tuple(pixels.shape[1:])
    sample = DetDataSample(metainfo={"img_shape": shape, "ori_shape": shape, "scale_factor": (1, 1)})
    with torch.no_grad():
        (result,) = network.test_step({"inputs": [pixels.flip(0)], "data_samples": [sample]})
    return result.pred_instances[: limits.detections]


@pytest.mark.parametrize(
    ("name", "config", "overrides", "limits"),
    [
        ("yolox-tiny", "yolox_tiny_8xb8-300e_coco", {}, LIMITS),
        ("yolov6-n", "yolov6_n_syncbn_fast_8xb32-400e_coco", {}, LIMITS),
        ("yolov7-tiny", "yolov7_tiny_syncbn_fast_8x16b-300e_coco", {}, replace(LIMITS, score=1e-4)),
        ("detr", "detr_r50_8xb2-150e_coco", {}, replace(LIMITS, nms_iou=1.0)),  # the library gives it no NMS
        (None, "faster-rcnn_r50_fpn_1x_coco", SMALL_TWO_STAGE, LIMITS),
    ],
)
def test_the_adapter_gives_the_librarys_own_boxes_before_and_after_fusing(row, lively, name, config, overrides, limits):
    detector = row(name, classes=80) if name else custom.build(Task(80), config, overrides)
    pixels = torch.randint(256, (3, 96, 160), dtype=torch.uint8) // torch.tensor([1, 2, 4]).byte().view(3, 1, 1)
    images = pixels[None] / 255
    lively(detector, images)
    expected = librarys_own(config, overrides, detector.network.state_dict(), pixels, limits)
    assert len(expected) == limits.detections

    for _ in range(2):
        (found,) = detector.predict(images, limits)
        torch.testing.assert_close(found.scores, expected.scores, rtol=1e-3, atol=0)
        # Boxes whose scores agree to rounding may swap places.
        apart = (found.boxes[:, None] - expected.bboxes).abs().amax(dim=2) + (found.labels[:, None] != expected.labels)
        assert apart.amin(dim=1).max() < 0.05
        assert apart.amin(dim=0).max() < 0.05
        detector.fuse()
    assert not any(isinstance(module, nn.BatchNorm2d) for module in detector.modules())


@pytest.mark.parametrize(
    "name", ["yolox-tiny", "yolov7-tiny", *(pytest.param(name, marks=SLOW) for name in ("fcos", "detr"))]
)
def test_limits_hold_with_reduced_weights_and_boxes_stay_fp32(row, lively, name):
    images = torch.rand(1, 3, 96, 128)
    detector = lively(row(name, classes=2), images)
    detector.fuse()
    detector.reduced = torch.bfloat16
    for module in detector.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.to(torch.bfloat16)

    (every,) = detector.predict(images, Limits(score=0, nms_iou=1.0, detections=60))
    assert len(every.scores) == 60
    assert every.scores.tolist() == sorted(every.scores.tolist(), reverse=True)
    assert (every.boxes.dtype, every.scores.dtype, every.labels.dtype) == (torch.float32, torch.float32, torch.int64)
    assert not torch.equal(every.boxes, every.boxes.bfloat16().float())

    floor = every.scores[30].item() * 1.00001
    (strong,) = detector.predict(images, Limits(score=floor, nms_iou=1.0))
    assert torch.equal(strong.scores, every.scores[every.scores > floor])

    (apart,) = detector.predict(images, Limits(score=0, nms_iou=0.0, detections=60))
    overlaps = box_iou(apart.boxes, apart.boxes).nan_to_num().triu(1)
    assert overlaps[apart.labels[:, None] == apart.labels].max() == 0
    assert detector.predict(images, Limits(score=1.0))[0].boxes.shape == (0, 4)


@pytest.mark.parametrize("name", ["yolox-tiny", "yolov3", "yolov6-n", "yolov7-tiny"])
def test_the_loss_does_not_grow_with_the_batch(row, batch, name):
    detector, once = row(name, classes=3), batch([2, 0])
    twice = Batch(once.images.repeat(2, 1, 1, 1), once.boxes * 2, once.labels * 2)
    with torch.no_grad():
        torch.testing.assert_close(detector.loss(twice), detector.loss(once), rtol=1e-2, atol=0)


def test_yolov6_changes_assigner_after_one_percent_of_its_schedule(row, batch):
    detector, used = row("yolov6-n", classes=3).to(memory_format=torch.channels_last), []
    for assigner in (detector.head.initial_assigner, detector.head.assigner):
        assigner.register_forward_hook(lambda module, *_: used.append(type(module).__name__))
    for progress in (0.009, 0.011):
        sum(detector.loss(batch([1, 1], size=128, progress=progress)).values()).backward()  # once corrupted the heap
    assert used == ["BatchATSSAssigner", "BatchTaskAlignedAssigner"]


def test_ssd_places_its_anchors_on_its_maps_at_any_input_size(row):
    network = row("ssd", device="meta").network.to("meta")
    maps = network.extract_feat(torch.empty(1, 3, 256, 512, device="meta"))
    assert [(512 / level.shape[3], 256 / level.shape[2]) for level in maps] == network.bbox_head.prior_generator.strides
