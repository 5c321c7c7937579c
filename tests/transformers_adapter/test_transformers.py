"""The adapter against the library's own loading, loss and post-processing."""

import os

import numpy as np
import pytest
import torch
from torchvision.ops import box_convert

from shipbench.baselines.detector import Batch, Limits
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start
from shipbench.baselines.weights.loading import load_exact, load_start
from shipbench.baselines.weights.sources import locate
from shipbench.inference.model import build
from shipbench.records.schema import Model
from shipbench.studies.catalog import CATALOG, described
from shipbench.studies.row import Row

transformers = pytest.importorskip("transformers")

CLASSES = ("barge", "ferry", "tug")
IMAGES = torch.rand(2, 3, 128, 160, generator=torch.Generator().manual_seed(0))
NO_NMS = Limits(score=0, nms_iou=1, detections=10)
SMALL = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
RESNET = {"embedding_size": 16, "hidden_sizes": [16, 16, 16, 32], "depths": [1, 1, 1, 1], "layer_type": "basic"}
HYBRID = {"encoder_in_channels": [16, 16, 32], "encoder_hidden_dim": 32, "decoder_in_channels": [32, 32, 32]}
# Each with its image processor: one has a class for "no object", and the other no mean and spread.
TINY = {
    "Detr": ({"model_type": "resnet", "out_indices": [4]}, {"init_std": 0.2}),
    "RTDetr": ({"model_type": "rt_detr_resnet", "out_indices": [2, 3, 4]}, HYBRID | {"anchor_image_size": None}),
}


def ours(source, classes=CLASSES, **options):
    spec = described(Row(name="row", transformers=str(source), options=options))
    return build(Model(factory=spec.factory, options=dict(spec.options), classes=classes), 160), spec


def assert_same_boxes(detector, stock, processor, images, limits):
    pixels = processor(list(images), do_resize=False, do_rescale=False, return_tensors="pt")
    sizes = [images.shape[2:]] * len(images)
    expected = processor.post_process_object_detection(stock(**pixels), threshold=limits.score, target_sizes=sizes)
    for found, own in zip(detector.eval().predict(images, limits), expected, strict=True):
        best = own["scores"].argsort(descending=True, stable=True)[: limits.detections]
        assert len(best) > 0
        torch.testing.assert_close(found.boxes, own["boxes"][best], rtol=0, atol=0.01)
        torch.testing.assert_close(found.scores, own["scores"][best], rtol=0, atol=1e-4)
        assert found.labels.tolist() == own["labels"][best].tolist()


@pytest.fixture(scope="module", params=TINY)
def saved(request, tmp_path_factory):
    """A folder as the library writes it, with the model and the processor that it reads back."""
    torch.manual_seed(0)
    name, folder = request.param, tmp_path_factory.mktemp(request.param)
    backbone, more = TINY[name]
    settings = SMALL | more | {"num_queries": 20, "dropout": 0.0, "id2label": dict(enumerate(CLASSES))}
    model = getattr(transformers, f"{name}ForObjectDetection")
    made = model(model.config_class(backbone_config=RESNET | backbone, **settings))
    for weight in made.parameters():
        weight.data.add_(torch.randn_like(weight) * 0.1)
    made.save_pretrained(folder)
    processor = getattr(transformers, f"{name}ImageProcessor")()
    processor.save_pretrained(folder)
    return folder, model.from_pretrained(folder), processor


@torch.no_grad()
def test_a_saved_model_gives_the_librarys_boxes_loss_and_names(saved):
    folder, stock, processor = saved
    detector, _ = ours(folder)
    assert load_exact(detector, folder) == CLASSES
    assert_same_boxes(detector, stock, processor, IMAGES, NO_NMS)

    boxes, labels = (
        [torch.zeros(0, 4), torch.tensor([[16.0, 24, 64, 48]])],
        [torch.tensor([]).long(), torch.tensor([2])],
    )
    truth = [
        {"boxes": box_convert(own, "xyxy", "cxcywh") / torch.tensor([160, 128] * 2), "class_labels": classes}
        for own, classes in zip(boxes, labels, strict=True)
    ]
    pixels = processor(list(IMAGES), do_resize=False, do_rescale=False, return_tensors="pt")
    torch.testing.assert_close(
        detector.loss(Batch(IMAGES, boxes, labels))["detection"], stock(**pixels, labels=truth).loss
    )


def test_a_start_for_other_classes_leaves_only_the_class_layers_new_and_all_of_the_backbone_learns(saved):
    detector, spec = ours(saved[0], ("ship",))
    loaded = load_start(detector, Start("coco", spec.coco))
    assert loaded.new
    assert all("class" in layer or "score" in layer for layer in loaded.new)
    assert loaded.parameters > 0.99 * loaded.total
    assert all(weight.requires_grad for weight in detector.backbone().parameters())
    assert not any("Frozen" in type(layer).__name__ for layer in detector.modules())


def test_options_change_the_config_and_the_parent_still_starts_it(saved):
    detector, spec = ours(saved[0], decoder_layers=3)
    assert any("decoder.layers.2" in layer for layer in load_start(detector, Start("coco", spec.coco)).new)
    with pytest.raises(ModelError, match="has no setting decoder_layer"):
        ours(saved[0], decoder_layer=3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, r"has no config\.json"),
        ({"config.json": "{"}, "not readable as JSON"),
        ({"config.json": '{"model_type": "bert"}', "preprocessor_config.json": "{}"}, "no object detector of the type"),
    ],
)
def test_a_folder_with_no_detector_is_refused(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ModelError, match=message):
        ours(tmp_path)


@pytest.mark.slow
def test_d_fine_s_has_its_papers_size():
    spec = CATALOG["d-fine-s"]
    detector = build(Model(factory=spec.factory, options=dict(spec.options), classes=("a",) * 80), 640)
    assert round(sum(weight.numel() for weight in detector.parameters()) / 1e6) == 10


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("TEST_HUB"), reason="set TEST_HUB=1 to download facebook/detr-resnet-50")
@torch.no_grad()
def test_the_published_detr_gives_the_librarys_boxes(monkeypatch):
    from matplotlib.cbook import get_sample_data
    from PIL import Image

    monkeypatch.delenv("SHIPBENCH_OFFLINE")
    detector, spec = ours("facebook/detr-resnet-50", ("a",) * 91)
    loaded = load_start(detector, Start("coco", spec.coco))
    assert (loaded.parameters, loaded.new) == (loaded.total, ())
    folder = locate(Start("coco", spec.coco)).parent
    stock = transformers.AutoModelForObjectDetection.from_pretrained(folder)
    portrait = np.array(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    images = torch.from_numpy(portrait).permute(2, 0, 1)[None] / 255
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    assert_same_boxes(detector, stock, processor, images, Limits(score=0.01, nms_iou=1))
    assert stock.config.id2label[detector.predict(images, Limits())[0].labels[0].item()] == "person"
