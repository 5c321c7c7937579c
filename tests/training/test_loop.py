import math

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from shipbench import Detector
from shipbench.datasets.opening import open_dataset
from shipbench.studies.recipe import Recipe, resolve
from shipbench.training.loop import Diverged, Trainer
from shipbench.training.optimizer import Average, learning_rate
from shipbench.training.sampler import Sampler

CPU = torch.device("cpu")


class Bowl(Detector):
    """A loss whose least value is where every output is 1."""

    def __init__(self, poisoned_at=None):
        super().__init__()
        torch.manual_seed(0)
        stem = nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.BatchNorm2d(8))
        self.network = nn.Sequential(stem, nn.Conv2d(8, 8, 1), nn.Conv2d(8, 1, 1))
        self.to(memory_format=torch.channels_last)
        self.poisoned_at = poisoned_at

    def loss(self, batch):
        error = (self.network(batch.images) - 1).square().mean()
        return {"error": error, "other": error * (math.nan if batch.progress == self.poisoned_at else 0)}

    def predict(self, images, limits):
        raise NotImplementedError

    def backbone(self):
        return self.network[0]


@pytest.fixture(scope="module")
def samples(draw_shapes, tmp_path_factory):
    return open_dataset(draw_shapes(tmp_path_factory.mktemp("shapes"), 16)).splits["train"]


def recipe_of(steps, **changes):
    return Recipe(**{"images": 4 * steps, "batch": 4, "size": 64, "crop": 32} | changes)


@pytest.mark.parametrize(("optimizer", "lr"), [("adamw", 0.03), ("sgd", 0.03), ("muon", 0.03)])
def test_each_optimizer_finds_the_bottom_of_a_bowl(samples, optimizer, lr):
    trainer = Trainer(Bowl(), samples, samples, recipe_of(180, optimizer=optimizer, lr=lr), 0, CPU)
    trainer.train()
    assert [point.images for point in trainer.curve] == [240, 480, 720]
    assert trainer.curve[-1].val < 0.01 < trainer.curve[0].train


def test_the_validation_loss_does_not_touch_the_weights(samples):
    states = []
    for val in (samples, ()):
        detector = Bowl()
        Trainer(detector, samples, val, recipe_of(70), 0, CPU).train()
        states.append(detector.state_dict())
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_a_loss_that_is_not_finite_names_its_step_and_term(samples):
    with pytest.raises(Diverged, match=r"step 6 .*other = nan"):
        Trainer(Bowl(poisoned_at=0.5), samples, (), recipe_of(10), 0, CPU).train()


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "muon"])
def test_a_frozen_backbone_keeps_its_weights_and_statistics_until_it_thaws(samples, optimizer):
    detector = Bowl()
    before = {name: tensor.clone() for name, tensor in detector.backbone().state_dict().items()}
    same = []

    def note(_):
        now = detector.backbone().state_dict()
        same.append({torch.equal(now[name], tensor) for name, tensor in before.items() if name != "0.bias"})

    Trainer(detector, samples, (), recipe_of(6, freeze=0.5, optimizer=optimizer), 0, CPU).train(note)
    assert same == [{True}] * 3 + [{False}] * 3


def test_the_rate_warms_up_then_follows_torchs_cosine():
    recipe = recipe_of(110, lr=0.01, final_lr=0.01, warmup=0.09)
    optimizer = torch.optim.SGD([nn.Parameter(torch.zeros(1))], 0.01)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 99, 1e-4)
    expected = [0.001 * step for step in range(1, 11)]
    for _ in range(100):
        expected.append(cosine.get_last_lr()[0])
        optimizer.step()
        cosine.step()
    assert [learning_rate(recipe, step) for step in range(110)] == pytest.approx(expected)


def test_the_average_of_a_ramp_lags_it_by_the_span():
    layer = nn.Linear(1, 1, bias=False).requires_grad_(False)
    average = Average(layer, recipe_of(1000, ema=0.05))
    for step in range(1000):
        layer.weight.fill_(step)
        average.update(step)
    average.apply()
    assert layer.weight.item() == pytest.approx(999 - 49, abs=1)


def test_a_batch_depends_on_the_seed_and_the_step_alone(samples):
    def pixels(pictures):
        return [picture.pixels.tobytes() for picture in pictures]

    recipe = recipe_of(20, crop=96, tile=32, mosaic=0.5, mixup=0.5)
    in_order = [pixels(step) for step in Sampler(samples, recipe, 0, 32, 32).draw_ahead(range(20))]
    assert pixels(Sampler(samples, recipe, 0, 32, 32).draw(13)) == in_order[13] != in_order[12]
    assert pixels(Sampler(samples, recipe, 1, 32, 32).draw(13)) != in_order[13]


def test_an_epoch_of_whole_images_shows_each_image_once(samples):
    plain = {"scale_jitter": 1, "gain_jitter": 0, "flips": "none", "mosaic": 0, "on_clutter": 0}
    sampler = Sampler(samples, recipe_of(3, size=128, crop=None, **plain), 0, 32, 32)
    shown = [picture.boxes[:, 2:] - picture.boxes[:, :2] for step in range(3) for picture in sampler.draw(step)]
    assert sorted(np.round(shown).tolist()) == sorted(sample.boxes[:, 2:].tolist() for sample in samples)


def test_the_crop_grows_with_the_objects_and_a_budget_in_epochs_becomes_images(samples):
    crops = [resolve(Recipe(size=size), samples).crop for size in (64, 160, 1024)]
    assert crops[:2] == [64, 160]
    assert 1024 / 3 < crops[2] < 1024
    median = np.median([box[2:].max() for sample in samples for box in sample.boxes]) * 1024 / 128
    assert [resolve(Recipe(size=size), samples).tile for size in (64, 1024)] == [48, pytest.approx(1.7 * median, abs=4)]
    assert resolve(Recipe(tile=None), samples).tile is None
    assert resolve(Recipe(epochs=2.5, batch=4), samples).images == 32  # 30, in whole batches


def test_cluttered_pictures_are_drawn_more_often(draw_shapes, tmp_path):
    folder = draw_shapes(tmp_path, 12)
    for index in range(1, 9):
        Image.new("RGB", (128, 96)).save(folder / f"JPEGImages/{index:03}.png")
    train = open_dataset(folder).splits["train"]

    def share(on_clutter):
        sampler = Sampler(train, recipe_of(100, size=128, crop=96, mosaic=0, on_clutter=on_clutter), 0, 32, 32)
        return np.mean([picture.pixels.max() > 150 for step in range(100) for picture in sampler.draw(step)])

    assert share(0) == pytest.approx(1 / 9, abs=0.01)
    assert share(1) == pytest.approx(1 - (8 / 9) ** 6, abs=0.07)
