"""`shipbench.pack`."""

import lzma
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from shipbench.analysis.borrowing import carry_over
from shipbench.analysis.cache import writable
from shipbench.analysis.extra_store import pack_extras
from shipbench.datasets.atomic import replacing
from shipbench.datasets.audit import audit
from shipbench.datasets.coco import read_truth
from shipbench.datasets.dataset import Dataset, Sample
from shipbench.datasets.errors import InputError
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.predictions import read_predictions
from shipbench.evaluation.errors import confusion, error_types
from shipbench.evaluation.matching import match
from shipbench.records.folder import OutputFolder, refuse_inside, write
from shipbench.records.schema import ERRORS, MATCHES, PREDICTIONS, RECORD, Errors, Stored

# The keys of a manifest or a record whose values may be paths on the machine that ran the study.
PATHS = {"data", "split", "policy", "groups", "transfer", "options", "start", "start_source"}
PATHS |= {"mmdet", "ultralytics", "checkpoint", "predictions", "test_on"}

S = TypeVar("S", bound=Stored)


def pack(folder: str | Path, out: str | Path, *, data: str | Path | None = None) -> Path:
    """Write what rebuilds a study's tables and intervals into a new, small folder: no weights, images or labels.

    `data` names a dataset with other labels for the same test images, to score the predictions against.
    """
    source, target = OutputFolder(Path(folder).expanduser()), Path(out).expanduser().resolve()
    manifest = source.manifest()
    if manifest.packed:
        raise InputError(f"{source.root} is packed already. Give the folder that `shipbench run` wrote.")
    if target.exists():
        raise InputError(f"{out} exists, and would be replaced. Give --out a new folder.")
    if not source.truth_file.is_file():
        raise InputError(f"{source.truth_file}: the file is missing. Run the study again, which trains nothing anew.")
    images, classes = read_truth(source.truth_file)
    leaks = manifest.data.audit.get("leaks", []) if manifest.data.leaked is None else []  # version 1 has no count
    labelled, facts = images, dict[str, object](paths={}, audit={"leaks": leaks})
    if data is not None:
        dataset = open_dataset(data)
        refuse_inside(target, dataset, "--out")
        labelled = _relabelled(images, classes, dataset)
        facts |= {"label_set": dataset.label_set, "audit_summary": audit(dataset).summary()}
        manifest = manifest.model_copy(update={"anchors": None})  # their fit is to the first labels

    with writable(target.parent), replacing(target) as partial:
        packed = OutputFolder(partial)
        for key in dict.fromkeys(entry.key for entry in manifest.entries if entry.status == "done"):
            run, predictions = packed.run(key), source.run(key) / PREDICTIONS
            table = match(read_predictions(predictions, images, classes), labelled, classes, manifest.detections)
            confused = confusion(table).tolist() if len(classes) > 1 else None
            write(Errors(counts=asdict(error_types(table)), confusion=confused), run / ERRORS)
            table.without_boxes().save(run / MATCHES, compressed=True)
            (run / f"{PREDICTIONS}.xz").write_bytes(lzma.compress(predictions.read_bytes()))
            record = source.record(key)
            model = record.model and record.model.model_copy(update={"folder": None})  # its last name may be the user's
            write(_without_folders(record.model_copy(update={"model": model})), run / RECORD)
            pack_extras(source, packed, manifest, key, (images, classes), None if data is None else labelled)
            if timing := source.timing(key):
                write(timing, packed.timing_file(key))
        if data is None:
            carry_over(source, manifest, packed)
        changes = {"packed": True, "data": manifest.data.model_copy(update=facts)}
        write(_without_folders(manifest.model_copy(update=changes)), packed.manifest_file)
    return Path(out).expanduser()


def _without_folders(stored: S) -> S:
    """Each path cut to its last name, since a pack is made to be shared."""

    def cut(value: Any, is_path: bool) -> Any:
        if isinstance(value, dict):
            return {key: cut(inner, is_path or key in PATHS) for key, inner in value.items()}
        if isinstance(value, list):
            return [cut(inner, is_path) for inner in value]
        return Path(value).name if is_path and isinstance(value, str) and Path(value).is_absolute() else value

    return stored.model_validate(cut(stored.model_dump(mode="json"), False))


def _relabelled(images: Sequence[Sample], classes: tuple[str, ...], dataset: Dataset) -> tuple[Sample, ...]:
    remedy = "Give --data other labels of the same images and classes."
    if dataset.classes != classes:
        raise InputError(f"{dataset.name} has the classes {dataset.classes}, and the study {classes}. {remedy}")
    others = {sample.name: sample for sample in dataset.samples}
    for image in images:
        other = others.get(image.name)
        if other is None or (other.width, other.height) != (image.width, image.height):
            raise InputError(f"{dataset.name} has no image {image.name} of {image.width} x {image.height}. {remedy}")
    return tuple(others[image.name] for image in images)
