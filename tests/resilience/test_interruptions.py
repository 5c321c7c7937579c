import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
from safetensors import SafetensorError

from shipbench.datasets.errors import InputError
from shipbench.records.folder import OutputFolder
from shipbench.sweep.output import claimed
from shipbench.sweep.progress import make_console
from shipbench.sweep.server import _failure
from shipbench.sweep.sweep import Sweep


def unbroken(study, local, train):
    return [train(job) for job in study.plan(local, study.root / "unbroken").jobs]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("number", "send"), [pytest.param(signal.SIGINT, os.killpg, marks=pytest.mark.slow), (signal.SIGKILL, os.kill)]
)
def test_a_stopped_command_leaves_no_worker_and_goes_on_where_it_was(project, local, train, number, send):
    study = project("a", "b")
    first, second = study.plan(local).jobs
    train(first)
    study.pause("b")
    command = study.command()
    study.paused("b")
    workers = psutil.Process(command.pid).children(recursive=True)
    send(command.pid, number)
    assert command.wait(180) != 0
    study.until(lambda: not any(map(is_alive, workers)))
    assert workers
    assert "Traceback" not in study.output
    assert [entry.status for entry in study.out.manifest().entries] == ["done", "pending"]

    study.release("b")
    resumed = [train(first), train(second)]
    assert study.steps_taken("a") == study.steps_taken("b") == study.steps
    assert not study.out.unfinished(second.key).exists()
    assert resumed == unbroken(study, local, train)


def test_a_full_disk_fails_the_run_and_keeps_its_last_checkpoint(project, local, train):
    study = project("a")
    [job] = study.plan(local).jobs
    (study.root / "full").touch()
    assert "Make room, and run the same command again" in train(job)
    assert [file.name for file in study.out.unfinished(job.key).iterdir()] == ["checkpoint.pt"]

    (study.root / "full").unlink()
    resumed = train(job)
    assert study.steps_taken("a") == study.steps + 1
    assert [resumed] == unbroken(study, local, train)


def test_a_disk_that_fills_at_the_weights_says_so():
    assert "No space left on device. Make room" in str(_failure(SafetensorError("I/O error: (os error 28)")))


def test_a_damaged_checkpoint_costs_only_time(project, local, train):
    study = project("a")
    [job] = study.plan(local).jobs
    study.out.unfinished(job.key).mkdir(parents=True)
    (study.out.unfinished(job.key) / "checkpoint.pt").write_bytes(b"PK\3\4 cut short")
    assert [train(job)] == unbroken(study, local, train)


def test_a_second_command_waits_and_trains_nothing_again(project, local, capsys):
    study = project("a")
    study.pause("a")
    first = study.command()
    study.paused("a")

    def second():
        sweep = Sweep(study.plan(local), make_console())
        with claimed(study.out, sweep.console):
            sweep.carry_out(local, local, None)
        return sweep.manifest

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(second)
        try:
            study.until(lambda: "Waiting for another command" in capsys.readouterr().err)
        finally:
            study.release("a")
        assert [entry.status for entry in waiting.result().entries] == ["done"]
    assert first.wait(180) == 0
    assert study.steps_taken("a") == study.steps


def test_rows_that_fail_say_why_and_the_others_finish(project):
    study = project()
    troubles = {"memory": "memory", "killed": "killed", "diverged": "nan", "sound": None}
    study.write(*(study.row(name, trouble=trouble) for name, trouble in troubles.items()))
    assert study.command().wait(180) == 1
    entries = {entry.row: entry for entry in study.out.manifest().entries}
    for name, reason in (("memory", "out of memory"), ("killed", "SIGKILL"), ("diverged", "not finite at step 1")):
        log = study.out.root / entries[name].log
        assert reason in entries[name].reason
        assert log.is_file()
        assert str(log) in study.output
    results = pd.read_csv(study.out.root / "results.csv").set_index("model")
    assert list(results["status"][list(troubles)]) == ["failed", "failed", "failed", "done"]
    assert results["fps"]["sound"] > 0


def test_a_folder_with_someone_elses_results_is_refused(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="not shipbench's"), claimed(OutputFolder(tmp_path), make_console()):
        pass
