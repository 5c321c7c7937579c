"""Rows that train on other images than their study's, as those of the built-in study of the leak do."""

import json
import shutil

import pandas as pd
import pytest

import shipbench
from shipbench.datasets.errors import InputError


@pytest.fixture
def leaky(project, tmp_path, draw_shapes):
    """Of its nine training images, two are copies of test images."""
    study = project()
    study.data = draw_shapes(tmp_path / "leaky")
    train, test = ((study.data / f"ImageSets/Main/{part}.txt").read_text().split() for part in ("train", "test"))
    for copy, original in zip(train[:2], test, strict=False):
        [image] = study.data.glob(f"JPEGImages/{original}.*")
        shutil.copy(image, image.with_stem(copy))
    return study, set(train), set(train[:2])


def run(study, *rows):
    study.write(study.row("clean"), *rows)
    return shipbench.run(study.study, out=study.out.root, split="default", seeds=[0, 1], steps=2, quiet=True)


def test_a_row_trains_on_its_own_split_and_every_table_says_that_it_leaks(leaky):
    study, given, copies = leaky
    rows = study.row("given") | {"split": "given"}, study.row("cut") | {"split": "given", "train_images": "Same"}
    results = run(study, *rows).results.set_index(["model", "seed"])
    seen = {
        run: set(json.loads((study.out.run(key) / "images.json").read_text())["train"])
        for run, key in results["key"].items()
    }
    assert not seen["clean", 0] & copies
    assert seen["given", 0] == seen["given", 1] == given
    assert len(seen["cut", 0]) == len(seen["cut", 1]) == len(seen["clean", 0])
    assert seen["cut", 0] != seen["cut", 1]
    assert results["leaked_images"].to_dict() == {run: len(names & copies) for run, names in seen.items()}
    assert "Trained on ground that test images show: given" in (study.out.root / "tables/results.md").read_text()
    table = pd.read_csv(study.out.root / "tables/results.csv").set_index("model")
    assert table["leaked_images"][["clean", "given"]].tolist() == [0, 2]
    assert shipbench.verify(study.out.run(results["key"]["cut", 1]), quiet=True).same


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"split": "1:1"}, "other test images"),
        ({"train_images": "500"}, "Give that many or fewer"),
        ({"train_images": 0.5}, "give a number of images"),
    ],
)
def test_a_training_set_that_cannot_be_had_is_refused(leaky, own, message):
    with pytest.raises(InputError, match=message):
        run(leaky[0], leaky[0].row("other") | own)
