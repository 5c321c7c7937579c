"""The methods, written from the records: the one place where a report states its conditions in full."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pandas as pd

from shipbench.analysis import speeds
from shipbench.analysis.analysis import Analysis
from shipbench.analysis.notes import (
    alterations,
    counted,
    describe,
    filled_in,
    mishaps,
    other_labels,
    per_megapixel,
    provisos,
    sentence,
)
from shipbench.analysis.results import Results
from shipbench.analysis.rows import LEAST_AP50, STARTS, listed, spanned
from shipbench.evaluation.matching import COCO_LIMIT
from shipbench.reports.sheet import Sheet
from shipbench.statistics.intervals import ENOUGH_SEEDS, ONE_SEED
from shipbench.studies.recipe import Recipe

_FLIPS = {"none": None, "horizontal": "horizontal flips", "all": "flips and transposes"}


def methods(analysis: Analysis) -> dict[str, str]:
    """What was done, as a paper would say it: paragraphs by their headings."""
    results = analysis.results
    parts: dict[str, Iterable[str | None]] = {
        "Study": _study(results),
        "Data": _data(results),
        "Training": _training(results),
        "Scoring": _scoring(results),
        "Speed": _timing(analysis),
        "Software": _software(results),
    }
    return {heading: text for heading, part in parts.items() if (text := " ".join(filter(None, part)))}


def table_notes(sheets: Iterable[Sheet]) -> dict[str, str]:
    """Each note once, with the first table that it is about."""
    found: dict[str, str] = {}
    said = {speeds.METHOD}
    for sheet in sheets:
        if new := [note for note in sheet.notes if note not in said]:
            found[f"Table {sheet.name}"] = " ".join(new)
            said.update(new)
    return found


def _study(results: Results) -> Iterator[str | None]:
    yield results.study.paper and f"It follows this paper: {sentence(results.study.paper)}"
    yield filled_in(results)
    yield results.study.note and sentence(results.study.note)


def _data(results: Results) -> Iterator[str | None]:
    data = results.data
    yield (
        f"We used the {data.name} dataset with its {data.label_set} labels, split into {data.counts.get('train', 0):,} "
        f"training, {data.counts.get('val', 0):,} validation and {data.counts['test']:,} test images "
        f"({data.policy} split, fingerprint {data.fingerprint})."
    )
    for row in results.finished():
        if own := results.rows.own_splits(row):
            leaked = spanned(f"{count:,}" for count in sorted(one.leaked for one in own))
            yield (
                f"{results.titles[row]} trained on its own set of {counted(own[0].train, 'image')}, which share ground "
                f"with {leaked} of the test images."
            )
    yield other_labels(results)
    yield from provisos(results)


def _training(results: Results) -> Iterator[str]:
    records = {row: results.rows.records(row)[0] for row in results.finished()}
    recipes = {row: record.recipe for row, record in records.items() if record.recipe and record.start != "external"}
    if recipes:
        common = Counter(recipes[row] for row in results.ranked(recipes) or recipes).most_common(1)[0][0]
        starts = describe({row: STARTS[records[row].start] for row in recipes}, results.titles)
        seeds = describe({row: counted(len(results.keys[row]), "seed") for row in recipes}, results.titles)
        yield f"Models were trained in one loop with the {results.manifest.profile} profile, {starts}."
        yield f"Each was trained with {seeds}."
        if places := {row: str(records[row].hardware) for row in recipes if records[row].hardware}:
            yield f"Training ran on {describe(places, results.titles)}."
        yield from _input(results, common)
        yield from _recipe(common)
        changes = [
            f"{results.titles[row]} ({', '.join(f'{key} {value}' for key, value in changed)})"
            for row, recipe in recipes.items()
            if (changed := [(key, value) for key, value in recipe if value != getattr(common, key) and key != "epochs"])
        ]
        if changes:
            yield f"The recipe differed for {listed(changes)}."
    yield alterations(results, list(records)) or ""
    for row, record in records.items():
        if record.loaded and record.start != "external":
            yield f"The start of {results.titles[row]}: {sentence(str(record.loaded))}"
    if searches := results.manifest.searches:
        keys = listed(key for search in searches for key in search.best.settings)
        trials = {search.row: counted(len(search.trials), "short trial") for search in searches}
        tuned = "each row" if trials.keys() >= recipes.keys() else listed(results.names(list(trials)))
        yield f"For {tuned}, we chose {keys} on validation, in {describe(trials, results.titles)}."
    if weak := results.names(list(filter(results.rows.learnt_nothing, records))):
        yield f"With a validation AP50 under {LEAST_AP50:.0%}, {listed(weak)} took no part in comparisons."
    if external := [row for row in records if row not in recipes]:
        yield f"We only scored {listed(results.names(external))}, trained elsewhere."
    yield from mishaps(results, list(results.entries))


def _input(results: Results, recipe: Recipe) -> Iterator[str]:
    framing = recipe.framing
    if framing.is_scene(results.data.longest_side, 0):
        which = f"Images over {framing.whole_up_to:,} px" if framing.whole_up_to else "Images"
        yield (
            f"{which} were scaled by {framing.scale:g} and cut into windows of {framing.size} px that overlap by "
            f"{framing.overlap} px, whose boxes were merged across the seams."
        )
        if framing.whole_up_to:
            yield f"The others were scaled to {recipe.size} px on their longer side."
    else:
        yield f"Images were scaled to {recipe.size} px on their longer side."
    if framing.bands:
        yield f"Of a raster's bands we used {listed(map(str, framing.bands))}."
    if any(problem["kind"] == "more than 8 bits" for problem in results.data.audit.get("problems", ())):
        stretch = "percentile" if recipe.scale == "auto" else recipe.stretch  # version 1 states neither
        yield f"Values were brought to 8 bits by shipbench's {stretch} stretch."


def _recipe(recipe: Recipe) -> Iterator[str]:
    samples = f"crops of {recipe.crop} px" if recipe.crop else "whole images"
    tiles = f", in tiles of {recipe.tile} px or more that are cut to their objects" if recipe.tile else ""
    augmentations = [
        _FLIPS[recipe.flips],
        "more frequent draws of cluttered images" if recipe.on_clutter else None,
        "scale jitter" if recipe.scale_jitter > 1 else None,
        "aspect jitter" if recipe.aspect_jitter > 1 else None,
        "gain jitter" if recipe.gain_jitter else None,
        "gamma jitter" if recipe.gamma_jitter > 1 else None,
        f"Mosaic (probability {recipe.mosaic:g}{tiles})" if recipe.mosaic else None,
        f"MixUp (probability {recipe.mixup:g}, given Mosaic)" if recipe.mosaic and recipe.mixup else None,
    ]
    used = list(filter(None, augmentations)) or ["no augmentation"]
    yield f"Training saw {recipe.images:,} {samples} in batches of {recipe.batch}, with {listed(used)}."
    optimizer = {"adamw": "AdamW", "sgd": "SGD"}.get(recipe.optimizer, recipe.optimizer.capitalize())
    yield (
        f"We used {optimizer} in {recipe.precision}, with a peak learning rate of {recipe.lr:g}, "
        f"{'warm-up, ' if recipe.warmup else ''}cosine decay and a weight decay of {recipe.weight_decay:g}"
        f"{', and tested a moving average of the weights' if recipe.ema else ''}."
    )
    yield f"The score floor was {recipe.score_floor:g}, and NMS, where a model has it, was at IoU {recipe.nms_iou:g}."


def _scoring(results: Results) -> Iterator[str]:
    yield (
        f"One evaluator scored all models: COCO average precision with up to {results.manifest.detections:,} "
        "detections an image, and precision, recall and F1 at score 0.5 and IoU 0.5."
    )
    if results.manifest.detections > COCO_LIMIT:
        yield f"That limit is raised from COCO's {COCO_LIMIT}, because a scene holds more objects."
    if results.voc:
        yield f"VOC AP50 is PASCAL VOC's {results.voc} AP."
    yield (
        f"The 95% intervals come from a paired bootstrap over test scenes ({results.evidence.resamples:,} resamples), "
        "widened by the part of the variance over seeds that the bootstrap does not hold. They are conditional on the "
        "training set. Ties with the best model use Holm's correction."
    )
    if results.study.claims:
        yield "Each claim was decided by its own 95% interval, and we also report which survive Holm's correction."
    if any(len(results.keys[row]) in range(2, ENOUGH_SEEDS) for rows in results.evidence.variants for row in rows):
        yield f"Variants of one network pooled their variance over seeds, having fewer than {ENOUGH_SEEDS} each."
    if any(len(keys) == 1 for keys in results.keys.values()):
        yield ONE_SEED


def _timing(analysis: Analysis) -> Iterator[str]:
    timed = analysis.summary.dropna(subset="hardware")
    places = {
        row["model"]: row["runtime"]
        + ("" if pd.isna(row["engine"]) else f" ({row['engine']})")
        + f" on {row['hardware']}"
        for row in timed.to_dict("records")
    }
    if places:
        yield (
            "Speed is the median at batch 1 after warm-up, from a decoded test image to final boxes, including "
            f"preprocessing and NMS, in {describe(places, analysis.results.titles)}."
        )
        yield analysis.results.why_no_speeds(places) or speeds.METHOD
        yield per_megapixel(analysis.results) or ""


def _software(results: Results) -> Iterator[str]:
    versions = {item for record in results.rows.records_by_key.values() for item in record.versions.items()}
    if versions:
        yield f"Software: {listed(f'{name} {version}' for name, version in sorted(versions))}."
