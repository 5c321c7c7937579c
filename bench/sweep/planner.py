"""From a study's rows to jobs, and to the records of rows that are only a predictions file."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from shipbench.baselines.anchors import cluster_anchors
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start
from shipbench.baselines.weights.sources import known_digest, locate
from shipbench.datasets.dataset import Detections, Split
from shipbench.datasets.errors import InputError, UnfitData
from shipbench.datasets.predictions import import_predictions, write_predictions
from shipbench.evaluation.matching import detection_limit
from shipbench.records.folder import OutputFolder, write
from shipbench.records.job import Job
from shipbench.records.keys import (
    Sources,
    model_identity,
    run_key,
    runtime_versions,
    sources,
    split_identity,
)
from shipbench.records.run_framing import scoring_recipe
from shipbench.records.schema import DIGITS, IMAGES, PREDICTIONS, Model, OwnSplit, RunImages, RunRecord, StartKind
from shipbench.studies.costs import cost_of
from shipbench.studies.profiles import ResolvedProfile
from shipbench.studies.recipe import PREDICTING, box_sizes, resolve
from shipbench.studies.row import Row
from shipbench.sweep.data import on_validation, own_split, transfer_split
from shipbench.sweep.lineage import refuse_seen, trained_on
from shipbench.sweep.machine import Machine
from shipbench.sweep.messages import Trial


@dataclass(frozen=True)
class Planner:
    """Plans the runs of one study on one split."""

    settings: ResolvedProfile
    split: Split
    data: str  # the name or path that opens the dataset
    policy: str  # what splits it
    machine: Machine
    folder: OutputFolder
    imports: Path  # where the user's factories are
    trial: Callable[[Model, int], Trial]
    steps: int | None = None
    start: str | None = None
    dry_run: bool = False  # then nothing is downloaded
    before_validation: Split | None = None  # the split as made, if `split` is scored on its validation set
    _code: dict[str, tuple[Trial, Sources]] = field(default_factory=dict)  # a row's seeds share these
    _starts: dict[Start, tuple[str | None, frozenset[str]]] = field(default_factory=dict)

    @property
    def schedule(self) -> int:
        """The study's common number of training images."""
        return resolve(self.settings.common, self.split.train, self.steps).images

    def record(self, key: str, seed: int, start: StartKind, split: Split, **facts: Any) -> RunRecord:
        """`split` is the study's, a row's own, or that of a transfer's first stage."""
        is_ours = split.dataset is self.split.dataset
        return RunRecord(
            key=key,
            seed=seed,
            dataset=split.dataset.name,
            label_set=split.dataset.label_set,
            simulated=split.dataset.simulated,
            split=split.fingerprint,
            data=self.data if is_ours else None,
            policy=self.policy if split is self.split else None,
            detections=detection_limit(split.test),
            start=start,
            **facts,
        )

    def job(self, row: Row, seed: int) -> Job:
        """Another runtime than PyTorch makes a second run from the first one's weights, so it never trains again."""
        try:
            job, runtime = self._in_pytorch(row, seed), self.settings.recipe(row).runtime
        except UnfitData:
            raise
        except (InputError, ModelError) as error:
            message = str(error)
            raise InputError(message if message.startswith("Row ") else f"Row {row.name!r}: {message}") from error
        if runtime == "pytorch":
            return job
        libraries = job.record.versions | runtime_versions(runtime)
        key = run_key(f"{self.settings.spec(row).name}-{runtime}", seed, trained=job.key, versions=libraries)
        facts = {"key": key, "recipe": job.recipe.model_copy(update={"runtime": runtime}), "versions": libraries}
        return replace(job, record=job.record.model_copy(update=facts), trained=job)

    def _in_pytorch(self, row: Row, seed: int) -> Job:
        if row.checkpoint:
            return self._job(row, seed, self.split, Start("file", row.checkpoint, row.trust), "external")
        start, split = self.settings.start(row, self.start), self._split_of(row, seed)
        if row.transfer is None:
            return self._job(row, seed, split, start, start.kind)
        first = self._job(row, seed, transfer_split(row.transfer, split), start, start.kind)
        return self._job(row, seed, split, Start("file", str(self.folder.run(first.key))), "transfer", first)

    def own_split(self, row: Row, seed: int) -> OwnSplit | None:
        if (own := self._split_of(row, seed)) is self.split:
            return None
        return OwnSplit(fingerprint=own.fingerprint, train=len(own.train), leaked=len(own.leaked))

    def _split_of(self, row: Row, seed: int) -> Split:
        if not (row.split or row.train_images):
            return self.split
        own = own_split(row, seed, self.before_validation or self.split)
        return on_validation(own) if self.before_validation else own

    def _job(self, row: Row, seed: int, split: Split, start: Start, kind: StartKind, first: Job | None = None) -> Job:
        spec, recipe = self.settings.spec(row), self.settings.recipe(row)
        recipe = scoring_recipe(recipe, locate(start)) if kind == "external" else recipe
        # A checkpoint from elsewhere was not trained with anchors of ours.
        clustered = spec.anchors > 0 and recipe.anchors == "clustered" and kind != "external"
        target = self._split_of(row, seed) if row.transfer else split  # both stages of a transfer have one set
        anchors = cluster_anchors(box_sizes(target.train, recipe), spec.anchors) if clustered else None
        changes = {
            "precision": self.machine.precision(recipe.precision),
            **({"freeze": 0.0, "backbone_lr": 1.0} if kind == "scratch" else {}),
            "anchors": "clustered" if clustered else "stock",
            "runtime": "pytorch",
        }
        recipe = resolve(recipe, split.train, self.steps).model_copy(update=changes)
        model = Model(
            factory=spec.factory,
            options=dict(spec.options),
            folder=str(self.imports) if row.factory else None,
            classes=split.dataset.classes,
            anchors=anchors,
        )
        trial, code = self._sources(model, recipe.size, is_own=row.model is None)
        digest, inherited = (None, frozenset(first.trained_on)) if first else self._first_weights(start)
        used = PREDICTING if kind == "external" else None
        key = run_key(
            spec.name,
            seed,
            model=model_identity(model),
            recipe=recipe.model_dump(include=used),
            start=[kind, first.key if first else digest],
            split=split_identity(split),
            detections=detection_limit(split.test),
            device=self.machine.kind,
            source=code.digest,
            versions=code.versions,
        )
        origin = first.key if first else start.source
        record = self.record(
            key,
            seed,
            kind,
            split,
            model=model,
            recipe=recipe,
            versions=code.versions,
            source=code.digest,
            start_digest=digest,
            start_source=origin,
            train_precision=recipe.precision,
        )
        images = images_of(split)
        learnt = sorted(inherited.union(() if kind == "external" else images.train.values()))
        parts = split.train, split.val, split.test
        inputs = sum(recipe.framing.inputs(sample.height, sample.width) for sample in split.test)
        cost = cost_of(row.model, trial.gflops, recipe, kind != "external", inputs)
        cost = cost._replace(seconds=cost.seconds + first.cost.seconds) if first else cost
        classes, root = split.dataset.classes, self.folder.root
        return Job(record, start, *parts, classes, root, images, learnt, trial.reads, first, row=row.name, cost=cost)

    def _sources(self, model: Model, size: int, is_own: bool) -> tuple[Trial, Sources]:
        if (name := f"{size} {model.model_dump_json()}") not in self._code:
            trial = self.trial(model, size) if is_own else Trial()
            self._code[name] = trial, sources(model, trial.reads)
        return self._code[name]

    def _first_weights(self, start: Start) -> tuple[str | None, frozenset[str]]:
        """Their digest, and those of the images that they learnt from, where shipbench trained them."""
        if start.kind == "scratch":
            return None, frozenset()
        if start not in self._starts:
            if start.kind == "file":
                remedy = "Use weights that were trained on this study's split, or test on other images."
                refuse_seen(locate(start), self.split.test, self.split.train, remedy)
            elif not self.dry_run and known_digest(start) is None:
                locate(start)
            self._starts[start] = (
                known_digest(start),
                trained_on(locate(start)) if start.kind == "file" else frozenset(),
            )
        return self._starts[start]


@lru_cache(maxsize=4)
def images_of(split: Split) -> RunImages:
    train, val, test = (
        {sample.name: split.digests[sample.name][:DIGITS] for sample in part}
        for part in (split.train, split.val, split.test)
    )
    return RunImages(train=train, val=val, test=test)


@dataclass(frozen=True)
class Imported:
    record: RunRecord
    detections: Detections
    cautions: tuple[str, ...]  # how the file was read, where that changes its score

    def store(self, folder: OutputFolder, split: Split) -> None:
        if folder.damaged(self.record.key):
            with TemporaryDirectory(prefix=".", dir=folder.root) as scratch:
                (into := Path(scratch, "record")).mkdir()
                write_predictions(self.detections, split.test, split.dataset.classes, into / PREDICTIONS)
                write(images_of(split), into / IMAGES)
                folder.store(self.record, into)


def read_imported(planner: Planner, row: Row) -> Imported:
    split = planner.split
    path, dataset = Path(str(row.predictions)), split.dataset
    found, cautions = import_predictions(path, split.test, dataset.classes, dataset.samples)
    columns = (found.images, found.boxes, found.scores, found.labels)
    digest = hashlib.sha256(b"".join(column.tobytes() for column in columns)).hexdigest()
    key = run_key("predictions", 0, detections=digest, split=split_identity(split))
    return Imported(planner.record(key, 0, "external", split, start_source=row.predictions), found, cautions)
