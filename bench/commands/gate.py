"""`shipbench.gate`."""

import os
from collections.abc import Sequence
from pathlib import Path

from shipbench.datasets.errors import InputError
from shipbench.regression import accuracy, speed
from shipbench.regression.baseline import Baseline
from shipbench.regression.checks import JUNIT, SUMMARY, Check, GateResult
from shipbench.regression.revision import NoRevision, Revision
from shipbench.studies.loader import BUILTIN, study_file
from shipbench.sweep.local import Local
from shipbench.sweep.output import claimed
from shipbench.sweep.plan import RESULTS, RunOptions, make_plan
from shipbench.sweep.progress import make_console

STUDY = Path("regression", "gate.yaml")
BASELINE_SEEDS = range(8)
FEWEST_SEEDS = 3


def gate(
    study: str | Path = STUDY,
    *,
    baseline: str | Path | None = None,
    against: str | None = None,
    update: bool = False,
    only: str | None = None,
    slowdown: float = 0.07,
    data: str | Path | None = None,
    profile: str = "quick",
    seeds: Sequence[int] | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> GateResult:
    """Hold a study's accuracy against its baseline and its speed against a git revision, or `update` the baseline.

    Writes `gate.md` and `junit.xml` into `out`. `docs/ci.md` explains the arguments. Bad input raises InputError.
    """
    _check_options(study, update, only, slowdown, seeds)
    file = study_file(str(study)).resolve()
    path = _baseline_file(file, baseline)
    expected = None if update or only == "speed" else Baseline.read(path)
    if expected and expected.profile != profile:
        raise InputError(f"{path} was measured with the profile {expected.profile!r}. Give that --profile.")
    timed, revision, untimed = not update and only != "accuracy", None, ""
    try:
        revision = Revision.find(file, against) if timed else None
    except NoRevision as error:
        untimed = str(error)

    console, root = make_console(quiet), Path(out or RESULTS / ("gate" if file.stem == "gate" else f"{file.stem}-gate"))
    seeds = BASELINE_SEEDS if update and seeds is None else seeds
    checks, notes = [], []
    # Threads spin while they wait for each other, so on a shared runner two can be many times slower than one.
    with Local(device, None if os.environ.get("OMP_NUM_THREADS") else 1) as local:
        plan = make_plan(RunOptions(file, data, profile, seeds=seeds, out=root), local, console)
        with claimed(plan.folder, console):
            for name in (SUMMARY, JUNIT):  # a gate that is cut short must not leave the last one's verdict
                (plan.folder.root / name).unlink(missing_ok=True)
            if update:
                checks += accuracy.update(plan, path, local, console)
                failed = any(check.status == "failed" for check in checks)
                notes.append(f"{path} is left as it was." if failed else f"Wrote {path}. Commit it.")
            elif expected:
                checks += accuracy.hold(plan, expected, local, console)
            try:
                checks += speed.hold(plan, file, revision, slowdown, console) if revision else []
            except NoRevision as error:
                untimed = str(error)
            if untimed:
                checks.append(Check("speed", "", "speed", "skipped", f"Not compared. {untimed}"))
            findings = GateResult(plan.manifest.study.name, tuple(checks), tuple(notes))
            findings.write(plan.folder.root)
    console.print(f"Summary: {plan.folder.root / SUMMARY}; JUnit XML: {plan.folder.root / JUNIT}")
    return findings


def _check_options(
    study: str | Path, update: bool, only: str | None, slowdown: float, seeds: Sequence[int] | None
) -> None:
    if Path(study) == STUDY and not STUDY.is_file():
        raise InputError(f"There is no {STUDY} here. Run this in the project's folder, or name a study file.")
    if only not in (None, "accuracy", "speed"):
        raise InputError(f"--only: unknown part {only!r}. Give accuracy or speed.")
    if update and only == "speed":
        raise InputError("--update with --only speed has nothing to write: no speed is ever stored.")
    if not 0 < slowdown < 1:
        raise InputError(f"--slowdown: {slowdown} is not a share between 0 and 1. For 7%, give 0.07.")
    if update and seeds is not None and len(set(seeds)) < FEWEST_SEEDS:
        raise InputError(f"--update: tolerances come from the spread of the seeds. Give {FEWEST_SEEDS} or more.")


def _baseline_file(study: Path, asked: str | Path | None) -> Path:
    """Beside the study. A built-in study lies in the installed package, so its baseline goes in the current folder."""
    name = f"{study.stem}.baseline.json"
    if asked is not None:
        return Path(asked).expanduser()
    return Path(name) if study.parent == BUILTIN.resolve() else study.with_name(name)
