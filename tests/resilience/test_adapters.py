import random
import time

import psutil
import pytest

SLOW = ("yolox-tiny", "yolov7-tiny", "faster-rcnn", "yolov8-n", "yolov4-tiny", "efficientdet-d0")
KILLS = 3


@pytest.mark.parametrize("model", ["tiny", *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_a_run_killed_at_random_points_equals_an_unbroken_one(project, local, train, model):
    """The kills land anywhere in a step, or in the writing of a checkpoint."""
    study = project("tiny", images=400 if model == "tiny" else 40, mosaic=0.5, mixup=0.5, score_floor=0)
    if model != "tiny":
        options = {"sampled_proposals": 4, "test_proposals": 8} if model == "faster-rcnn" else {}
        study.write({"model": model, "options": options})
    [job], [unbroken], [again] = (study.plan(local, study.root / name).jobs for name in ("killed", "first", "second"))
    chance = random.Random(model)

    for step in sorted(chance.sample(range(1, job.recipe.steps // 2), KILLS)):
        moments = []

        def kill(_, progress, step=step, moments=moments):
            moments.append(time.monotonic())
            if progress.stage == "training" and progress.done >= step and len(moments) > 1:
                time.sleep(chance.random() * (moments[-1] - moments[-2]))
                for process in psutil.Process(local._workers[0]._server.pid).children():
                    process.kill()
                    moments.clear()

        assert "SIGKILL" in train(job, kill)

    predictions = train(job)
    assert "Resumed at step" in (job.root / "logs" / f"{job.key}.log").read_text()
    assert b"score" in predictions
    assert predictions == train(unbroken) == train(again)
    weights = {(run.root / "runs" / run.key / "weights.safetensors").read_bytes() for run in (job, unbroken, again)}
    assert len(weights) == 1
