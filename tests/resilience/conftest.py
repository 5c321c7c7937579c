import runpy
from functools import partial
from pathlib import Path

import pytest

from shipbench.sweep.local import Local

Project = runpy.run_path(str(Path(__file__).with_name("project.py")))["Project"]


@pytest.fixture(scope="session")
def shapes(tmp_path_factory, draw_shapes):
    return draw_shapes(tmp_path_factory.mktemp("shapes"))


@pytest.fixture
def project(tmp_path, shapes, monkeypatch):
    """`project("a", "b")` is a study with those rows."""
    monkeypatch.setenv("SHIPBENCH_CHECKPOINT_SECONDS", "0")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return partial(Project, tmp_path / "project", shapes)


@pytest.fixture(scope="session")
def make_study(tmp_path_factory, shapes):
    """A project that outlasts one test."""
    return lambda *labels, **recipe: Project(tmp_path_factory.mktemp("project"), shapes, *labels, **recipe)


@pytest.fixture(scope="session")
def local():
    """One worker for all the tests, so that torch is imported once. It saves a checkpoint after every step."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHIPBENCH_CHECKPOINT_SECONDS", "0")
        executor = Local("cpu", threads=1)
        executor.machine()
        # The process that lasts starts at the first forked task, and takes the environment of that moment.
        executor._workers[0].call("shipbench.sweep.machine:probe", "cpu", preload=())
    with executor:
        yield executor


@pytest.fixture
def train(local):
    """Make a job's record. Returns its predictions, or the reason that it failed."""

    def complete(job, watch=lambda *_: None):
        failure = local.complete(job, watch)
        return failure or (job.root / "runs" / job.key / "predictions.json").read_bytes()

    return complete
