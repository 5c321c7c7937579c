from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shipbench.records.folder import OutputFolder
from shipbench.studies.costs import Cost
from shipbench.sweep import machine as machines
from shipbench.sweep.machine import Machine
from shipbench.sweep.schedule import kept_schedule, schedule


@dataclass(frozen=True, eq=False)
class Run:
    key: str
    cost: Cost
    record: SimpleNamespace
    root: object = None
    threads: int = 1
    alone: bool = True


def runs(*seconds, memory=1.0, root=None):
    return [Run(f"run{index}", Cost(own, memory), SimpleNamespace(seed=0), root) for index, own in enumerate(seconds)]


def cpu(cores, memory=64):
    return Machine("cpu", ("cpu",), ("fp32",), cores, memory)


def threads(planned):
    return [job.threads for job in planned.jobs]


@pytest.mark.parametrize(
    ("seconds", "cores", "asked", "expected"),
    [
        ((100,), 8, None, [8]),
        ((100,) * 4, 2, None, [1, 1, 1, 1]),
        ((100,) * 3, 2, None, [1, 1, 2]),
        ((100,) * 4, 16, None, [4, 4, 4, 4]),
        ((10, 1000, 10), 2, None, [2, 1, 1]),
        ((100,) * 4, 2, 1, [2, 2, 2, 2]),
        ((100,) * 4, 2, 4, [1, 1, 1, 1]),
    ],
)
def test_a_run_gets_more_threads_only_where_cores_would_idle(seconds, cores, asked, expected):
    assert threads(schedule(runs(*seconds), cpu(cores), asked)) == expected


def test_the_longest_runs_start_first():
    planned = schedule(runs(30, 30, 60), cpu(2), None)
    assert [job.cost.seconds for job in planned.jobs] == [60, 30, 30]
    assert planned.seconds == pytest.approx(60)


def test_no_more_runs_go_at_a_time_than_fit_in_memory():
    planned = schedule(runs(*[100] * 8, memory=3), cpu(8, memory=8), None)
    assert (planned.slots, set(threads(planned))) == (2, {4})


def test_one_large_run_does_not_make_the_small_ones_go_in_turn():
    jobs = [*runs(*[100] * 4), Run("large", Cost(500, 16), SimpleNamespace(seed=0), None)]
    planned = schedule(jobs, cpu(2, memory=23), None)
    assert (planned.slots, threads(planned)) == (2, [2, 1, 1, 1, 1])
    assert schedule(jobs, cpu(2, memory=23), None, {"large": 1}).slots == 1


def test_a_gpu_takes_several_runs_whose_times_then_do_not_count():
    gpus = Machine("cuda", ("cuda:0", "cuda:1"), ("bf16",), cores=16, memory=128, gpu_memory=80)
    crowded, sparse = (schedule(runs(*[100] * count), gpus, None) for count in (20, 2))
    assert (crowded.slots, sparse.slots) == (8, 2)
    assert (crowded.jobs[0].alone, sparse.jobs[0].alone) == (False, True)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 1000), min_size=1, max_size=12), st.integers(1, 16))
def test_a_schedule_is_never_slower_than_runs_in_turn_on_all_cores(seconds, cores):
    planned = schedule(runs(*seconds), cpu(cores), None)
    assert sorted(job.cost.seconds for job in planned.jobs) == sorted(seconds)
    assert sum(seconds) / cores <= planned.seconds + 1e-6
    assert planned.seconds <= 1.03 * schedule(runs(*seconds), cpu(cores), 1).seconds


def test_a_stopped_command_goes_on_with_the_threads_that_it_planned(tmp_path, monkeypatch):
    first, second = runs(100, 100, root=tmp_path)
    assert threads(kept_schedule([first, second], cpu(2), None)) == [1, 1]
    monkeypatch.setattr(OutputFolder, "has_run", lambda _, key: key == first.key)
    assert threads(kept_schedule([second], cpu(2), None)) == [1]

    checkpoint = OutputFolder(tmp_path).checkpoint_file(second.key)
    checkpoint.parent.mkdir()
    checkpoint.touch()
    assert threads(kept_schedule([second], cpu(8), 1)) == [1]
    checkpoint.unlink()
    assert threads(kept_schedule([second], cpu(8), None)) == [8]


def test_a_containers_memory_and_the_users_threads_are_limits(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("300000000\n")
    monkeypatch.setattr(machines, "MEMORY_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    found = machines.probe(None, "cpu")
    assert (found.cores, found.memory) == (3, 0.3)
