import subprocess
import sys
from fnmatch import fnmatchcase

import pytest
import torch
import yaml

from shipbench.baselines.errors import ModelError
from shipbench.baselines.openmmlab.building import stock_detector
from shipbench.baselines.openmmlab.catalog import MODELS
from shipbench.baselines.openmmlab.configs import find_config, read_config
from shipbench.baselines.openmmlab.networks import build_network
from shipbench.baselines.spec import Task
from shipbench.inference.complexity import count_gflops

# Millions of trainable parameters for one class: Table 3 of AFMSFFNet.
PAPER = {
    "yolox-tiny": 5.03,
    "yolox-x": 99.00,
    "yolov3": 61.52,
    "yolov5-x": 87.24,
    "yolov7-tiny": 6.01,
    "ssd": 23.61,
    "fcos": 32.12,
    "centernet": 191.24,
    "faster-rcnn": 28.24,
}


def shapes(network):
    return {key: tensor.shape for key, tensor in network.state_dict().items()}


@pytest.mark.parametrize("name", PAPER)
def test_a_row_has_the_papers_parameters_and_all_of_them_learn(row, name):
    detector = row(name, device="meta").train()
    learning = sum(weight.numel() for weight in detector.parameters() if weight.requires_grad)
    assert learning / 1e6 == pytest.approx(PAPER[name], rel=0.01)
    assert all(module.training for module in detector.modules())


@pytest.mark.parametrize("spec", [spec for spec in MODELS if spec.coco], ids=lambda spec: spec.name)
def test_a_row_differs_from_the_network_of_its_coco_checkpoint_in_new_layers_only(row, spec):
    library, family = ("mmyolo" if "/mmyolo/" in spec.coco else "mmdet"), spec.coco.split("/")[-3]
    index = find_config(f"{library}::_base_/default_runtime.py").parents[1] / family / "metafile.yml"
    (entry,) = (entry for entry in yaml.safe_load(index.read_text())["Models"] if entry["Weights"] == spec.coco)
    with torch.device("meta"):
        published = shapes(
            build_network(read_config(f"{library}::{entry['Config'].removeprefix('configs/')}", {}), Task(80))
        )
    detector = row(spec.name, device="meta")
    ours = shapes(detector.network)
    assert ours.keys() == published.keys()
    new = {key for key in ours if any(fnmatchcase(key, pattern) for pattern in detector.new_layers)}
    assert new == {key for key in ours if ours[key] != published[key]}


@pytest.mark.parametrize("spec", [spec for spec in MODELS if spec.anchors], ids=lambda spec: spec.name)
def test_clustered_anchors_go_to_the_finest_levels_smallest_first(row, spec):
    anchors = tuple((4.0 + i, 6.0 + 2 * i) for i in range(spec.anchors))
    network = row(spec.name, anchors=anchors).network
    generator = (network.rpn_head if hasattr(network, "rpn_head") else network.bbox_head).prior_generator
    levels = sorted(zip(generator.strides, generator.base_anchors, strict=True), key=lambda level: level[0])
    boxes = torch.cat([boxes for _, boxes in levels])[: spec.anchors]
    torch.testing.assert_close(boxes[:, 2:] - boxes[:, :2], torch.tensor(anchors))
    assert all(weight.isfinite().all() for weight in network.parameters())


def test_the_wrong_number_of_anchors_is_refused(row):
    with pytest.raises(ModelError, match="takes 9 anchors, not 2"):
        row("yolov7-tiny", anchors=((1, 1), (2, 2)))


def test_faster_rcnn_takes_its_numbers_of_proposals(row):
    network = row("faster-rcnn", device="meta", sampled_proposals=16, test_proposals=50).network
    assert (network.roi_head.bbox_sampler.num, network.rpn_head.test_cfg.max_per_img) == (16, 50)
    with pytest.raises(ModelError, match="test_proposals is 0"):
        row("faster-rcnn", test_proposals=0)


@pytest.mark.parametrize("config", ["yolox_tiny_8xb8-300e_coco", "retinanet_r18_fpn_1x_coco"])
def test_drawing_each_weight_once_keeps_the_librarys_distributions(config):
    once, stock = stock_detector(config, Task(1), ()), build_network(read_config(config, {}), Task(1))
    for ours, theirs in zip(once.parameters(), stock.parameters(), strict=True):
        assert ours.isfinite().all()
        if ours.numel() > 2000:
            assert ours.std().item() == pytest.approx(theirs.std().item(), rel=0.1)


def test_building_and_running_write_nothing_to_the_terminal_and_the_catalogue_needs_no_torch():
    script = """
import sys
from shipbench.studies.catalog import Row, described
assert described(Row(name="a", mmdet="retinanet_r18_fpn_1x_coco")).anchors == 9
assert "torch" not in sys.modules

import torch
from shipbench.baselines.detector import Batch, Limits
from shipbench.baselines.openmmlab import yolov7, yolox
from shipbench.baselines.spec import Task
from shipbench.inference.complexity import count_gflops
for detector in yolov7.tiny(Task(1)), yolox.tiny(Task(1)):
    images = torch.rand(1, 3, 64, 64)
    detector.loss(Batch(images, [torch.tensor([[8.0, 8, 30, 40]])], [torch.tensor([0])]))
    detector.eval().predict(images, Limits())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("side", "regions", "objects", "proposals"), [(160, 32, 16, 64), (416, 62, 31, 124), (640, 128, 32, 2000)]
)
def test_faster_rcnn_samples_a_crops_regions_by_its_area(row, side, regions, objects, proposals):
    detector = row("faster-rcnn", device="meta")
    detector._share_regions(side**2)
    sampler = detector.head.bbox_sampler
    assert (sampler.num, round(sampler.num * sampler.pos_fraction)) == (regions, objects)
    assert detector.network.train_cfg.rpn_proposal.max_per_img == proposals


def test_the_catalogues_ssd_keeps_its_start_near_the_identity(row):
    """Its Kaiming draws are put off to the end of the building, and would then replace it."""
    weight = row("ssd").network.backbone.features[2].weight
    assert weight[:, :, 1, 1].diagonal().mean().item() == pytest.approx(0.85, abs=0.02)


def test_faster_rcnns_operations_are_counted_as_published_and_not_as_a_cpu_takes_them(row):
    """For each region, ResNet's last stage takes 0.81 G multiply-adds. The CPU's way saves a quarter of them."""
    stage = 14**2 * 1024 * 512 + 7**2 * (3 * 9 * 512**2 + 5 * 512 * 2048 + 1024 * 2048)
    few, more = (count_gflops(row("faster-rcnn", test_proposals=count), 96, torch.device("cpu")) for count in (4, 8))
    assert more - few == pytest.approx(4 * 2 * stage / 1e9, rel=0.01)
