"""From a study's rows to jobs, and to the records of rows that are only a predictions file."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shipbench.baselines.anchors import cluster_anchors
from shipbench.baselines.spec import Start
from shipbench.baselines.weights.sources import locate
from shipbench.datasets.atomic import replacing
from shipbench.datasets.dataset import Detections, Split
from shipbench.datasets.predictions import read_predictions, write_predictions
from shipbench.evaluation.matching import detection_limit
from shipbench.records.folder import OutputFolder, file_digest, write
from shipbench.records.job import Job
from shipbench.records.keys import option_files, run_key, runtime_versions, sources, split_identity, versions
from shipbench.records.schema import PREDICTIONS, RECORD, Entry, Model, RunRecord, StartKind
from shipbench.studies.profiles import ResolvedProfile
from shipbench.studies.recipe import box_sizes, resolve
from shipbench.studies.row import Row
from shipbench.sweep.data import transfer_split
from shipbench.sweep.local import Machine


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
    steps: int | None = None
    start: str | None = None

    @property
    def schedule(self) -> int:
        """The study's common number of training images. `--steps` does not lower it: such runs are short."""
        return resolve(self.settings.common, self.split.train).images

    def record(self, key: str, seed: int, start: StartKind, split: Split, **facts: Any) -> RunRecord:
        """`split` is the study's, or that of a transfer's first stage."""
        return RunRecord(
            key=key,
            seed=seed,
            dataset=split.dataset.name,
            label_set=split.dataset.label_set,
            simulated=split.dataset.simulated,
            split=split.fingerprint,
            data=self.data if split is self.split else None,
            policy=self.policy if split is self.split else None,
            detections=detection_limit(split.test),
            start=start,
            **facts,
        )

    def entry(self, row: Row, job: Job) -> Entry:
        short = job.trains and job.recipe.images < self.schedule
        return Entry(row=row.name, seed=job.record.seed, key=job.key, short=short)

    def job(self, row: Row, seed: int) -> Job:
        """Another runtime than PyTorch makes a second run from the first one's weights, so it never trains again."""
        job, runtime = self._in_pytorch(row, seed), self.settings.recipe(row).runtime
        if runtime == "pytorch":
            return job
        libraries = job.record.versions | runtime_versions(runtime)
        key = run_key(f"{self.settings.spec(row).name}-{runtime}", seed, trained=job.key, versions=libraries)
        facts = {"key": key, "recipe": job.recipe.model_copy(update={"runtime": runtime}), "versions": libraries}
        return replace(job, record=job.record.model_copy(update=facts), trained=job)

    def _in_pytorch(self, row: Row, seed: int) -> Job:
        if row.checkpoint:
            return self._job(row, seed, self.split, Start("file", row.checkpoint, row.trust), "external")
        start = self.settings.start(row, self.start)
        if row.transfer is None:
            return self._job(row, seed, self.split, start, start.kind)
        first = self._job(row, seed, transfer_split(row.transfer, self.split), start, start.kind)
        return self._job(row, seed, self.split, Start("file", str(self.folder.run(first.key))), "transfer", first)

    def _job(self, row: Row, seed: int, split: Split, start: Start, kind: StartKind, first: Job | None = None) -> Job:
        spec, recipe = self.settings.spec(row), self.settings.recipe(row)
        # A checkpoint from elsewhere was not trained with anchors of ours.
        clustered = spec.anchors > 0 and recipe.anchors == "clustered" and kind != "external"
        changes = {
            "precision": self.machine.precision(recipe.precision),
            "freeze": 0.0 if kind == "scratch" else recipe.freeze,
            "anchors": "clustered" if clustered else "stock",
            "runtime": "pytorch",
        }
        recipe = resolve(recipe, split.train, self.steps).model_copy(update=changes)
        model = Model(
            factory=spec.factory,
            options=dict(spec.options),
            folder=str(self.imports) if row.factory else None,
            classes=split.dataset.classes,
            anchors=cluster_anchors(box_sizes(self.split.train, recipe.size), spec.anchors) if clustered else None,
        )
        code = sources(model.factory, model.folder)
        libraries = versions(code.libraries)
        used = {"size", "precision", "score_floor", "nms_iou"} if kind == "external" else None
        key = run_key(
            spec.name,
            seed,
            model=model.model_dump(),
            files=option_files(spec, model.folder),
            recipe=recipe.model_dump(include=used),
            start=[kind, first.key if first else file_digest(locate(start)) if start.kind == "file" else start.source],
            split=split_identity(split),
            detections=detection_limit(split.test),
            device=self.machine.kind,
            source=code.digest,
            versions=libraries,
        )
        origin = first.key if first else start.source
        record = self.record(
            key,
            seed,
            kind,
            split,
            model=model,
            recipe=recipe,
            versions=libraries,
            source=code.digest,
            start_source=origin,
            train_precision=recipe.precision,
        )
        return Job(record, start, split.train, split.val, split.test, split.dataset.classes, self.folder.root, first)


@dataclass(frozen=True)
class Imported:
    record: RunRecord
    detections: Detections

    def store(self, folder: OutputFolder, split: Split) -> None:
        if not folder.has_run(self.record.key):
            with replacing(folder.run(self.record.key)) as into:
                into.mkdir()
                write_predictions(self.detections, split.test, split.dataset.classes, into / PREDICTIONS)
                write(self.record, into / RECORD)


def read_imported(planner: Planner, row: Row) -> Imported:
    split = planner.split
    found = read_predictions(
        Path(str(row.predictions)), split.test, split.dataset.classes, ignore=split.dataset.samples
    )
    columns = (found.images, found.boxes, found.scores, found.labels)
    digest = hashlib.sha256(b"".join(column.tobytes() for column in columns)).hexdigest()
    key = run_key("predictions", 0, detections=digest, split=split_identity(split))
    return Imported(planner.record(key, 0, "external", split, start_source=row.predictions), found)
