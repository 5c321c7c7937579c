"""`shipbench.verify`: repeat a run from its record alone, and say what differs."""

import os
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from shipbench.baselines.spec import Start
from shipbench.datasets.dataset import Split
from shipbench.datasets.errors import InputError
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.predictions import read_predictions
from shipbench.datasets.splits import make_split
from shipbench.evaluation.matching import match
from shipbench.evaluation.metrics import METRICS
from shipbench.evaluation.scores import score
from shipbench.records.folder import OutputFolder, file_digest, find_run, read, refuse_inside
from shipbench.records.job import Job
from shipbench.records.keys import runtime_versions, sources
from shipbench.records.schema import IMAGES, PREDICTIONS, RECORD, WEIGHTS, RunImages, RunRecord
from shipbench.studies.recipe import Recipe
from shipbench.sweep.data import on_validation
from shipbench.sweep.lineage import trained_on
from shipbench.sweep.local import Local
from shipbench.sweep.planner import images_of
from shipbench.sweep.progress import Display, make_console


class Difference(NamedTuple):
    name: str
    recorded: Any
    now: Any


@dataclass(frozen=True)
class Verification:
    """What differs between a record and its repetition."""

    key: str
    environment: tuple[Difference, ...]
    result: tuple[Difference, ...]
    failure: str | None = None  # why it could not be repeated

    @property
    def same(self) -> bool:
        """Whether the weights and the predictions are equal byte for byte."""
        return not self.result and self.failure is None

    def as_json(self) -> dict[str, Any]:
        parts = {"environment": self.environment, "result": self.result}
        listed = {part: [difference._asdict() for difference in found] for part, found in parts.items()}
        return {"key": self.key, "same": self.same, "failure": self.failure, **listed}

    def text(self) -> str:
        def lines(differences: tuple[Difference, ...]) -> list[str]:
            return [f"  {name}: recorded {recorded}, now {now}" for name, recorded, now in differences]

        if self.failure:
            verdict = f"The run failed: {self.failure}"
        else:
            verdict = "The result differs:" if self.result else "The result is the same, byte for byte."
        environment = "The environment differs:" if self.environment else "The environment is the same."
        return "\n".join([self.key, environment, *lines(self.environment), verdict, *lines(self.result)])


def verify(
    run: str | Path,
    *,
    data: str | Path | None = None,
    device: str = "auto",
    out: str | Path | None = None,
    quiet: bool = False,
) -> Verification:
    """Train and predict again as a record says, with today's code. The repetition is kept only if `out` is given.

    `data` names the dataset if it has moved. On a CPU, the record's number of threads is used where there are enough.
    """
    original = find_run(run).absolute()
    record = read(RunRecord, original / RECORD)
    if record.model is None or record.hardware is None:
        raise InputError(f"{original}: this row is a predictions file, so there is no run to repeat.")
    if not (original / PREDICTIONS).is_file():
        raise InputError(f"{original}: {PREDICTIONS} is missing, so there is no result to verify. Restore it.")
    if record.data is None:
        raise InputError(f"{original}: this is the first stage of a transfer. Verify the row that starts from it.")
    if out is not None and OutputFolder(Path(out).expanduser()).has_run(record.key):
        raise InputError(f"{out} already holds {record.key}, so nothing would be repeated. Give another --out.")
    on_cpu = record.hardware.kind == "cpu"
    threads = min(record.hardware.threads, os.cpu_count() or 1) if on_cpu else None
    with (
        Local("cpu" if on_cpu and device == "auto" else device, threads) as local,
        nullcontext(out) if out else TemporaryDirectory(prefix="shipbench-") as root,
    ):
        split, folder = _split(original, record, data or record.data), OutputFolder(Path(root).expanduser())
        refuse_inside(folder.root, split.dataset, "--out")
        job = _job(record, original, split, local, folder.root)
        display = Display(make_console(quiet))
        with display.bars:
            failure = local.complete(job, lambda _, progress: display.update(record.key, progress))
        if failure:
            return Verification(record.key, _differences(_environment(record), _environment(job.record)), (), failure)
        return Verification(
            record.key,
            _differences(_environment(record), _environment(folder.record(job.key))),
            _differences(_result(original, split, record), _result(folder.run(job.key), split, record)),
        )


def _split(run: Path, record: RunRecord, data: str | Path) -> Split:
    """The run's own parts. A version 1 record does not list them, and gets those of its policy."""
    dataset = open_dataset(data, fetch=True)
    if (run / IMAGES).is_file():
        listed = read(RunImages, run / IMAGES)
        validated = listed.test == listed.val
        parts = {"train": listed.train, "val": listed.val, "test": {} if validated else listed.test}
        named = {sample.name: sample for sample in dataset.samples}
        if lost := [name for part in parts.values() for name in part if name not in named]:
            raise InputError(f"{dataset.name} has no image {lost[0]}, which the run used. Give --data its dataset.")
        if not validated:
            own = replace(dataset, splits={name: tuple(map(named.__getitem__, part)) for name, part in parts.items()})
            return make_split(own, "given", trains=record.start != "external")
    split = make_split(dataset, record.policy or "default", trains=record.start != "external")
    if split.fingerprint != record.split and split.val and (held := on_validation(split)).fingerprint == record.split:
        return held
    return split


def _job(record: RunRecord, original: Path, split: Split, local: Local, root: Path) -> Job:
    assert record.model is not None
    assert record.recipe is not None
    if record.start == "transfer":
        start = Start("file", str(original.with_name(str(record.start_source))))
    else:
        start = Start("file" if record.start == "external" else record.start, record.start_source)
    reads = local.trial(record.model, record.recipe.size).reads
    code = sources(record.model, reads)
    precision = record.train_precision if record.train_precision in local.machine().precisions else "fp32"
    learnt = sorted(trained_on(original / WEIGHTS))

    def job(key: str, recipe: Recipe, trained: Job | None = None) -> Job:
        today = {
            "key": key,
            "source": code.digest,
            "files": {},
            "params": None,
            "versions": code.versions | runtime_versions(recipe.runtime),
            "split": split.fingerprint,
            "recipe": recipe,
            "train_precision": precision,
        }
        parts = split.train, split.val, split.test
        return Job(
            record.model_copy(update=today),
            start,
            *parts,
            split.dataset.classes,
            root,
            images_of(split),
            learnt,
            reads,
            trained=trained,
        )

    recipe = record.recipe.model_copy(update={"precision": precision})
    if recipe.runtime == "pytorch":
        return job(record.key, recipe)
    return job(record.key, recipe, job(f"{record.key}-pytorch", recipe.model_copy(update={"runtime": "pytorch"})))


def _environment(record: RunRecord) -> dict[str, Any]:
    assert record.hardware is not None
    assert record.recipe is not None
    return {
        "code": record.source,
        "split": record.split,
        "precision of training": record.train_precision,
        "precision of predictions": record.recipe.precision,
        "hardware": record.hardware.name,
        "threads": record.hardware.threads,
        **record.versions,
    }


def _result(run: Path, split: Split, record: RunRecord) -> dict[str, Any]:
    """Both runs are scored on today's labels. A record that was shared without its weights is still checked."""
    classes = split.dataset.classes
    files = {name: file_digest(run / name)[:16] for name in (WEIGHTS, PREDICTIONS) if (run / name).exists()}
    try:
        found = read_predictions(run / PREDICTIONS, split.test, classes)
    except InputError:  # the test images have changed, which the split's fingerprint shows
        return files
    scores = score(match(found, split.test, classes, record.detections))
    return files | {metric: None if (value := scores[metric]) is None else round(value, 6) for metric in METRICS}


def _differences(recorded: dict[str, Any], now: dict[str, Any]) -> tuple[Difference, ...]:
    return tuple(Difference(name, value, now.get(name)) for name, value in recorded.items() if value != now.get(name))
