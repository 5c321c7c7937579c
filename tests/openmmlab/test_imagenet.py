import pytest
import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn.functional import conv2d
from torchvision.transforms.functional import normalize

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab import custom
from shipbench.baselines.spec import Start, Task
from shipbench.baselines.weights.loading import load_start
from shipbench.studies.catalog import described
from shipbench.studies.row import Row

IMAGES = torch.rand(1, 3, 64, 96, generator=torch.Generator().manual_seed(0))
TIMM_INPUT = normalize(IMAGES, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)


@pytest.fixture(scope="module")
def resnet():
    classifier = timm.create_model("resnet50.a1_in1k", zero_init_last=False).requires_grad_(False)
    classifier(torch.randn(2, 3, 64, 64))  # so that BatchNorm has statistics to carry over
    return classifier.eval()


@pytest.mark.parametrize("name", ["fcos", "detr", "faster-rcnn"])
@torch.no_grad()
def test_a_resnet_row_computes_timms_features(row, resnet, name):
    detector = row(name).eval()
    detector.load_imagenet(resnet.state_dict())
    features = detector.backbone()(detector.normalise(IMAGES))[-1]
    if hasattr(detector.head, "shared_head"):
        features = detector.head.shared_head(features)
    torch.testing.assert_close(features, resnet.forward_features(TIMM_INPUT), rtol=1e-3, atol=1e-3)


@torch.no_grad()
def test_ssd_computes_timms_vgg_features_and_a_thinned_fc6(row):
    with torch.device("meta"):
        vgg = timm.create_model("vgg16.tv_in1k")
    # Filling a weight with one row is far quicker than drawing 130 million numbers.
    state = {
        key: torch.randn(blank.shape[1:]).expand(blank.shape) * 0.02
        for key, blank in vgg.state_dict().items()
        if "features" not in key and blank.dim() > 1
    }
    state = {
        key: state[key] if key in state else torch.randn(blank.shape) * 0.03 for key, blank in vgg.state_dict().items()
    }
    vgg.load_state_dict(state, assign=True)
    detector = row("ssd").eval()
    detector.load_imagenet(state)

    conv4_3, conv7 = detector.backbone()(detector.normalise(IMAGES))
    torch.testing.assert_close(conv4_3, vgg.features[:23](TIMM_INPUT), rtol=1e-3, atol=1e-3)
    pool5 = torch.max_pool2d(vgg.features[:30](TIMM_INPUT), 3, 1, 1)
    fc6, fc7 = vgg.pre_logits.fc1, vgg.pre_logits.fc2
    taps = fc6.weight[0:4096:4][:, :, [0, 3, 6]][:, :, :, [0, 3, 6]]
    conv6 = conv2d(pool5, taps, fc6.bias[0:4096:4], padding=6, dilation=6).relu()
    expected = conv2d(conv6, fc7.weight[0:4096:4, 0:4096:4], fc7.bias[0:4096:4]).relu()
    assert expected.any()
    torch.testing.assert_close(conv7, expected, rtol=1e-3, atol=1e-3)


def test_a_missing_key_is_refused_by_name(row, resnet, tmp_path):
    state = resnet.state_dict()
    del state["layer3.2.bn3.weight"]
    torch.save(state, tmp_path / "resnet.pth")
    with pytest.raises(ModelError, match=r"missing: backbone\.layer3\.2\.bn3\.weight"):
        load_start(row("faster-rcnn"), Start("imagenet", str(tmp_path / "resnet.pth")))


@pytest.mark.parametrize(
    ("config", "ending"),
    [
        ("retinanet_r18_fpn_1x_coco", "timm/resnet18.a1_in1k"),
        ("fcos_r50-caffe_fpn_gn-head_1x_coco", "resnet50_caffe-788b5fa3.pth"),  # timm's keys fit, but not its input
        ("retinanet_x101-32x4d_fpn_1x_coco", "resnext101_32x4d-a5af3160.pth"),
        ("retinanet_swin-t-p4-w7_fpn_1x_coco", "swin_tiny_patch4_window7_224.pth"),
    ],
)
def test_a_config_starts_from_the_backbone_that_it_names(config, ending):
    assert described(Row(name="a", mmdet=config)).imagenet.endswith(ending)


def test_a_backbone_file_of_the_configs_own_is_loaded_as_the_library_does_and_an_added_layer_is_reported(tmp_path):
    (tmp_path / "mine.py").write_text(
        "_base_ = 'mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py'\n"
        "model = dict(backbone=dict(init_cfg=dict(checkpoint='classifier.pth')))"
    )
    plain = custom.build(Task(1), str(tmp_path / "mine.py"), {"model.backbone.channel_attention": False}).backbone()
    torch.save({"state_dict": plain.state_dict(prefix="backbone.")}, tmp_path / "classifier.pth")
    detector = custom.build(Task(1), str(tmp_path / "mine.py"))
    loaded = load_start(detector, Start("imagenet", described(Row(name="a", mmdet=str(tmp_path / "mine.py"))).imagenet))
    assert torch.equal(detector.backbone().stage4[0].conv.weight, plain.stage4[0].conv.weight)
    assert loaded.parameters == sum(weight.numel() for weight in plain.parameters())
    assert [layer.rpartition(".")[2] for layer in loaded.new] == [*["attention"] * 4, "neck", "bbox_head"]
