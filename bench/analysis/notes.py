"""The notes that say what a table's figures hold for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from shipbench.analysis.results import Results
from shipbench.analysis.rows import STARTS, listed
from shipbench.evaluation.matching import COCO_LIMIT
from shipbench.statistics.intervals import ONE_SEED

_FACTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "start": ("Trained", STARTS.__getitem__),
    "images_seen": ("Training images seen:", "{:,}".format),
    "seeds": ("Seeds:", str),
    "size": ("Input:", "{} px".format),
    "numeric_precision": ("Numeric precision:", str),
    "runtime": ("Runtime:", str),
    "hardware": ("Timed at batch 1 on", str),
}


def sentence(text: str) -> str:
    """Somebody's words, ended with a full stop."""
    return text.strip() if text.strip().endswith((".", "!", "?")) else text.strip() + "."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def warning(results: Results) -> str | None:
    """What a reader must know before any figure."""
    if not results.data.simulated:
        return None
    reason = f" {sentence(results.data.fallback)}" if results.data.fallback else ""
    paper = " Nothing is compared with the paper." if results.study.paper else ""
    return f"Simulated data: these are not results on real images.{reason}{paper}"


def source(results: Results) -> str:
    """The dataset, labels and split, in a line."""
    data = results.data
    return (
        f"Data: {data.name}, {data.label_set} labels, {data.policy} split {data.fingerprint} "
        f"({counted(data.counts['test'], 'test image')}). Profile: {results.manifest.profile}."
    )


def leakage(results: Results) -> str | None:
    """What became of the training images that copy a test image."""
    data = results.data
    if data.dropped:
        return (
            f"Copies of test images were kept out of training ({counted(data.dropped, 'image')}), so scores do not "
            "compare with those on a split that keeps them."
        )
    if data.policy == "given" and (leaked := {pair[0] for pair in data.audit.get("leaks", ())}):
        return (
            f"This split leaks: {counted(len(leaked), 'test image')} can be found in training, which flatters scores."
        )
    return None


def other_labels(results: Results) -> str | None:
    """The runs may be scored against other labels than they learnt from."""
    records = results.standing.records_by_key.values()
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
    """Each row's start, schedule, input size, precision, runtime and hardware."""
    finished = summary.loc[results.finished(rows)]
    found = []
    for key, (lead, phrase) in _FACTS.items():
        if finished[key].notna().any():
            known = {str(row): phrase(value) for row, value in finished[key].dropna().items()}
            unknown = results.names([row for row in finished.index if row not in known])
            rest = f" (not known for {listed(unknown)})" if unknown else ""
            found.append(f"{lead} {describe(known, results.titles)}{rest}.")
    return found


def alterations(results: Results, rows: Sequence[str]) -> str | None:
    altered = []
    for row in results.finished(rows):
        if changes := [f"{key} {value}" for key, value in results.standing.altered_options(row).items()]:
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


def conditions(results: Results, summary: pd.DataFrame, rows: Sequence[str]) -> list[str]:
    """All that is printed under any table of these rows."""
    notes = [source(results), other_labels(results), leakage(results)]
    notes += [" ".join(facts(results, summary, rows)), alterations(results, rows)]
    if any(map(results.is_short, rows)):
        notes.append(
            f"\N{DAGGER} Short schedule: fewer than the study's {results.manifest.images:,} training images. "
            "Such a row takes no part in rankings, marks or verdicts on accuracy."
        )
    if any(len(results.keys[row]) == 1 for row in results.ranked(rows)):
        notes.append(ONE_SEED)
    if results.manifest.detections > COCO_LIMIT:
        notes.append(
            f"The limit is {results.manifest.detections:,} detections an image, raised from COCO's {COCO_LIMIT} "
            "because a scene holds more objects than that."
        )
    notes += [*mishaps(results, rows), sentence(results.study.note) if results.study.note else ""]
    return list(filter(None, notes))
