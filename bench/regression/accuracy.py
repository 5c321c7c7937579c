"""Run a study, and hold its figures against the baseline or make them the baseline."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.console import Console

from shipbench.records.folder import write
from shipbench.regression.baseline import MEASURES, Band, Baseline, Runs, bands, identity, measure
from shipbench.regression.checks import Check
from shipbench.sweep.local import Local
from shipbench.sweep.plan import Plan
from shipbench.sweep.sweep import Sweep

TOO_NOISY = "This check cannot fail: the baseline's seeds score too little, or differ too much."
IF_MEANT = "If that is meant, run the gate with --update."


def hold(plan: Plan, baseline: Baseline, local: Local, console: Console) -> list[Check]:
    split = f"{plan.manifest.data.name} {identity(plan.planner.split, plan.planner.data)}"
    if not split.endswith(f" {baseline.split}"):
        detail = f"The images, labels or split changed: {split}, not {baseline.data} {baseline.split}. {IF_MEANT}"
        return [Check("accuracy", "", "split", "failed", detail)]
    runs, failures = _run(plan, local, console)
    rows = [row.name for row in plan.manifest.study.rows]
    checks = [Check("accuracy", "", "split", "passed", split), *failures]
    for row in dict.fromkeys([*rows, *baseline.rows]):
        if row not in rows or not baseline.rows.get(row):
            lacking = "baseline" if row in rows else "study"
            checks.append(Check("accuracy", row, "row", "failed", f"The {lacking} lacks this row. {IF_MEANT}"))
        elif row in runs:
            checks += [compare(row, name, band, runs[row]) for name, band in baseline.rows[row].items()]
            checks += _unguarded(row, baseline.rows[row])
    return checks


def compare(row: str, name: str, band: Band, seeds: Sequence[Mapping[str, float]]) -> Check:
    """The mean over `seeds` against one band."""
    kind, value = MEASURES[name], fmean(seed.get(name, math.nan) for seed in seeds)
    low, high = kind.limits(band)
    allowed = f"{kind.show(low)} to {kind.show(high)}" if kind.two_sided else f"{kind.show(low)} or more"
    shown = kind.show(value) if math.isfinite(value) else "Not a number"
    detail = f"{shown}; expected {kind.show(band.expected)}, allowed {allowed}."
    if value > high and not kind.two_sided:
        detail += " Better than the baseline: --update would keep the gain."
    holds = math.isfinite(value) and low <= value and (value <= high or not kind.two_sided)
    if holds and not kind.can_fail(band):
        return Check("accuracy", row, name, "skipped", f"{shown}. {TOO_NOISY}")
    return Check("accuracy", row, name, "passed" if holds else "failed", detail)


def _unguarded(row: str, figures: Mapping[Any, Band]) -> list[Check]:
    if any(name in figures and MEASURES[name].can_fail(figures[name]) for name in ("AP", "AP50")):
        return []
    detail = (
        "No check of its accuracy can fail, since the baseline allows an AP of nothing. "
        "Train for longer, and measure it again with --update."
    )
    return [Check("accuracy", row, "baseline", "failed", detail)]


def update(plan: Plan, path: Path, local: Local, console: Console) -> list[Check]:
    """Write the baseline, unless a run failed."""
    runs, failures = _run(plan, local, console)
    if failures:
        return failures
    records = [plan.folder.record(job.key) for job in plan.jobs]
    baseline = Baseline(
        profile=plan.manifest.profile,
        data=plan.manifest.data.name,
        split=identity(plan.planner.split, plan.planner.data),
        seeds=tuple(dict.fromkeys(entry.seed for entry in plan.manifest.entries)),
        hardware=records[0].hardware if records else None,
        precision=next((record.recipe.precision for record in records if record.recipe), None),
        rows=bands(runs),
    )
    if not (unguarded := [check for row, figures in baseline.rows.items() for check in _unguarded(row, figures)]):
        write(baseline, path)
    return [*_described(baseline), *unguarded]


def _described(baseline: Baseline) -> Iterator[Check]:
    for row, figures in baseline.rows.items():
        for name, band in figures.items():
            kind = MEASURES[name]
            detail = f"{kind.show(band.expected)}, with a tolerance of {kind.show(band.tolerance)}."
            if kind.can_fail(band):
                yield Check("accuracy", row, name, "passed", detail)
            else:
                yield Check("accuracy", row, name, "skipped", f"{detail} {TOO_NOISY}")


def _run(plan: Plan, local: Local, console: Console) -> tuple[Runs, list[Check]]:
    """The figures of the rows whose every seed has a result, and a failed check for each run that has none."""
    sweep = Sweep(plan, console)
    sweep.carry_out(local, local, None)
    runs: dict[str, list[dict[str, float]]] = {}
    failures = []
    for entry in sweep.manifest.entries:
        if entry.status != "done":
            reason = f"{entry.reason} Log: {plan.folder.log_file(entry.key)}"
        elif "AP" not in (figures := measure(plan.folder, entry.key, plan.planner.split)):
            reason = "AP is not a number, since no test image has an object."
        else:
            runs.setdefault(entry.row, []).append(figures)
            continue
        failures.append(Check("accuracy", entry.row, f"seed {entry.seed}", "failed", reason))
    broken = {check.row for check in failures}
    return {row: seeds for row, seeds in runs.items() if row not in broken}, failures
