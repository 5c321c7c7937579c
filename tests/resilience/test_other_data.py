"""A finished run on other images or another split than its own."""

import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image

import shipbench
from shipbench.commands import run as running


@pytest.fixture(scope="module")
def trained(make_study, local):
    """A row that learnt from the given test images, and was tested on the first three."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "Local", lambda *_, **__: nullcontext(local))
        study = make_study("a", images=400, optimizer="adamw", lr=0.005, mosaic=0)
        names = [f"{number:03}" for number in range(12)]
        (study.root / "split.json").write_text(json.dumps({"train": names[3:], "test": names[:3]}))
        results = shipbench.run(
            study.study, out=study.out.root, split=str(study.root / "split.json"), quiet=True
        ).results
        yield study, study.out.root / "a", results["AP50"].item()


def test_a_run_is_scored_on_its_own_split(trained):
    study, run, recorded = trained
    assert recorded > 0.1
    assert shipbench.evaluate(run, study.data).AP50 == pytest.approx(recorded)
    assert shipbench.evaluate(run, study.data, study.root / "split.json").AP50 == pytest.approx(recorded)


def test_other_pixels_under_the_same_names_are_predicted_again(trained, draw_shapes, tmp_path):
    _, run, _ = trained
    other = draw_shapes(tmp_path / "other", seed=9)
    images = [other / f"JPEGImages/{name}.png" for name in ("009", "010", "011")]
    (other / "ImageSets/Main/test.txt").write_text("009\n010\n011")
    shipbench.predict(run, images, out=tmp_path / "boxes", score=0.001)
    truth = shipbench.evaluate(tmp_path / "boxes/boxes.json", other).AP50
    assert shipbench.evaluate(run, other).AP50 == pytest.approx(truth) != 0


def test_another_dataset_whose_test_images_the_run_learnt_from_is_refused(trained, tmp_path):
    study, run, _ = trained
    other = shutil.copytree(study.data, tmp_path / "other")
    Image.fromarray(np.zeros((96, 128, 3), np.uint8)).save(other / "JPEGImages/000.png")
    with pytest.raises(shipbench.InputError, match="3 of these 3 test images show: 009"):
        shipbench.evaluate(run, other)


@pytest.mark.parametrize("key", ["start", "checkpoint"])
@pytest.mark.parametrize("moved", [False, True])
def test_weights_that_learnt_from_the_test_images_are_refused(trained, project, local, key, moved):
    study, [weights] = project(), trained[0].out.root.glob("runs/*/weights.safetensors")
    study.write(study.row("b") | {key: str(shutil.copy(weights, study.root) if moved else weights)})
    with pytest.raises(shipbench.InputError, match=r"Row 'b'.* 3 of these 3 test images show: 009 \(and 2 more\)"):
        study.plan(local)


def test_a_dataset_of_test_images_alone_serves_what_trains_nothing(trained, draw_shapes, project, tmp_path):
    _, run, _ = trained
    data = draw_shapes(tmp_path / "only", seed=4)
    (data / "ImageSets/Main/train.txt").unlink()
    for file in [*data.glob("*/00[0-8].*")]:
        file.unlink()
    study, [weights] = project(), trained[0].out.root.glob("runs/*/weights.safetensors")
    study.write(study.row("b") | {"checkpoint": str(weights)})
    results = shipbench.run(study.study, data=data, out=study.out.root, quiet=True).results
    [timed] = shipbench.speed(run, data=data, quiet=True).as_json()
    assert results["AP50"].item() == pytest.approx(timed["AP50"]) != 0
    assert timed["recorded_AP"] is None
