"""A damaged output folder is restored, and nothing sound in it is lost."""

import json
import shutil
import warnings
from contextlib import nullcontext

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shipbench
from shipbench.commands import run as running

# What nothing reads again: logs, locks, and caches that are filled when they are next needed.
SPARE = ("logs", "derived", ".lock")


@pytest.fixture(scope="module")
def finished(make_study, local):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "Local", lambda *_, **__: nullcontext(local))
        study = make_study("a")
        (study.root / "found.json").write_text('[{"file_name": "009.png", "bbox": [9, 9, 30, 30], "score": 0.9}]')
        study.write(study.row("a"), {"name": "theirs", "predictions": "found.json"})
        again(study)
        yield study


def again(study):
    with warnings.catch_warnings(action="ignore"):
        assert not shipbench.run(study.study, out=study.out.root, quiet=True).failed


def files(study):
    found = (file.relative_to(study.out.root) for file in sorted(study.out.root.rglob("*")) if file.is_file())
    return [file for file in found if file.parts[0] not in SPARE]


def check_restored(study, file, share):
    """`share` of the file is left; None deletes it."""
    root, before = study.out.root, {name: (study.out.root / name).read_bytes() for name in files(study)}
    steps, scores = study.steps_taken("a"), pd.read_csv(root / "results.csv")["AP"].tolist()
    content = (root / file).read_bytes()
    (root / file).unlink()
    if share is not None:
        (root / file).write_bytes(content[: int(share * (len(content) - 1))])
    again(study)

    assert study.steps_taken("a") - steps == (study.steps if file.suffix == ".safetensors" else 0)
    assert files(study) == list(before)
    assert pd.read_csv(root / "results.csv")["AP"].tolist() == scores
    for name, content in before.items():
        now = (root / name).read_bytes()
        if name.name in ("weights.safetensors", "predictions.json", "images.json", "truth.json", "study.json"):
            assert now == content, name
        elif name.suffix in (".json", ".bak"):
            assert json.loads(now).keys() == json.loads(content).keys(), name
        else:
            assert len(now) > 0.9 * len(content), name


@pytest.mark.parametrize(
    ("pattern", "share"),
    [
        ("runs/tiny*/weights.safetensors", 0.9),
        ("runs/tiny*/run.json", 0.5),
        ("runs/tiny*/predictions.json", None),
        ("timings/*", 0.5),
        ("study.json", None),
    ],
)
def test_each_kind_of_record_is_restored(finished, pattern, share):
    [file] = finished.out.root.glob(pattern)
    check_restored(finished, file.relative_to(finished.out.root), share)


@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(st.data(), st.none() | st.floats(0, 0.99))
def test_any_one_file_is_restored(finished, data, share):
    check_restored(finished, data.draw(st.sampled_from(files(finished))), share)


@pytest.mark.slow
@pytest.mark.parametrize("share", [None, 0.5])
def test_every_file_is_restored(finished, share):
    for file in files(finished):
        check_restored(finished, file, share)


def test_a_report_leaves_out_only_what_is_gone(finished, tmp_path):
    root = shutil.copytree(finished.out.root, tmp_path / "out")
    [theirs], [timing], [record] = (root.glob(name) for name in ("runs/pred*", "timings/*", "runs/tiny*/run.json"))
    shutil.rmtree(theirs)
    for file in (timing, record, root / "study.json"):
        file.write_text('{"form')
    with pytest.warns(UserWarning, match="Run the study again"):
        shipbench.report(root)
    results = pd.read_csv(root / "results.csv")
    assert results["status"].tolist() == ["done", "pending"]
    assert results["AP"][0] == pd.read_csv(finished.out.root / "results.csv")["AP"][0]


def test_a_removed_run_is_made_again_and_a_newer_folder_is_left_alone(finished, tmp_path):
    [run], before = finished.out.root.glob("runs/tiny*"), finished.predictions()
    shutil.rmtree(run)
    again(finished)
    assert finished.predictions() == before

    root = shutil.copytree(finished.out.root, tmp_path / "newer")
    (root / "study.json").write_text('{"format": 99}')
    with pytest.raises(shipbench.InputError, match="a newer shipbench"):
        shipbench.run(finished.study, out=root, quiet=True)
