"""`shipbench run all`."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from shipbench.datasets.errors import InputError, MissingDataset
from shipbench.records.folder import OutputFolder
from shipbench.running.command import Command
from shipbench.running.plan import RESULTS, Choices, default_folder
from shipbench.running.sweep import Outcome
from shipbench.studies.document import nearest
from shipbench.studies.loading import builtin_studies, load_study


def run_every_study(command: Command, choices: Choices, share: Path | None) -> Outcome:
    """Each built-in study in a folder of its own. One whose dataset is missing does not stop the others."""
    root = Path(choices.out or RESULTS).expanduser()
    outcomes: dict[str, Outcome] = {}
    skipped: dict[str, str] = {}
    for name, own in _each_study(choices).items():
        try:
            outcomes[name] = command.run(replace(own, out=root / default_folder(own).name), share or root)
        except MissingDataset as error:
            if choices.data is not None:
                raise
            skipped[name] = str(error)

    notes = [f"{name} was skipped: {reason}" for name, reason in skipped.items()]
    if not outcomes:
        raise MissingDataset("\n".join(notes))
    for name, outcome in outcomes.items():
        data = None if command.dry_run else OutputFolder(outcome.folder).manifest().data
        if data and data.fallback:
            notes.append(f"{name} ran on the dataset {data.name!r} instead of its own: {data.fallback}")
        notes += [f"{name}: {entry.row} failed. Log: {outcome.folder / str(entry.log)}" for entry in outcome.failed]
    command.console.print("\n".join([f"\nStudies in {root}: {', '.join(outcomes)}.", *notes]))
    results = pd.concat({name: outcome.results for name, outcome in outcomes.items()}, names=["study"])
    failed = tuple(entry for outcome in outcomes.values() for entry in outcome.failed)
    return Outcome(root, results.reset_index("study").reset_index(drop=True), failed, skipped)


def _each_study(choices: Choices) -> dict[str, Choices]:
    """The studies that reproduce a table on public data come first. `models` keeps the rows that each study has."""
    studies = sorted(map(load_study, builtin_studies()), key=lambda study: study.paper_data is None)
    rows = {study.name: [row.name for row in study.rows] for study in studies}
    if choices.models is None:
        return {name: replace(choices, study=name) for name in rows}
    known = dict.fromkeys(row for own in rows.values() for row in own)
    for model in choices.models or [""]:
        if model not in known:
            raise InputError(f"--models: no built-in study has a row {model!r}. {nearest(model, known)}")
    kept = {name: [row for row in own if row in choices.models] for name, own in rows.items()}
    return {name: replace(choices, study=name, models=models) for name, models in kept.items() if models}
