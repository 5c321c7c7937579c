"""Every model on a GPU: CUDA graphs against plain PyTorch, and the GPU against the CPU."""

import copy

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from shipbench import Limits
from shipbench.baselines.anchors import cluster_anchors
from shipbench.datasets.dataset import corners
from shipbench.datasets.opening import open_dataset
from shipbench.evaluation.matching import match
from shipbench.evaluation.scores import score
from shipbench.inference.devices import precisions
from shipbench.inference.model import build, place
from shipbench.inference.predictor import Predictor
from shipbench.records.schema import Model
from shipbench.studies.catalog import CATALOG
from shipbench.studies.recipe import Recipe, box_sizes
from shipbench.training.loop import Trainer

CLASSES = ("barge", "ferry", "tug")
SIZE = 128
OPTIONS = {"faster-rcnn": {"sampled_proposals": 16, "test_proposals": 100}}


@pytest.fixture(scope="module")
def samples(draw_shapes, tmp_path_factory):
    return open_dataset(draw_shapes(tmp_path_factory.mktemp("shapes"), 6, CLASSES, (SIZE, SIZE))).splits["train"]


def trainer_of(name, samples, gpu, precision, steps, **changes):
    spec = CATALOG[name]
    anchors = cluster_anchors(box_sizes(samples, SIZE), spec.anchors) if spec.anchors else None
    options = {**spec.options, **OPTIONS.get(name, {})}
    model = Model(factory=spec.factory, options=options, classes=CLASSES, anchors=anchors)
    recipe = Recipe(images=4 * steps, batch=4, size=SIZE, crop=None, mosaic=0, **changes)
    return Trainer(place(build(model, SIZE), gpu, precision), samples, samples, recipe, 0, gpu)


def flat(tensors):
    return torch.cat([tensor.flatten().float() for tensor in tensors])


@pytest.mark.parametrize("name", CATALOG)
def test_a_replayed_step_has_the_plain_steps_loss_gradient_and_statistics(name, samples, gpu):
    seen = []
    for replayed in (True, False):
        trainer = trainer_of(name, samples, gpu, precisions(gpu)[0], 2)
        detector, replay = trainer.detector.train(), trainer.replay
        replay.enabled = replayed
        for batch in trainer.sampler.batches(range(2), gpu):  # the graphs are captured on another batch
            torch.manual_seed(0)
            detector.zero_grad()
            loss = sum(term.sum() for term in replay.loss(batch).values())
            replay.backward(loss)
        assert (replay.graphs is not None) == replayed
        grads = [weight.grad for weight in detector.parameters() if weight.grad is not None]
        seen.append((loss.detach(), flat(grads), flat([torch.ones(1, device=gpu), *detector.buffers()])))
    # Some of cuDNN's gradients add up in no fixed order.
    for ours, plain, tolerance in zip(*seen, (1e-4, 0.03, 1e-6), strict=True):
        assert (ours - plain).norm() <= tolerance * plain.norm()


@pytest.mark.parametrize("name", CATALOG)
def test_a_gpu_finds_the_cpus_boxes_in_fp32(name, samples, gpu):
    trainer = trainer_of(name, samples, gpu, precisions(gpu)[0], 30, optimizer="adamw", lr=2e-4)
    trainer.train()
    limits, cpu = Limits(score=0, detections=10), torch.device("cpu")
    here, there = (
        Predictor(place(copy.deepcopy(trainer.detector), device, "fp32"), SIZE, limits, device).detect(samples[:2])
        for device in (gpu, cpu)
    )
    np.testing.assert_allclose(here.scores, there.scores, rtol=1e-2, atol=1e-5)
    overlaps = box_iou(torch.tensor(corners(here.boxes)), torch.tensor(corners(there.boxes)))
    assert overlaps.amax(dim=1).median() > 0.99  # boxes whose scores all but tie may swap places


@pytest.mark.parametrize("precision", ["bf16", "fp16", "fp32"])
def test_each_precision_learns_also_through_a_thaw(precision, samples, gpu):
    if precision not in precisions(gpu):
        pytest.skip(f"this GPU has no {precision}")
    trainer = trainer_of("yolox-tiny", samples, gpu, precision, 200, freeze=0.1)
    stem = next(trainer.detector.backbone().parameters())
    first = stem.detach().clone()
    trainer.train()
    assert not torch.equal(stem, first)
    found = Predictor(trainer.detector, SIZE, Limits(), gpu).detect(samples)
    assert score(match(found, samples, CLASSES)).AP50 >= 0.9
