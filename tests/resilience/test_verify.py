from contextlib import nullcontext

import pytest

import shipbench
from shipbench.commands import verify as verifying


@pytest.fixture
def recorded(project, local, train, monkeypatch):
    monkeypatch.setattr(verifying, "Local", lambda *_: nullcontext(local))
    study = project("a")
    [job] = study.plan(local).jobs
    train(job)
    return study, study.out.run(job.key)


def test_an_unchanged_run_is_repeated_exactly(recorded):
    study, run = recorded
    found = shipbench.verify(run)
    assert found.same
    assert found.environment == ()
    assert study.steps_taken("a") == 2 * study.steps


def test_changed_code_and_libraries_are_reported_with_the_result(recorded):
    study, run = recorded
    study.edit("tiny.py", "(corners + outputs[..., 1:]) * CELL", "(corners + 3 * outputs[..., 1:]) * CELL")
    study.edit(run / "run.json", '"torch": "', '"torch": "0.')
    found = shipbench.verify(run)
    assert not found.same
    assert {difference.name for difference in found.environment} == {"code", "torch"}
    assert {"weights.safetensors", "predictions.json"} <= {difference.name for difference in found.result}


def test_edited_predictions_do_not_verify(recorded):
    _, run = recorded
    (run / "predictions.json").write_text("[]")
    with pytest.warns(UserWarning, match="predictions.json"):
        found = shipbench.verify(run)
    assert not found.same
    assert "weights.safetensors" not in found.text()


def test_the_record_is_never_taken_for_its_own_repetition(recorded):
    study, run = recorded
    with pytest.raises(shipbench.InputError, match="nothing would be repeated"):
        shipbench.verify(run, out=study.out.root)
