"""The notes that say what a table's figures hold for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from shipbench.analysis.results import MARKS, UNLEARNT, UNRANKED, Results
from shipbench.analysis.rows import STARTS, listed
from shipbench.evaluation.matching import COCO_LIMIT
from shipbench.records.schema import Data
from shipbench.statistics.intervals import ONE_SEED

_FACTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "start": ("Trained", STARTS.__getitem__),
    "images_seen": ("Training images seen:", "{:,}".format),
    "seeds": ("Seeds:", str),
    "size": ("Input:", "{} px".format),
    "numeric_precision": ("Numeric precision:", str),
    "runtime": ("Runtime:", str),
    "engine": ("Engine:", str),
    "hardware": ("Timed at batch 1 on", str),
}


def sentence(text: str) -> str:
    """Somebody's words, ended with a full stop."""
    return text.strip() if text.strip().endswith((".", "!", "?")) else text.strip() + "."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def flag(results: Results) -> str | None:
    """The few words that stay on every table and figure, wherever it goes."""
    leaked = _leaked(results.data)
    words = [
        "Simulated data." * results.data.simulated,
        f"The split leaks: {counted(leaked, 'test image')} seen in training, wholly or in part." if leaked else "",
        "The split may leak." * (leaked is None),
        _leaking_rows(results),
    ]
    return " ".join(filter(None, words)) or None


def warning(results: Results) -> str | None:
    """What a reader must know before any figure: the flag, with its reasons."""
    leak = leakage(results) if _leaked(results.data) != 0 else None
    leak = " ".join(filter(None, [leak, _leaking_rows(results)])) or None
    if not results.data.simulated:
        return leak
    reason = results.data.fallback and sentence(results.data.fallback)
    paper = results.study.paper and "Nothing is compared with the paper."
    return " ".join(filter(None, ["Simulated data: these are not results on real images.", reason, paper, leak]))


def _leaking_rows(results: Results) -> str | None:
    rows = results.names(list(filter(results.rows.leaked, results.keys)))
    return f"Trained on ground that test images show: {'; '.join(rows)}." if rows else None


def _leaked(data: Data) -> int | None:
    """The test images that share ground with training images. Version 1 knew only some of them."""
    if data.leaked is not None:
        return data.leaked
    known = {pair[0] for pair in data.audit.get("leaks", ())} if data.policy == "given" else ()
    return len(known) or (0 if data.simulated else None)


def source(results: Results) -> str:
    """The dataset, labels and split, in a line."""
    data = results.data
    return (
        f"Data: {data.name}, {data.label_set} labels, {data.policy} split {data.fingerprint} "
        f"({counted(data.counts['test'], 'test image')}). Profile: {results.manifest.profile}."
    )


def leakage(results: Results) -> str | None:
    """What the split does about test images that share ground with training images."""
    data, dropped = results.data, counted(results.data.dropped, "image")
    if data.leaked:
        seen = f", and show {data.seen:,} of the test objects" if data.seen else ""
        return (
            f"This split leaks: training images share ground with {counted(data.leaked, 'test image')}{seen}. "
            "That flatters scores."
        )
    if data.leaked == 0:
        kept_out = (
            f"Images that share ground with a test image were kept out of training ({dropped}), so scores do not "
            "compare with those on a split that keeps them."
        )
        if any(row.split for row in results.study.rows):
            kept_out = f"The study's own split keeps {dropped} out of training, for sharing ground with a test image."
        return kept_out if data.dropped else None
    if leaked := _leaked(data):
        found = counted(leaked, "test image")
        return f"This split leaks: at least {found} can be found in training, which flatters scores."
    if data.simulated:
        return None
    return (
        "This split was checked only for copies, and for overlaps of half an image at one zoom"
        + (f", which kept {dropped} out of training" if data.dropped else "")
        + ". Test images may still share ground with training images, which flatters scores."
    )


def provisos(results: Results) -> list[str | None]:
    """All that is to be said against the data."""
    return [warning(results), None if _leaked(results.data) != 0 else leakage(results), *results.data.cautions]


def filled_in(results: Results) -> str | None:
    """Which rows are this folder's own work."""
    if not (count := sum(map(results.rows.is_published, results.keys))):
        return None
    own = results.trained_here()
    return (
        f"Trained here: {listed(results.names(own)) if own else 'none'}. Filled from shipbench's published records of "
        f"the same recipe and split, and marked (published): {counted(count, 'row')}."
    )


def other_labels(results: Results) -> str | None:
    """The runs may be scored against other labels than they learnt from."""
    records = results.rows.records_by_key.values()
    learnt = {record.label_set for record in records if record.start != "external"} - {results.data.label_set}
    return f"Training used the {listed(sorted(learnt))} labels." if learnt else None


def describe(values: Mapping[str, str], titles: Mapping[str, str]) -> str:
    """One fact of several rows: 'x' if they share it, or 'x, but y for B and C'."""
    rows: dict[str, list[str]] = {}
    for row, value in values.items():
        rows.setdefault(value, []).append(titles[row])
    common, *others = sorted(rows, key=lambda value: -len(rows[value]))
    exceptions = "; ".join(f"{value} for {listed(rows[value])}" for value in others)
    return f"{common}, but {exceptions}" if others else common


def facts(results: Results, summary: pd.DataFrame, rows: Sequence[str]) -> list[str]:
    """Each row's start, schedule, input size, precision, runtime, engine and hardware."""
    finished = summary.loc[results.finished(rows)]
    found = []
    for key, (lead, phrase) in _FACTS.items():
        if finished[key].notna().any():
            known = {str(row): phrase(value) for row, value in finished[key].dropna().items()}
            unknown = results.names([row for row in finished.index if row not in known])
            rest = f" (not known for {listed(unknown)})" if unknown else ""
            found.append(f"{lead} {describe(known, results.titles)}{rest}.")
    return found


def per_megapixel(results: Results) -> str | None:
    scenes = any(timing.per_megapixel for timing in results.rows.timings_by_key.values())
    return "Speeds are for one megapixel of a scene." if scenes else None


def alterations(results: Results, rows: Sequence[str]) -> str | None:
    altered = []
    for row in results.finished(rows):
        if changes := [f"{key} {value}" for key, value in results.rows.altered_options(row).items()]:
            altered.append(f"{results.titles[row]} ({', '.join(changes)})")
    return f"The profile changed the options of {listed(altered)}." if altered else None


def mishaps(results: Results, rows: Sequence[str]) -> list[str]:
    """Why each failed row failed."""
    return [
        f"{results.titles[row]} failed with seed {entry.seed}: {sentence(entry.reason or 'no reason was recorded')}"
        + (f" Its log is {entry.log}." if entry.log else "")
        + (" It takes no part in rankings." if row in results.keys else "")
        for row in rows
        for entry in [entry for entry in results.entries[row] if entry.status == "failed"][:1]
    ]


def unranked(results: Results, rows: Sequence[str], reference: str) -> str | None:
    """Why each whole row of these is not comparable with the row `reference`."""
    by_reason: dict[str, list[str]] = {}
    for row in results.whole(rows):
        if reason := results.rows.why_incomparable((reference, row)):
            by_reason.setdefault(reason, []).append(results.titles[row])
    reasons = " ".join(f"{listed(titles)}: {reason}" for reason, titles in by_reason.items())
    return f"{UNRANKED} Not comparable with {results.titles[reference]}, so not ranked. {reasons}" if reasons else None


def conditions(results: Results, summary: pd.DataFrame) -> list[str]:
    """The methods in brief, for the terminal and notebooks."""
    rows = list(results.entries)
    notes = [source(results), other_labels(results), *provisos(results)]
    notes += [" ".join(facts(results, summary, rows)), alterations(results, rows)]
    notes += [filled_in(results), MARKS[UNLEARNT] * any(map(results.rows.learnt_nothing, rows))]
    if any(len(results.keys[row]) == 1 for row in results.whole(rows)):
        notes.append(f"{ONE_SEED} Such a row is marked as tied with none.")
    notes.append(per_megapixel(results))
    if results.manifest.detections > COCO_LIMIT:
        notes.append(
            f"The limit is {results.manifest.detections:,} detections an image, raised from COCO's {COCO_LIMIT} "
            "because a scene holds more objects than that."
        )
    notes += [*mishaps(results, rows), sentence(results.study.note) if results.study.note else ""]
    return list(filter(None, notes))
