import pytest
import torch

from shipbench.baselines.detector import Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab import custom
from shipbench.baselines.openmmlab.configs import find_config, read_config
from shipbench.baselines.openmmlab.networks import build_network
from shipbench.baselines.spec import Start, Task
from shipbench.baselines.weights.loading import load_start
from shipbench.studies.catalog import CATALOG, described
from shipbench.studies.row import Row

RESNET_18 = {"model.backbone.depth": 18, "model.neck.in_channels": [64, 128, 256, 512]}
SMALL_CASCADE = RESNET_18 | {
    "model.test_cfg.rpn.max_per_img": 8,
    **{f"model.train_cfg.rcnn.{stage}.sampler.num": 8 for stage in range(3)},
    **{f"model.roi_head.bbox_head.{stage}.fc_out_channels": 16 for stage in range(3)},
}
SMALL_DETR = {"model.encoder.num_layers": 1, "model.decoder.num_layers": 1}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return str(folder / next(iter(files)))


@pytest.mark.parametrize(
    ("config", "overrides", "class_layers"),
    [
        ("retinanet_r18_fpn_1x_coco", None, {"bbox_head.retina_cls"}),
        ("cascade-rcnn_r50_fpn_1x_coco.py", SMALL_CASCADE, {f"roi_head.bbox_head.{i}.fc_cls" for i in range(3)}),
        ("mmdet::detr/detr_r18_8xb2-500e_coco.py", SMALL_DETR, {"bbox_head.fc_cls"}),
        ("yolox_nano_fast_8xb8-300e_coco", None, {"bbox_head.head_module.multi_level_conv_cls"}),
    ],
)
def test_a_shipped_config_trains_and_predicts_the_tasks_classes(batch, tmp_path, config, overrides, class_layers):
    detector = custom.build(Task(3), config, overrides).to(memory_format=torch.channels_last)
    torch.save(build_network(read_config(config, overrides or {}), Task(80)).state_dict(), tmp_path / "coco.pth")
    new = load_start(detector, Start("file", str(tmp_path / "coco.pth"))).new
    assert set(new) == class_layers
    detector.reduced = torch.bfloat16
    sum(detector.loss(batch([2, 0], size=64)).values()).backward()
    assert all(weight.grad.isfinite().all() for weight in detector.backbone().parameters())
    (found,) = detector.eval().predict(torch.rand(1, 3, 64, 96), Limits(score=0, detections=10_000))
    assert set() < set(found.labels.tolist()) <= {0, 1, 2}


def test_a_config_of_the_users_own_with_a_shipped_base_and_a_module_beside_it(tmp_path):
    files = {
        "mine.py": "_base_ = ['parts/base.py']\n"
        "custom_imports = dict(imports=['my_loss'])\n"
        "model = dict(bbox_head=dict(loss_bbox=dict(type='MyLoss')))",
        "parts/base.py": "_base_ = 'mmdet::yolox/yolox_nano_8xb8-300e_coco.py'",
        "my_loss.py": "from mmdet.models import IoULoss\nfrom mmdet.registry import MODELS\n"
        "@MODELS.register_module()\nclass MyLoss(IoULoss): pass",
    }
    config = write(tmp_path, files)
    assert type(custom.build(Task(1), config).head.loss_bbox).__name__ == "MyLoss"
    assert described(Row(name="mine", mmdet=config)).coco == CATALOG["yolox-tiny"].coco  # its nearest base's
    overridden = Row(name="mine", mmdet=config, options={"load_from": "parts/base.py"})
    assert described(overridden).coco == str(tmp_path / "parts/base.py")


def test_a_config_in_the_pure_python_style(tmp_path):
    files = {
        "mine.py": "from mmengine.config import read_base\nwith read_base():\n    from .body import *\n"
        "model['bbox_head'].update(stacked_convs=1)",
        "body.py": """
from mmdet.models import YOLOX, YOLOXPAFPN, CSPDarknet, DetDataPreprocessor
from mmdet.models.task_modules import SimOTAAssigner
from my_head import MyHead
model = dict(
    type=YOLOX,
    data_preprocessor=dict(type=DetDataPreprocessor),
    backbone=dict(type=CSPDarknet, deepen_factor=0.1, widen_factor=0.125),
    neck=dict(type=YOLOXPAFPN, in_channels=[32, 64, 128], out_channels=16),
    bbox_head=dict(type=MyHead, num_classes=80, in_channels=16, feat_channels=16),
    train_cfg=dict(assigner=dict(type=SimOTAAssigner)),
    test_cfg=dict(score_thr=0.01, nms=dict(type='soft_nms')))
""",
        "my_head.py": "from mmdet.models import YOLOXHead\nclass MyHead(YOLOXHead): pass",
    }
    config = write(tmp_path, files)
    head = custom.build(Task(2), config).head
    assert (head.num_classes, head.stacked_convs) == (2, 1)
    assert described(Row(name="mine", mmdet=config)).kind == "yolo"


@pytest.mark.parametrize(
    ("config", "overrides", "message"),
    [
        ("tood_r50_fpn_1x_coco", RESNET_18, "compiled op `deform_conv_forward`.*Choose a config without it"),
        ("mask-rcnn_r50_fpn_1x_coco", RESNET_18, "learns masks"),
        ("retinanet_r18_fpn_1x_coco", {"model.neck.type": "FNP"}, "FNP is not in the"),
        ("retinanet_r18_fpn_1x_cocoa", None, "Did you mean retinanet_r18_fpn_1x_coco"),
        ("mmdet::_base_/default_runtime.py", None, "no `model`"),
        ("mmseg::unet/unet.py", None, "Use mmdet:: or mmyolo::"),
    ],
)
def test_a_config_that_cannot_train_is_refused_when_built(config, overrides, message):
    with pytest.raises(ModelError, match=message):
        custom.build(Task(1), config, overrides)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.py": "_base_ = 'gone.py'"}, r"a\.py: its base gone\.py does not exist"),
        ({"a.py": "_base_ = 'b.py'", "b.py": "\nmodel = dict("}, r"a\.py.*SyntaxError.*line 2"),
        ({"a.yaml": "- 1"}, r"a\.yaml does not give a box detector"),
    ],
)
def test_a_broken_config_is_named_before_anything_is_built(tmp_path, files, message):
    with pytest.raises(ModelError, match=message):
        described(Row(name="a", mmdet=write(tmp_path, files)))


def test_a_name_that_both_libraries_ship_is_not_guessed():
    with pytest.raises(ModelError, match="Several configs"):
        find_config("default_runtime")
