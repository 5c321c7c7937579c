"""What `run` decides for itself: the rows that fit the time, the number of seeds, and a search's settings."""

import sys
import time
from dataclasses import replace

import pytest
import yaml
from rich.console import Console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import shipbench
from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder
from shipbench.records.schema import Search, SearchTrial
from shipbench.sweep.plan import RunOptions, make_plan
from shipbench.sweep.recording import complete
from shipbench.sweep.within import REPORT_SECONDS, Budget, minutes_of
from shipbench.training import monitor


def add(study, **keys):
    study.study.write_text(yaml.safe_dump(yaml.safe_load(study.study.read_text()) | keys))


@pytest.fixture
def table3(shapes, local, tmp_path):
    return make_plan(RunOptions("table3", data=shapes, out=tmp_path, seeds=[0, 1]), local, Console(quiet=True))


def budget_of(seconds, local, always=()):
    budget = Budget((seconds + REPORT_SECONDS) / 60, time.monotonic(), always, local, Console(quiet=True))
    budget.pace = 1.0
    return budget


def test_the_proposed_model_and_its_baseline_come_first_and_then_the_cheapest_rows(table3, local):
    def rows(seconds, always=()):
        jobs = budget_of(seconds, local, always).choose(table3, list(table3.jobs))
        names = [table3.jobs[job].name for job in jobs]
        assert all(names.count(name) == 2 for name in names)
        return set(names)

    cost = {row.name: 2 * job.cost.seconds for job, row in table3.jobs.items()}
    pair = {"afmsffnet", "yolox-tiny"}
    cheapest, enough = min(cost.keys() - pair, key=cost.get), 1.05 * sum(map(cost.get, pair))
    assert rows(enough) == pair
    assert rows(enough + 1.05 * cost[cheapest]) == pair | {cheapest}
    assert rows(1, always=["centernet"]) == {"centernet"}
    assert len(rows(2 * sum(cost.values()))) == 15


def test_a_row_that_would_no_longer_end_in_time_is_not_begun(table3, local):
    budget = budget_of(1e6, local)
    chosen = budget.choose(table3, list(table3.jobs))
    begun, other = ([job for job in chosen if table3.jobs[job].name == name] for name in ("ssd", "fcos"))
    assert budget.allows(begun[0])
    budget.deadline = time.monotonic()
    assert budget.allows(begun[1])
    assert not budget.allows(other[0])


@pytest.mark.parametrize("within", ["soon", "0", "-3", "nan", "inf"])
def test_minutes_that_are_none_are_refused(within):
    with pytest.raises(shipbench.InputError, match="--within"):
        minutes_of(within)


def test_a_users_own_row_is_always_trained_and_the_command_for_the_rest_is_given(project, capsys):
    study = project()
    study.write(study.row("a"), "yolov3-tiny")
    outcome = shipbench.run(study.study, out=study.out.root, within=0.01)
    assert dict(zip(outcome.results["model"], outcome.results["status"], strict=True)) == {
        "a": "done",
        "yolov3-tiny": "pending",
    }
    assert not outcome.failed
    assert f"shipbench run {study.study} --within none --out {study.out.root}" in capsys.readouterr().err


def test_a_search_gives_every_row_the_same_trials_and_trains_it_with_the_best(project):
    study = project("a", "b")
    add(study, split="2:1:1", tune={"share": 0.5, "factors": {"lr": [1e-6, 1], "size": [1]}})
    shipbench.run(study.study, out=study.out.root, quiet=True)
    manifest, trials = study.out.manifest(), OutputFolder(study.out.root / "tuning").manifest()
    assert not set(trials.data.paths) & set(manifest.data.paths)
    assert study.steps_taken("a") == study.steps_taken("b") == 2 * study.steps // 2 + study.steps
    for search, entry in zip(manifest.searches, manifest.entries, strict=True):
        assert sorted(trial.settings["lr"] for trial in search.trials) == [6e-9, 6e-3]
        assert search.best.AP == max(trial.AP for trial in search.trials)
        assert study.out.record(entry.key).recipe.lr == search.best.settings["lr"]


def test_only_a_number_at_an_end_of_its_range_is_at_an_edge():
    def edges(best):
        grid = [{"lr": lr, "size": size, "flips": flips} for lr in (1, 2, 3) for size in (64,) for flips in ("a", "b")]
        trials = [SearchTrial(settings=one, AP=None if one["lr"] != best else 0.5) for one in grid]
        return Search(row="a", images=1, trials=trials).edges

    assert (edges(1), edges(2), edges(3)) == (["lr"], [], ["lr"])


def test_seeds_are_added_until_the_interval_is_narrow_or_the_budget_ends(project):
    study = project(images=8)
    study.write(study.row("a"), study.row("b") | {"recipe": {"lr": 0.05}})
    add(study, seeds="auto", max_seeds=6, margin=0.0001, split="4:1:7")
    results = shipbench.run(study.study, out=study.out.root, quiet=True).results
    assert results.groupby("model")["seed"].agg(list).to_dict() == {"a": [*range(6)], "b": [*range(6)]}
    add(study, margin=100)
    assert len(shipbench.run(study.study, out=study.out.root, quiet=True).results) == 10
    assert study.steps_taken("a") == 6 * 2


def test_validation_ap_is_that_of_the_evaluator_and_changes_no_result(project, local, train, monkeypatch):
    study = project("a", images=4 * 130)
    [job] = study.plan(local).jobs
    monkeypatch.setattr(monitor, "SHARE", 1e6)
    monkeypatch.syspath_prepend(study.root)
    monkeypatch.delitem(sys.modules, "tiny", raising=False)
    monkeypatch.delenv("SHIPBENCH_CHECKPOINT_SECONDS")
    job = replace(job, val=job.test)
    study.out.log_file(job.key).parent.mkdir(parents=True)
    complete(lambda _: None, job, "cpu")
    curve, predictions = study.out.record(job.key).curve, study.out.run(job.key) / "predictions.json"
    assert [point.val_ap50 is None for point in curve] == [False] * 3
    assert 0.05 < curve[-1].val_ap50 == pytest.approx(shipbench.evaluate(predictions, study.data).AP50, abs=0.01)
    assert train(replace(job, val=(), root=study.root / "unwatched")) == predictions.read_bytes()
    events = EventAccumulator(str(study.out.events("a", job.key))).Reload().Scalars("val/AP50")
    assert [(event.step, event.value) for event in events] == [
        (point.images, pytest.approx(point.val_ap50)) for point in curve
    ]


def test_a_time_limit_is_refused_where_the_study_itself_asks_for_a_search(project):
    study = project("a")
    add(study, split="2:1:1", tune={})
    with pytest.raises(InputError, match="--within cannot foresee"):
        shipbench.run(study.study, out=study.out.root, within=5, quiet=True)
