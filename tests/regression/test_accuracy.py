"""The gate on a user's own study."""

import json
import shutil
from contextlib import nullcontext
from copy import copy
from pathlib import Path
from xml.etree import ElementTree

import pytest

import shipbench
from shipbench.commands import gate as gating
from shipbench.regression.baseline import Baseline
from shipbench.studies.loader import load_study
from shipbench.sweep.local import Local


@pytest.fixture(scope="module")
def measured(make_project):
    with Local("cpu", threads=1) as local, pytest.MonkeyPatch.context() as patch:
        patch.setattr(gating, "Local", lambda *_: nullcontext(local))
        study = make_project("a")
        assert shipbench.gate(study.study, update=True, seeds=range(5), out=study.out.root, quiet=True).passed
        yield study


@pytest.fixture
def study(measured):
    """Whatever a test edits is put back."""
    files = [*measured.root.glob("*.*"), *measured.data.glob("*/*/*.txt")]
    saved = {file: file.read_bytes() for file in files}
    yield copy(measured)
    for file, content in saved.items():
        file.write_bytes(content)


def failures(study, **options):
    found = shipbench.gate(study.study, out=study.out.root, quiet=True, **options)
    failed = {f"{check.row} {check.name}".strip(): check.detail for check in found.checks if check.status == "failed"}
    assert found.passed == (not failed)
    suite = ElementTree.parse(study.out.root / "junit.xml").getroot()[0]
    assert len(suite.findall("testcase/failure")) == int(suite.get("failures")) == len(failed)
    assert (study.out.root / "gate.md").read_text().count("| FAILED |") == len(failed)
    return failed


def test_a_new_seed_passes_and_the_baseline_stays_as_it_is(study):
    before = (study.root / "study.baseline.json").read_bytes()
    assert failures(study, seeds=[77]) == {}
    assert (study.root / "study.baseline.json").read_bytes() == before
    assert "is in no git repository" in (study.out.root / "gate.md").read_text()


@pytest.mark.parametrize(
    ("old", "new", "alarm"),
    [
        ("own.reshape(-1, 4)", "own.reshape(-1, 4) + 10", "a shift_x"),
        ("return terms", "return {'box': terms['box']}", "a loss"),
        ("return terms", "return {'box': terms['box'] * torch.nan}", "a seed 0"),
        ("own.reshape(-1, 4)", "own.reshape(-1, 4) * torch.nan", "a shift_x"),
    ],
)
def test_a_fault_in_the_model_fails(study, old, new, alarm):
    study.edit("tiny.py", old, new)
    assert alarm in failures(study)


@pytest.mark.parametrize(
    ("worst", "alarm", "reason"), [(0.2, "a AP50", "allowed 10.0% or more"), (0.0, "a baseline", "can fail")]
)
def test_a_baseline_of_noisy_seeds_does_not_pass_a_model_that_swaps_x_and_y(study, worst, alarm, reason):
    file = study.root / "study.baseline.json"
    noisy = {"expected": 0.28, "tolerance": 0.293, "values": [worst, 0.28, 0.56 - worst]}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"rows": {"a": {"AP": noisy, "AP50": noisy}}}))
    study.edit("tiny.py", "own.reshape(-1, 4)", "own.reshape(-1, 4)[:, [1, 0, 3, 2]]")
    assert reason in failures(study)[alarm]
    assert "| passed | accuracy | a |" not in (study.out.root / "gate.md").read_text()


def test_a_row_that_either_side_lacks_fails(study):
    study.write(study.row("a") | {"name": "b"})
    failed = failures(study)
    assert "The study lacks" in failed["a row"]
    assert "The baseline lacks" in failed["b row"]


def test_a_changed_split_fails(study):
    study.edit("data/ImageSets/Main/train.txt", "000\n", "")
    assert list(failures(study)) == ["split"]


def test_a_failed_run_leaves_the_baseline_alone(study):
    before = (study.root / "study.baseline.json").read_bytes()
    study.write(study.row("a", trouble="nan"))
    assert "a seed 0" in failures(study, update=True, seeds=[0, 1, 2])
    assert (study.root / "study.baseline.json").read_bytes() == before


def test_a_gate_that_checks_nothing_does_not_pass(study):
    assert not shipbench.gate(study.study, only="speed", out=study.out.root, quiet=True).passed


def test_a_missing_or_damaged_baseline_is_bad_input(study, tmp_path):
    with pytest.raises(shipbench.InputError, match="Measure one with --update"):
        shipbench.gate(study.study, baseline=tmp_path / "none.json")
    damaged = Path(shutil.copy(study.root / "study.baseline.json", tmp_path))
    content = json.loads(damaged.read_text())
    content["rows"]["a"]["AP"]["expected"] = float("nan")
    damaged.write_text(json.dumps(content))
    with pytest.raises(shipbench.InputError, match=r"rows\.a\.AP\.expected"):
        shipbench.gate(study.study, baseline=damaged)


def test_every_check_of_our_own_baseline_can_fail():
    folder = Path(__file__).parents[2] / "regression"
    baseline = Baseline.read(folder / "gate.baseline.json")
    assert list(baseline.rows) == [row.name for row in load_study(folder / "gate.yaml").rows]
    for figures in baseline.rows.values():
        assert len(figures) == 5
        assert all(figures[name].tolerance < figures[name].expected for name in ("AP", "AP50", "loss"))
