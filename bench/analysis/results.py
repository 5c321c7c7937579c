"""An output folder, read and scored: by run, and by model with the mean and spread of its seeds."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from shipbench.analysis import speeds
from shipbench.analysis.borrowing import filled, published_rows
from shipbench.analysis.cache import Derived, StoredEvidence
from shipbench.analysis.rows import LEAST_AP50, Rows
from shipbench.analysis.verdicts import Verdict, verdicts
from shipbench.evaluation.metrics import ALL_METRICS, METRICS, Metric, VocMethod
from shipbench.evaluation.scores import score
from shipbench.records.folder import OutputFolder
from shipbench.records.schema import PUBLISHED, Entry, Timing
from shipbench.reports.sheet import Mark
from shipbench.statistics.evidence import Evidence
from shipbench.studies.tables import COSTS, DEFAULT_COLUMNS, Table, split_column

# `precision` is the metric, so the arithmetic's precision needs another name.
CONDITIONS = ("start", "size", "numeric_precision", "images_seen", "runtime", "engine", "hardware", "train_hardware")
QUOTED, UNRANKED, UNLEARNT = "\N{DOUBLE DAGGER}", "\N{SECTION SIGN}", "(did not learn)"
# What a mark after a row's title means. A legend explains those that its table or figure has.
MARKS = {
    QUOTED: f"{QUOTED} Quoted, not measured here.",
    UNRANKED: f"{UNRANKED} Not comparable, not ranked.",
    UNLEARNT: f"Did not learn: validation AP50 under {LEAST_AP50:.0%}, not ranked.",
    "(published)": "Published: shipbench's own record, not trained here.",
}
SPEEDS = ("fps", "latency", "eager_fps")
_COUNTS = ("params", "size", "images_seen")


def scored(column: str) -> tuple[Metric, str | None] | None:
    """The metric and the subset of a column of accuracy; None for a cost."""
    name, subset = split_column(column)
    return next(((metric, subset) for metric in ALL_METRICS if metric == name), None)


class Results:
    """A study's runs as they stand, some of which may be pending or failed."""

    def __init__(self, folder: OutputFolder) -> None:
        self.folder = folder
        self.planned = folder.manifest()
        self.published = published_rows(folder, self.planned)  # by row, trained here or not
        self.manifest = manifest = filled(self.planned, self.published)
        self.study, self.data = manifest.study, manifest.data
        self.entries: dict[str, list[Entry]] = {}
        for entry in manifest.entries:
            self.entries.setdefault(entry.row, []).append(entry)
        self.keys = {
            row: keys
            for row, entries in self.entries.items()
            if (keys := [entry.key for entry in entries if entry.status == "done"])
        }
        self.store = Derived(folder, manifest)
        records = {key: folder.record(key) for key in self.store.digests}
        timings = {key: timing for key in records if not key.startswith(PUBLISHED) and (timing := folder.timing(key))}
        self.rows = Rows(manifest, records, timings)
        self.titles = {row.name: self.rows.title(row.name) for row in self.study.rows}
        self._ranked: dict[tuple[str, ...], list[str]] = {}
        runs = {row: [self.store.matches(key) for key in keys] for row, keys in self.keys.items()}
        digests = {row: [self.store.digests[key] for key in keys] for row, keys in self.keys.items()}
        subsets = {name: names for name, names in self.data.subsets.items() if names}
        variants = self.rows.variants()
        self.evidence = StoredEvidence(self.store, runs, digests, self.data.groups, subsets, variants, self.voc)

    @cached_property
    def tables(self) -> list[Table]:
        """The tables that have a row in this run, each with just those rows. No row goes unreported."""
        tables = [
            table.model_copy(update={"rows": rows})
            for table in self.study.tables
            if (rows := tuple(row for row in table.rows or self.entries if row in self.entries))
        ]
        if self.entries.keys() - {row for table in tables for row in table.rows}:
            voc = ("VOC_AP50",) if self.study.voc_ap else ()
            default = Table(
                name="results",
                title="All rows" if tables else self.study.title or self.study.name,
                rows=tuple(self.entries),
                columns=(*DEFAULT_COLUMNS[:-2], *voc, *DEFAULT_COLUMNS[-2:]),
                ablation=not tables and any(row.factors for row in self.study.rows),
            )
            tables.append(default.model_copy(update={"name": "all-rows"}) if tables else default)
        return tables

    @cached_property
    def voc(self) -> VocMethod | None:
        columns = {split_column(column)[0] for table in self.study.tables for column in table.columns}
        return self.study.voc_ap or ("all-point" if "VOC_AP50" in columns else None)

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        return verdicts(self.rows, self.evidence)

    @property
    def beside_paper(self) -> bool:
        """Whether the paper's figures may stand beside these results."""
        return not self.data.simulated and self.study.paper_data in (None, self.data.name)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """The columns that every CSV file carries."""
        data = self.data
        return {
            "dataset": data.name,
            "label_set": data.label_set,
            "split": data.fingerprint,
            "simulated": data.simulated,
            "fallback": data.fallback,
            "leaked_images": data.leaked,
            "profile": self.manifest.profile,
            "detection_limit": self.manifest.detections,
        }

    @cached_property
    def measures(self) -> list[str]:
        """The columns of numbers."""
        metrics = ALL_METRICS if self.voc else METRICS
        subsets = [f"{metric}@{subset}" for subset in self.evidence.subsets for metric in ("AP", "AP50")]
        asked = [column for table in self.tables for column in table.columns]
        return list(dict.fromkeys([*metrics, *COSTS, *subsets, *asked]))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each model and seed: `results.csv`."""
        rows = [self._run(entry) for entry in self.manifest.entries]
        columns = ["model", "seed", *self.measures, *self.provenance, *CONDITIONS, "short_schedule", "status", "reason"]
        frame = pd.DataFrame(rows, columns=[*columns, "title", "key", *(["voc_method"] if self.voc else [])])
        return frame.astype(dict.fromkeys(self.measures, "float64") | dict.fromkeys(_COUNTS, "Int64"))

    def has_failed(self, row: str) -> bool:
        return any(entry.status == "failed" for entry in self.entries[row])

    def finished(self, rows: Iterable[str] | None = None) -> list[str]:
        """The rows with at least one finished seed."""
        return [row for row in (self.entries if rows is None else rows) if row in self.keys]

    def whole(self, rows: Iterable[str] | None = None) -> list[str]:
        """The rows that have finished every seed, and learnt something."""
        return [row for row in self.finished(rows) if not self.rows.why_incomparable([row])]

    def ranked(self, rows: Iterable[str] | None = None) -> list[str]:
        """The largest set of comparable rows. Of several as large, one on the common schedule, and then the first."""
        if (among := tuple(self.finished(rows))) not in self._ranked:
            sets = self.rows.comparable_sets(among)
            self._ranked[among] = max(sets, key=lambda own: (len(own), self.rows.on_schedule(own[0])), default=[])
        return list(self._ranked[among])

    def trained_here(self, rows: Iterable[str] | None = None) -> list[str]:
        """The finished rows that are not filled from the published records, and so have boxes and timings."""
        return [row for row in self.finished(rows) if not self.rows.is_published(row)]

    def baseline(self, table: Table, among: Sequence[str]) -> str:
        """The table's baseline if it is `among` these whole rows, and else the first that is ranked."""
        if table.baseline is not None and table.baseline in among:
            return table.baseline
        ranked = self.ranked(among)
        return next(row for row in (*table.rows, *ranked) if row in ranked)

    def why_no_speeds(self, rows: Iterable[str]) -> str | None:
        """Why the speeds of these rows cannot be compared."""
        return speeds.why_not_side_by_side([timing for row in rows for timing in self.rows.timings(row)])

    def label(self, row: str, ranked: Collection[str] | None = None) -> str:
        """A row's title, with whatever sets it apart from the `ranked` rows: by default, the study's."""
        title, done, seeds = self.titles[row], len(self.keys.get(row, ())), len(self.entries[row])
        if done == 0:
            return f"{title} ({'failed' if self.has_failed(row) else 'not trained'})"
        if done < seeds:
            return f"{title} ({done} of {seeds} seeds)"
        if self.rows.learnt_nothing(row):
            return f"{title} {UNLEARNT}"
        return title if row in (self.ranked() if ranked is None else ranked) else title + UNRANKED

    def key_to(self, labels: Iterable[str]) -> list[str]:
        """What the marks in these labels mean. A sign in a user's own title is no mark."""
        own = sorted({row.title or row.name for row in self.study.rows}, key=len, reverse=True)
        ends = "".join(label.removeprefix(next(filter(label.startswith, own), "")) for label in labels)
        return [meaning for mark, meaning in MARKS.items() if mark in ends]

    def names(self, rows: Sequence[str]) -> list[str]:
        return [self.titles[row] for row in rows]

    def _run(self, entry: Entry) -> dict[str, Any]:
        row = {"model": entry.row, "title": self.titles[entry.row], "seed": entry.seed, "key": entry.key}
        row |= {"status": entry.status, "reason": entry.reason, "short_schedule": False, "voc_method": self.voc}
        row |= self.provenance
        if entry.status != "done":
            return row
        record = self.rows.records_by_key[entry.key]
        if own := entry.own_split:
            row |= {"split": own.fingerprint, "leaked_images": own.leaked}
        row |= {"params": record.params, "gflops": record.gflops, "start": record.start}
        row |= {"train_time": record.train_seconds, "train_hardware": record.hardware and str(record.hardware)}
        if entry.key.startswith(PUBLISHED):
            row |= {"status": "published", "train_time": None}
        if recipe := record.recipe:
            row |= {"size": recipe.size, "numeric_precision": recipe.precision}
            row["images_seen"] = None if record.start == "external" else recipe.images
            row["short_schedule"] = record.start != "external" and recipe.images < self.manifest.images
        if timing := self.rows.timings_by_key.get(entry.key):
            row |= {"fps": timing.fps, "latency": 1000 / timing.fps}
            row |= _timed_under(timing, row.get("numeric_precision"))
        matches = self.evidence.runs[entry.row][self.keys[entry.row].index(entry.key)]
        by_subset = {
            subset: score(self.evidence.part(matches, subset), self.voc)
            for subset in {split_column(column)[1] for column in self.measures}
            if self.evidence.has(subset)
        }
        for column in self.measures:
            if (parts := scored(column)) and parts[1] in by_subset:
                row[column] = by_subset[parts[1]][parts[0]]
        return row


def summarise(results: Results) -> pd.DataFrame:
    """Indexed by model. `KEY_sd` is the standard deviation over seeds, and a speed has `KEY_low` and `KEY_high`.

    A metric that any seed lacks is missing. A training time is the mean of the seeds that have one, on one machine.
    """
    by_model: dict[str, list[dict[Any, Any]]] = {row: [] for row in results.entries}
    for run in results.runs[results.runs["status"].isin(["done", "published"])].to_dict("records"):
        by_model[run["model"]].append(run)
    rows = []
    for model, runs in by_model.items():
        row = {"model": model, "label": results.label(model), **results.provenance}
        row |= {key: next((run[key] for run in runs if not pd.isna(run[key])), None) for key in CONDITIONS}
        complete = len(runs) == len(results.entries[model])
        row["status"] = "failed" if results.has_failed(model) else runs[0]["status"] if complete else "pending"
        row |= {"seeds": len(runs), "short_schedule": any(run["short_schedule"] for run in runs)}
        for key in results.measures:
            is_time = key == "train_time"
            alike = [run for run in runs if not is_time or run["train_hardware"] == row["train_hardware"]]
            values = pd.Series([run[key] for run in alike], dtype=float)
            row |= {key: values.mean(skipna=is_time), f"{key}_sd": values.std(skipna=is_time)}
        row |= {key + end: math.nan for key in SPEEDS for end in ("", "_low", "_high")}
        if timings := results.rows.timings(model):
            row |= _timed_under(timings[0], row["numeric_precision"]) | _speeds(timings[0], results.rows.fps(model))
        rows.append(row)
    counts = dict.fromkeys(("params", "size", "images_seen", "seeds", "detection_limit"), "Int64")
    return pd.DataFrame(rows).astype(counts).set_index("model", drop=False).rename_axis(None)


def _timed_under(timing: Timing, precision: object) -> dict[str, str | None]:
    other = f" in {timing.precision}" if timing.precision != precision else ""
    return {"runtime": timing.runtime + other, "engine": timing.engine, "hardware": str(timing.hardware)}


def _speeds(timing: Timing, fps: float) -> dict[str, float]:
    found = {"fps": fps, "latency": 1000 / fps}
    if rate := speeds.frame_rate(timing):
        found |= {"fps_low": rate.low, "fps_high": rate.high}
        found |= {"latency_low": 1000 / rate.high, "latency_high": 1000 / rate.low}
    if (eager := speeds.as_eager(timing)) and (rate := speeds.frame_rate(eager)):
        found |= {"eager_fps": rate.value, "eager_fps_low": rate.low, "eager_fps_high": rate.high}
    return found


def accuracy_leaders(
    evidence: Evidence, rows: Sequence[str], metric: Metric, subset: str | None = None
) -> dict[str, Mark]:
    """`leaders` for a figure that the summary does not hold."""
    means = {row: found.value for row in rows if (found := evidence.estimate(row, metric, subset))}
    leading = evidence.leaders(rows, metric, subset) if len(set(means.values())) > 1 else ()
    return {row: "best" if means[row] == means[leading[0]] else "tie" for row in leading}


def leaders(results: Results, summary: pd.DataFrame, rows: Sequence[str], column: str) -> dict[str, Mark]:
    """The best of the ranked `rows`, and its statistical ties. None is best where there is nothing to beat."""
    values = summary.loc[results.ranked(rows), column].dropna().astype(float)
    contenders, accuracy = list(values.index), scored(column)
    if values.nunique() < 2 or (column == "train_time" and summary.loc[contenders, "train_hardware"].nunique() > 1):
        return {}
    top = values.max() if accuracy or column.endswith("fps") else values.min()
    best = [row for row in contenders if values[row] == top]
    tied: Iterable[str] = results.evidence.leaders(contenders, *accuracy) if accuracy else ()
    if column in SPEEDS:
        timings = {row: results.rows.timings(row)[0] for row in contenders}
        if column == "eager_fps":
            timings = {row: speeds.as_eager(timing) or timing for row, timing in timings.items()}
        if results.why_no_speeds(contenders) or not speeds.one_engine(list(timings.values())):
            return {}
        tied = [row for row in contenders if speeds.ratio(timings[best[0]], timings[row]).low <= 1]
    return {row: "best" if row in best else "tie" for row in (*tied, *best)}
