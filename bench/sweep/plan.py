"""What a command is going to run: its options, checked, and turned into a manifest and jobs."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
from rich.console import Console

from shipbench.analysis.seeds import LOOK
from shipbench.datasets.dataset import Split
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.named_groups import with_groups
from shipbench.datasets.splits import make_split
from shipbench.evaluation.matching import detection_limit
from shipbench.records.folder import OutputFolder, refuse_inside
from shipbench.records.job import Job
from shipbench.records.schema import Entry, Manifest
from shipbench.studies.catalog import CATALOG
from shipbench.studies.document import nearest
from shipbench.studies.framing import VANISHING
from shipbench.studies.loader import StudySource, builtin_studies, load_study, study_file
from shipbench.studies.profiles import ResolvedProfile
from shipbench.studies.recipe import Recipe, box_sizes
from shipbench.studies.row import Row
from shipbench.studies.schema import Study
from shipbench.sweep.anchor_study import study_anchors
from shipbench.sweep.data import choose_dataset, describe, on_validation
from shipbench.sweep.extra_sets import extra_sets
from shipbench.sweep.local import Executor
from shipbench.sweep.planner import Imported, Planner, read_imported

RESULTS = Path("results")
MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `shipbench.run` that decide what is run."""

    study: StudySource
    data: str | Path | None = None
    profile: str = "quick"
    models: Sequence[str] | None = None
    seeds: Sequence[int] | Literal["auto"] | None = None
    steps: int | None = None
    out: str | Path | None = None
    start: str | None = None
    split: str | None = None
    validate: bool = False
    groups: str | Path | None = None
    dry_run: bool = False
    amend: Callable[[Study], Study] = lambda study: study  # a search puts in its trials, and then its outcome
    counts: Mapping[str, int] = field(default_factory=dict)  # the seeds that `seeds: auto` has come to, by row


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    planner: Planner
    jobs: dict[Job, Row]  # one for each key, in the order to run them: a whole table for one seed, then the next seed
    imported: tuple[Imported, ...]
    growing: frozenset[str]  # the rows whose seeds are `auto`

    @property
    def folder(self) -> OutputFolder:
        return self.planner.folder

    def summary(self, pending: int) -> str:
        manifest, data = self.manifest, self.manifest.data
        counts = ", ".join(f"{count:,} {part}" for part, count in data.counts.items())
        advice = f" {self.planner.split.advice}" if self.planner.split.advice else ""
        return (
            f"{manifest.study.name} ({manifest.profile}) on {data.name}: {counts} images; {data.dropped:,} dropped "
            f"for sharing ground with test.{advice}\n{pending} of {len(self.jobs)} runs to do, in {self.folder.root}."
        )


def default_folder(choices: RunOptions) -> Path:
    return RESULTS / f"{study_file(choices.study).stem}-{choices.profile}{'-validation' * choices.validate}"


def make_plan(choices: RunOptions, executor: Executor, console: Console) -> Plan:
    """Nothing is written, but a missing dataset is fetched, and so are first weights whose digest is not known."""
    study = choices.amend(load_study(choices.study))
    settings = ResolvedProfile.of(study, choices.profile)
    rows = _installed(_chosen_rows(study, choices.models), choices, console)
    asked = {row.name: settings.seeds(row) if choices.seeds is None else choices.seeds for row in rows}
    seeds = {name: range(choices.counts.get(name, LOOK)) if own == "auto" else own for name, own in asked.items()}
    if not all(own and all(0 <= seed <= MAX_SEED for seed in own) for own in seeds.values()):
        raise InputError(f"--seeds: give whole numbers from 0 to {MAX_SEED}, such as 0,1,2; or auto.")
    if choices.steps is not None and choices.steps < 1:
        raise InputError(f"--steps: {choices.steps} is too few. Give 1 or more.")

    dataset, where, fallback = choose_dataset(study, choices.data)
    if fallback:
        console.print(f"{fallback}\nUsing the dataset {dataset.name!r} instead. Nothing is compared with the paper.")
    folder = OutputFolder(Path(choices.out or default_folder(choices)).expanduser())
    refuse_inside(folder.root, dataset, "--out")
    policy, trains = choices.split or study.split, any(not (row.checkpoint or row.predictions) for row in rows)
    split = make_split(with_groups(dataset, choices.groups or study.groups), policy, trains=trains)
    if trains and all(sample.crowd.all() for sample in split.train):
        raise InputError(f"{where}: no training image has an object. Check the labels with `shipbench audit`.")
    whole, split = split, on_validation(split) if choices.validate else split

    imports = study_file(choices.study).resolve().parent
    planner = Planner(
        settings,
        split,
        where,
        policy,
        executor.machine(),
        folder,
        imports,
        executor.trial,
        choices.steps,
        choices.start,
        choices.dry_run,
        whole if choices.validate else None,
    )
    imported = {row.name: read_imported(planner, row) for row in rows if row.predictions}
    entries = {(name, 0): Entry(row=name, seed=0, key=found.record.key) for name, found in imported.items()}
    jobs: dict[str, tuple[Job, Row]] = {}
    for seed in dict.fromkeys(seed for own in seeds.values() for seed in own):
        for row in rows:
            if not row.predictions and seed in seeds[row.name][: 1 if row.checkpoint else None]:
                job = planner.job(row, 0 if row.checkpoint else seed)
                own_split = planner.own_split(row, seed)
                entry = Entry(row=row.name, seed=job.record.seed, key=job.key, own_split=own_split)
                entries[row.name, entry.seed] = entry
                jobs.setdefault(job.key, (job, row))
    tests = extra_sets(study, split, [job for job, _ in jobs.values()], choices.validate)
    jobs = {key: (job.with_extras(tests.extras), row) for key, (job, row) in jobs.items()}
    longest = max(max(one.width, one.height) for one in (*split.train, *split.test))
    data = describe(split, fallback).model_copy(update={"longest_side": longest})
    if specks := _specks(split, [job.recipe for job, _ in jobs.values()]):
        warnings.warn(specks, InputWarning, stacklevel=2)
        data = data.model_copy(update={"cautions": (*data.cautions, specks)})
    said = [f"Predictions of {name}: {caution}" for name, found in imported.items() for caution in found.cautions]
    data = data.model_copy(update={"cautions": (*data.cautions, *said)})
    order = {row.name: index for index, row in enumerate(rows)}
    specs = [settings.spec(row) for row in study.rows if study.anchor_report and not row.predictions]
    manifest = Manifest(
        study=study,
        profile=choices.profile,
        images=planner.schedule,
        detections=detection_limit(split.test),
        data=data,
        entries=tuple(sorted(entries.values(), key=lambda entry: order[entry.row])),
        other_sets=tests.others,
        corrupted_sets=tests.corrupted,
        anchors=study_anchors(specs, split) if study.anchor_report and split.train else None,
    )
    ranks = {seed: rank for rank, seed in enumerate(dict.fromkeys(job.record.seed for job, _ in jobs.values()))}
    cheap_first = sorted(jobs.values(), key=lambda pair: (ranks[pair[0].record.seed], pair[0].cost.seconds))
    growing = frozenset(name for name, own in asked.items() if own == "auto")
    return Plan(manifest, planner, dict(cheap_first), tuple(imported.values()), growing)


def _specks(split: Split, recipes: Sequence[Recipe]) -> str | None:
    """Why a row will find little, if its test objects vanish at the input."""
    for recipe in {recipe.framing: recipe for recipe in recipes}.values():
        lengths = box_sizes(split.test, recipe).max(axis=1)
        if len(lengths) and (typical := np.median(lengths)) < VANISHING:
            return (
                f"At an input of {recipe.size} px the median test object is {typical:.1f} px long, under the models' "
                f"finest stride of {VANISHING}, so few can be found. Give the recipe a larger `scale` or `size`."
            )
    return None


def _installed(rows: list[Row], choices: RunOptions, console: Console) -> list[Row]:
    """A built-in study goes on without a row whose library is an extra, unless that row was asked for."""
    kept = []
    for row in rows:
        extra = CATALOG[row.model].extra if row.model else None
        if extra is None or find_spec(extra):
            kept.append(row)
            continue
        message = f'{row.name} needs {extra}. In a clone of shipbench, run: pip install ".[{extra}]"'
        if choices.models or choices.study not in builtin_studies():
            raise InputError(message)
        console.print(f"Left out: {message}")
    return kept


def _chosen_rows(study: Study, models: Sequence[str] | None) -> list[Row]:
    if models is None:
        return list(study.rows)
    names = [row.name for row in study.rows]
    for model in models or [""]:
        if model not in names:
            raise InputError(f"--models: the study {study.name!r} has no row {model!r}. {nearest(model, names)}")
    return [row for row in study.rows if row.name in models]
