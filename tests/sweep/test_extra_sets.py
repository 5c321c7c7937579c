"""`test_on` and `corruptions`, with real workers."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import shipbench
from shipbench.analysis.tables import write_tables
from shipbench.baselines.spec import Start
from shipbench.datasets.corruptions import Corruption
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import make_split
from shipbench.records.folder import OutputFolder
from shipbench.studies.loader import load_study
from shipbench.sweep.extra_sets import extra_sets
from shipbench.sweep.local import Local
from shipbench.sweep.plan import RunOptions, make_plan
from shipbench.sweep.progress import make_console

STUDY = """
recipe: {size: 96, crop: null, batch: 4, images: 600, lr: 1e-2, mosaic: 0, on_clutter: 0, scale_jitter: 1.1}
rows: [{name: grid, factory: "grid:Grid"}]
"""
MORE = "test_on: other\ncorruptions: {speckle: 2, gain: -12}"


@pytest.fixture(scope="module")
def local():
    with Local("cpu", threads=1) as executor:
        yield executor


@pytest.fixture(scope="module")
def home(tmp_path_factory, example, shapes, draw_shapes):
    """The other dataset orders its classes otherwise, lacks tugs, has yachts, and holds a training image as 039."""
    home = tmp_path_factory.mktemp("home")
    other = draw_shapes(home / "other", 40, ("Ferry", "barge", "yacht"), seed=1)
    for label in (other / "Annotations").iterdir():  # a class is a colour
        label.write_text(label.read_text().replace("barge", "ferry").replace("Ferry", "Barge"))
    (other / "classes.txt").write_text("yacht\nferry\nBarge")
    shutil.copy(open_dataset(shapes).splits["train"][0].path, other / "JPEGImages/039.png")
    (home / "grid.py").write_text(example["grid.py"])
    (home / "study.yaml").write_text(f"data: {shapes}{STUDY}{MORE}")
    with pytest.warns(InputWarning, match="1 of the 10 test images of other share ground"):
        shipbench.run(home / "study.yaml", out=home / "out", quiet=True)
    return home


def sets_of(home, shapes, validating=False, **changes):
    study = load_study(home / "study.yaml").model_copy(update=changes)
    job = SimpleNamespace(root=home / "out", first=None, train=(), val=(), start=Start())
    return extra_sets(study, make_split(open_dataset(shapes)), [job], validating)


def table(folder, name):
    return pd.read_csv(folder / f"tables/{name}.csv").iloc[0]


def score_boxes(home, images, data, split="test"):
    shipbench.predict(home / "out/grid", images, score=0.001).to_json(home / "boxes.json", orient="records")
    return shipbench.evaluate(home / "boxes.json", data, split)


pytestmark = pytest.mark.filterwarnings("ignore::shipbench.datasets.errors.InputWarning")


def test_a_cross_dataset_score_equals_evaluate_on_the_boxes_of_predict(home):
    names = [f"{number:03}" for number in range(30, 39)]
    (home / "unleaked.json").write_text(json.dumps({"train": [], "test": names}))
    images = [home / f"other/JPEGImages/{name}.png" for name in names]
    theirs, ours = (
        score_boxes(home, images, home / "other", home / "unleaked.json"),
        table(home / "out", "cross-dataset"),
    )
    assert [ours["AP:other"], ours["AP50:other"]] == pytest.approx([theirs.AP, theirs.AP50], abs=1e-9)
    assert ours["AP50:other, shared classes"] == pytest.approx(1.5 * theirs.AP50)
    assert 0 < ours["AP:other_low"] < ours["AP:other"] < ours["AP:other_high"]
    notes = " ".join(write_tables(home / "out").sheets["cross-dataset"].notes)
    assert all(words in notes for words in ("1 more share ground", "its class 'yacht'", "has no class 'tug'"))


def test_a_corrupted_score_equals_that_of_images_that_were_darkened_on_disk(home, shapes):
    dark = shutil.copytree(shapes, home / "dark")
    images = [sample.path for sample in open_dataset(dark).splits["test"]]
    for path in images:
        Image.fromarray(np.rint(np.array(Image.open(path)) / 10**0.6).astype(np.uint8)).save(path)
    ours = table(home / "out", "corruptions")
    assert ours["AP:gain -12"] == pytest.approx(score_boxes(home, images, dark).AP, abs=1e-9)
    assert ours["AP:mean"] == pytest.approx((ours["AP:gain -12"] + ours["AP:speckle 2"]) / 2)
    assert ours["AP:mean"] < ours["AP"]
    assert (home / "out/figures/corruptions.pdf").exists()


@pytest.mark.slow
def test_only_what_is_new_or_damaged_is_predicted_and_nothing_trains_again(home, local):
    folder = OutputFolder(shutil.copytree(home / "out", home / "copy"))
    (path := home / "changed.yaml").write_text((home / "study.yaml").read_text().replace("-12", "[-12, 6]"))
    (job,) = make_plan(RunOptions(path, out=folder.root), local, make_console(quiet=True)).jobs
    assert (folder.damaged(job.key), [extra.name for extra in job.missing_extras(folder)]) == (set(), ["gain 6"])
    other, speckle, *_ = (folder.extra(extra.key, job.key) for extra in job.extras)
    before = {path: path.read_bytes() for path in folder.root.glob("extra/*/*/*.json")}
    (other / "matches.npz").write_bytes(b"cut"), (speckle / "predictions.json").unlink()
    assert "Scores of grid are missing" in write_tables(folder.root).sheets["cross-dataset"].notes[-1]
    assert [extra.name for extra in job.missing_extras(folder)] == ["other", "speckle 2", "gain 6"]
    stages = set()
    assert local.complete(job, lambda _, step: stages.add(step.stage)) is None
    assert all(stage.startswith("testing on") for stage in stages)
    assert not job.is_due(folder)
    assert all(path.read_bytes() == content for path, content in before.items())


def test_stored_scores_are_reused_until_a_label_changes(home, shapes):
    folder, other = OutputFolder(home / "out"), shutil.copytree(home / "other", home / "moved/other")
    (entry,) = folder.manifest().entries

    def stored():
        extras = sets_of(home, shapes, test_on=[str(other)]).extras
        return [folder.extra_scores(extra.key, entry.key) is not None for extra in extras]

    assert stored() == [True, True, True]
    (other / "Annotations/030.xml").write_text("<annotation/>")
    assert stored() == [False, True, True]


def test_a_pack_rebuilds_both_tables_without_predictions_or_paths(home, shapes):
    for name, data in (("pack", None), ("relabelled", shapes)):
        packed = shipbench.pack(home / "out", home / name, data=data)
        write_tables(packed)
        for sheet in ("cross-dataset", "corruptions"):
            pd.testing.assert_series_equal(table(packed, sheet), table(home / "out", sheet))
        assert not list(packed.glob("extra/*/*/predictions.json"))
        assert str(home) not in (packed / "study.json").read_text()


def test_a_set_that_cannot_be_scored_is_refused_before_training(home, shapes, draw_shapes):
    draw_shapes(home / "cars", 4, ("car",), seed=2)
    shutil.copytree(shapes, home / "seen").joinpath("ImageSets/Main/test.txt").write_text("000\n001")
    for name, message in (("cars", "joined by name"), ("seen", "every test image of seen shares"), ("gone", "no such")):
        with pytest.raises(InputError, match=f"test_on: .*{message}"):
            sets_of(home, shapes, test_on=[str(home / name)])


def test_choosing_on_validation_looks_at_no_other_test_set(home, shapes):
    made = sets_of(home, shapes, validating=True)
    assert (made.others, [extra.name for extra in made.extras]) == ((), ["speckle 2", "gain -12"])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("[Blur, {gain: [6, 0, -6]}]", {"blur": (1, 2, 4), "gain": (-6, 6)}),
        ("speckle", {"speckle": (0.2, 0.4, 0.8)}),
        ("false", {}),
        ("[spekle]", "study.yaml:3: corruptions: unknown corruption 'spekle'.*speckle"),
        ("{resolution: 0.5}", "resolution: give 1 to 12 strengths from 1 to 32"),
        ("3", "write true, or some of"),
    ],
)
def test_corruptions_are_read_as_people_write_them(write_study, written, expected):
    path = write_study("[yolox-tiny]", f"corruptions: {written}")
    if isinstance(expected, dict):
        assert load_study(path).corruptions == expected
    else:
        with pytest.raises(InputError, match=expected):
            load_study(path)


def test_each_corruption_has_the_strength_that_it_states():
    flat, edge = np.full((200, 200, 3), 60, np.uint8), np.zeros((8, 200, 3), np.uint8)
    edge[:, 100:] = 250
    speckled = Corruption("speckle", 0.4)(flat)
    assert (speckled.mean(), speckled.std()) == pytest.approx((60, 24), rel=0.02)
    assert (speckled == Corruption("speckle", 0.4)(flat.copy())).all()
    slope = np.diff(Corruption("blur", 3)(edge)[0, :, 0].astype(float))
    assert np.sqrt(np.average((np.arange(199) - 99) ** 2, weights=slope)) == pytest.approx(3, rel=0.03)
    flat[:, ::4] = 100
    assert (Corruption("resolution", 4)(flat) == 70).all()
