"""How a finished run frames an image."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from shipbench.datasets.dataset import Sample
from shipbench.datasets.windows import Framing
from shipbench.records.folder import read
from shipbench.records.schema import RECORD, RunRecord
from shipbench.studies import framing
from shipbench.studies.recipe import Recipe, framed


def framing_of(run: Path, recipe: Recipe) -> Framing:
    """`recipe` is that of its record.

    A version 1 record states no scale. That run took every image whole, so images like its study's still are, and
    larger ones are cut up at the scale that it knows.
    """
    if recipe.scale != "auto":
        return recipe.framing
    try:
        samples, deep = _study(run.resolve().parents[1])
    except (OSError, ValueError, LookupError):  # the record lies alone
        samples, deep = [], False
    if any(len(sample.boxes) for sample in samples):
        recipe = recipe.model_copy(update={"whole_up_to": framing.like_these(samples, recipe.size)})
    return replace(framed(recipe, samples).framing, stretch="percentile" if deep else "sar")


def scoring_recipe(recipe: Recipe, weights: Path) -> Recipe:
    """The recipe of a row that only scores `weights`. If they are a run's, that fills what the study leaves open."""
    record = weights.with_name(RECORD)
    if not record.is_file() or (own := read(RunRecord, record).recipe) is None:
        return recipe
    given = {"size", *recipe.model_fields_set, *["whole_up_to"] * ("scale" in recipe.model_fields_set)}
    theirs = asdict(framing_of(weights.parent, own))
    return recipe.model_copy(update={key: value for key, value in theirs.items() if key not in given})


def _study(folder: Path) -> tuple[list[Sample], bool]:
    """The sizes of its test images and their objects, and whether its images had more than 8 bits.

    The label readers are not used for this, since they would then be part of every run's key.
    """
    truth = json.loads((folder / "truth.json").read_bytes())
    boxes: dict[object, list[list[float]]] = {image["id"]: [] for image in truth["images"]}
    for annotation in truth["annotations"]:
        boxes[annotation["image_id"]].append(annotation["bbox"])
    samples = []
    for image in truth["images"]:
        own = np.reshape(boxes[image["id"]], (-1, 4))
        labels, flags = np.zeros(len(own), np.int64), np.zeros(len(own), bool)
        samples.append(Sample("", None, image["width"], image["height"], own, labels, own[:, 2:].prod(1), flags, flags))
    audit = json.loads((folder / "study.json").read_bytes())["data"]["audit"]
    return samples, sum(problem["kind"] == "more than 8 bits" for problem in audit["problems"]) > len(samples) / 2
