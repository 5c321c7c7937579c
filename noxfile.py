"""Every session shares one reused environment, since torch is several GB, and passes on what follows `--`."""

import hashlib
import shutil
import sys
from pathlib import Path

import nox

nox.needs_version = ">=2024.4.15"
nox.options.sessions = ["tests", "lint"]

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".nox" / "shared"
BIN = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin")
STUDIES = sorted(path.stem for path in (ROOT / "bench/studies/builtin").glob("*.yaml"))


def install(session):
    """Make the shared environment, if it is missing or out of date."""
    inputs = [(ROOT / file).read_bytes() for file in ("pyproject.toml", "constraints.txt")]
    wanted = hashlib.sha256(b"".join([bytes(ROOT), *inputs])).hexdigest()
    stamp = ENVIRONMENT / "installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        session.run(sys.executable, "-m", "venv", ENVIRONMENT)
        session.run(BIN / "python", "-m", "pip", "install", "-q", "-c", "constraints.txt", "-e", ".[dev]")
        stamp.write_text(wanted)


def tool(session, name, *arguments, **options):
    install(session)
    session.run(BIN / name, *arguments, **options)


def shipbench(session, *arguments):
    """From the folder that nox was called in, so that the user's relative paths mean what they say."""
    install(session)
    with session.chdir(session.invoked_from):
        session.run(BIN / "shipbench", *arguments)


def add_study_session(study):
    def reproduce(session):
        shipbench(session, "run", study, *session.posargs)

    reproduce.__doc__ = f"Run the study {study}; arguments go to `shipbench run`."
    nox.session(reproduce, python=False, name=f"reproduce_{study.replace('-', '_')}")


for study in STUDIES:
    add_study_session(study)


@nox.session(python=False)
def reproduce_all(session):
    """Run every built-in study, sharing equal runs, and name the datasets that are missing."""
    shipbench(session, "run", "all", *session.posargs)


@nox.session(python=False)
def published(session):
    """Rebuild the published results from their records, and write their tables into the manual."""
    tool(session, "python", "docs/tables.py")


@nox.session(python=False)
def tests(session):
    """The tests. Those on real data run when $SHIPBENCH_DATA holds it."""
    spread = "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"  # a file's tests share what its fixtures train
    tool(session, "pytest", *spread, *session.posargs, env={"OMP_NUM_THREADS": "1"})


@nox.session(python=False)
def slow_tests(session):
    """The heavy models' overfitting, and the coverage of the intervals in 2,000 trials."""
    tool(session, "pytest", "-m", "slow", "--ignore", "tests/slurm", *session.posargs)


@nox.session(python=False)
def slurm(session):
    """A study on a real two-node Slurm, on loopback. Needs root, and slurmctld, slurmd, slurm-client and iproute2."""
    tool(session, "pytest", "-m", "slow", "tests/slurm", *session.posargs)


@nox.session(python=False)
def regression(session):
    """The gate on accuracy and speed; arguments go to `shipbench gate`."""
    shipbench(session, "gate", *session.posargs)


@nox.session(python=False)
def perf(session):
    """shipbench against the stock tools, side by side. Give it a quiet machine."""
    tool(session, "python", "tests/perf/peers.py", *session.posargs)


@nox.session(python=False)
def gpu(session):
    """The CUDA tests, and the races with the stock trainers and predictors on the first GPU."""
    tool(session, "pytest", "-n", "4", "tests/cuda", env={"OMP_NUM_THREADS": "1"})
    tool(session, "python", "tests/perf/peers.py", "--gpu", *session.posargs)


@nox.session(python=False)
def lint(session):
    """ruff on all code; strict mypy and the import contracts on the source."""
    tool(session, "ruff", "check", *session.posargs)
    tool(session, "ruff", "format", "--check")
    # Static tools cannot follow an editable install's mapping of five folders to one package, so they get a copy.
    staged = ROOT / ".nox" / "staged"
    shutil.rmtree(staged / "shipbench", ignore_errors=True)
    shutil.copytree(ROOT / "bench", staged / "shipbench")
    for folder in ("baselines", "datasets", "proposed", "reports"):
        shutil.copytree(ROOT / folder, staged / "shipbench" / folder)
    with session.chdir(staged):
        session.run(BIN / "mypy", "--config-file", ROOT / "pyproject.toml", "-p", "shipbench")
        session.run(BIN / "lint-imports", "--config", ROOT / "pyproject.toml")
