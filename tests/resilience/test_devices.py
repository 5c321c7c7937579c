"""Runs side by side."""

from threading import Barrier

from shipbench.sweep.local import Local


def test_runs_side_by_side_give_what_they_give_in_turn_and_one_short_of_memory_goes_alone(project, local, train):
    study = project()
    study.write(study.row("a"), study.row("b", trouble="crowded"), study.row("c", trouble="nan"))
    a, b, c = study.plan(local).jobs
    both_training, waited = Barrier(2, timeout=240), set()

    def watch(job, progress):
        if job is not c and progress.stage == "training" and job not in waited:
            waited.add(job)
            both_training.wait()

    with Local("cpu", jobs=2) as executor:
        endings = list(executor.execute([a, b, c], watch))

    assert endings[-1] == (b, None)
    assert dict(endings)[a] is None
    assert "not finite" in dict(endings)[c]
    assert study.out.record(a.key).train_seconds is None  # two runs shared the one core
    assert study.steps_taken("b") == study.steps  # it went on from its checkpoint
    for job, again in zip((a, b), study.plan(local, study.root / "in-turn").jobs, strict=False):
        assert train(again) == (study.out.run(job.key) / "predictions.json").read_bytes()
