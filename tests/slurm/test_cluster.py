"""A real Slurm with two nodes on loopback: `nox -s slurm`."""

import json

import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def jobs(study):
    ids = json.loads((study.out.root / "slurm" / "jobs.json").read_text())["ids"]
    return {entry.row: ids.get(entry.key) for entry in study.out.manifest().entries}


def results(study):
    return pd.read_csv(study.out.root / "results.csv").set_index("model")


def test_a_study_equals_a_local_one_through_a_requeue_a_time_out_and_a_closed_shell(cluster, project):
    local, remote = project("local", "a", "b"), project("remote", "a", "b")
    assert local.command().wait() == 0

    remote.pause("a")
    remote.pause("b")
    options = ("--executor", "slurm", "--partition", "both", "--time", "2")
    first = remote.command(*options, prefix=cluster.prefix)
    remote.paused("a")
    remote.paused("b")
    submitted = jobs(remote)
    assert len({job.partition("_")[0] for job in submitted.values()}) == 1
    assert sorted(cluster.ask("squeue", "--noheader", "--format", "%N").split()) == ["one", "two"]

    first.kill()
    first.wait()
    second = remote.command(*options, prefix=cluster.prefix)
    remote.until(lambda: remote.output.count("Training in Slurm job") == 2)
    assert jobs(remote) == submitted

    # The first job is killed and requeued by hand. The second stands still until its time is up.
    cluster.ask("scontrol", "requeue", submitted["a"])
    for row, job in submitted.items():
        log = remote.out.root / "slurm" / f"{job}_0_log.out"
        remote.until(lambda log=log: log.read_text().count("Starting with") > 1)
        remote.release(row)
    assert second.wait() == 0, remote.output

    assert "timed-out" in (remote.out.root / "slurm" / f"{submitted['b']}_0_log.out").read_text()
    for entry in remote.out.manifest().entries:
        assert "Resumed at step 6" in remote.out.log_file(entry.key).read_text()
        assert remote.steps_taken(entry.row) == remote.steps
    assert remote.predictions() == local.predictions()
    assert results(remote)["AP50"].equals(results(local)["AP50"])
    assert results(remote)["AP50"].min() > 0
    assert results(remote)["fps"].min() > 0


def test_a_cancelled_job_and_a_failed_run_fail_their_rows_alone(cluster, project):
    study = project("study")
    study.write(study.row("cancelled"), study.row("diverged", trouble="nan"), study.row("sound"))
    study.pause("cancelled")
    command = study.command("--executor", "slurm", prefix=cluster.prefix)
    study.paused("cancelled")
    cluster.ask("scancel", "--full", "--signal", "KILL", jobs(study)["cancelled"])
    assert command.wait() == 1
    assert list(results(study)["status"]) == ["failed", "failed", "done"]
    assert "not finite" in results(study)["reason"]["diverged"]


def test_a_job_that_slurm_refuses_is_bad_input(cluster, project):
    study = project("study", "a")
    assert study.command("--executor", "slurm", "--partition", "none", prefix=cluster.prefix).wait() == 2
    assert "invalid partition" in study.output
