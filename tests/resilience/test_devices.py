from dataclasses import replace
from threading import Barrier

from shipbench.sweep.local import Local


def test_runs_train_side_by_side_and_are_timed_alone(project, local, monkeypatch):
    """Two CPU workers stand in for two GPUs."""
    study = project()
    study.write(study.row("a"), study.row("b"), study.row("c", trouble="nan"))
    a, b, c = study.plan(local).jobs
    both_training = Barrier(2, timeout=240)

    def watch(job, progress):
        if (progress.stage, progress.done) == ("training", 1):
            both_training.wait()

    with Local("cpu") as executor:
        machine = replace(executor.machine(), devices=("cpu", "cpu"))
        monkeypatch.setattr(executor, "machine", lambda: machine)
        failures = dict(executor.execute([a, b, c], watch))
        executor.time([a, b], lambda _: None)

    assert (failures[a], failures[b]) == (None, None)
    assert "not finite" in failures[c]
    assert study.out.record(a.key).train_seconds is None  # it shared its device
    assert study.out.timing(a.key).fps > 0
    assert study.out.timing(b.key).fps > 0
