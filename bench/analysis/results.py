"""An output folder, read and scored: by run, and by model with the mean and spread of its seeds."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from shipbench.analysis.cache import Derived, StoredEvidence
from shipbench.analysis.rows import Standing
from shipbench.analysis.verdicts import Verdict, verdicts
from shipbench.evaluation.metrics import ALL_METRICS, METRICS, Metric, VocMethod
from shipbench.evaluation.scores import score
from shipbench.records.folder import OutputFolder
from shipbench.records.schema import Entry
from shipbench.reports.sheet import Mark
from shipbench.studies.tables import COSTS, DEFAULT_COLUMNS, Table, split_column

# `precision` is the metric, so the arithmetic's precision needs another name.
CONDITIONS = ("start", "size", "numeric_precision", "images_seen", "runtime", "hardware", "train_hardware")
_COUNTS = ("params", "size", "images_seen")


def scored(column: str) -> tuple[Metric, str | None] | None:
    """The metric and the subset of a column of accuracy; None for a cost."""
    name, subset = split_column(column)
    return next(((metric, subset) for metric in ALL_METRICS if metric == name), None)


class Results:
    """A study's runs as they stand, some of which may be pending or failed."""

    def __init__(self, folder: OutputFolder) -> None:
        self.folder = folder
        self.manifest = manifest = folder.manifest()
        self.study, self.data = manifest.study, manifest.data
        self.entries: dict[str, list[Entry]] = {}
        for entry in manifest.entries:
            self.entries.setdefault(entry.row, []).append(entry)
        self.titles = {row.name: row.title or row.name for row in self.study.rows}
        self.keys = {
            row: keys
            for row, entries in self.entries.items()
            if (keys := [entry.key for entry in entries if entry.status == "done"])
        }
        self.store = Derived(folder, manifest)
        records = {key: folder.record(key) for key in self.store.digests}
        timings = {key: timing for key in records if (timing := folder.timing(key))}
        self.standing = Standing(manifest, records, timings)
        self.evidence = StoredEvidence(self.store, self.keys, self.voc)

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
        return verdicts(self.manifest, self.standing.records_by_key, self.standing.timings_by_key, self.evidence)

    @property
    def beside_paper(self) -> bool:
        """Whether the paper's figures may stand beside these results."""
        return not self.data.simulated and self.study.paper_data in (None, self.data.name)

    @property
    def provenance(self) -> dict[str, Any]:
        """The columns that every CSV file carries."""
        data = self.data
        return {
            "dataset": data.name,
            "label_set": data.label_set,
            "split": data.fingerprint,
            "simulated": data.simulated,
            "fallback": data.fallback,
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

    def is_short(self, row: str) -> bool:
        return self.standing.is_short(row)

    def has_failed(self, row: str) -> bool:
        return any(entry.status == "failed" for entry in self.entries[row])

    def finished(self, rows: Iterable[str] | None = None) -> list[str]:
        """The rows with at least one finished seed."""
        return [row for row in (self.entries if rows is None else rows) if row in self.keys]

    def ranked(self, rows: Iterable[str] | None = None) -> list[str]:
        """The rows that take part in rankings. The seeds that survive a failed one would flatter their row."""
        return [row for row in self.finished(rows) if not self.is_short(row) and not self.has_failed(row)]

    def label(self, row: str) -> str:
        """A row's title, with whatever sets it apart."""
        title, done, seeds = self.titles[row], len(self.keys.get(row, ())), len(self.entries[row])
        title += "\N{DAGGER}" if self.is_short(row) else ""
        if done == 0:
            return f"{title} ({'failed' if self.has_failed(row) else 'pending'})"
        return title if done == seeds else f"{title} ({done} of {seeds} seeds)"

    def names(self, rows: Sequence[str]) -> list[str]:
        return [self.titles[row] for row in rows]

    def _run(self, entry: Entry) -> dict[str, Any]:
        row = {"model": entry.row, "title": self.titles[entry.row], "seed": entry.seed, "key": entry.key}
        row |= {"status": entry.status, "reason": entry.reason, "short_schedule": entry.short, "voc_method": self.voc}
        row |= self.provenance
        if entry.status != "done":
            return row
        record = self.standing.records_by_key[entry.key]
        row |= {"params": record.params, "gflops": record.gflops, "start": record.start}
        row |= {"train_time": record.train_seconds, "train_hardware": record.hardware and str(record.hardware)}
        if recipe := record.recipe:
            row |= {"size": recipe.size, "numeric_precision": recipe.precision}
            row["images_seen"] = None if record.start == "external" else recipe.images
        if timing := self.standing.timings_by_key.get(entry.key):
            row |= {"fps": timing.fps, "latency": 1000 / timing.fps}
            other = f" in {timing.precision}" if timing.precision != row.get("numeric_precision") else ""
            row |= {"runtime": timing.runtime + other, "hardware": str(timing.hardware)}
        matches = self.evidence.runs[entry.row][self.keys[entry.row].index(entry.key)]
        by_subset = {
            subset: score(matches if subset is None else matches.subset(self.data.subsets[subset]), self.voc)
            for subset in (None, *self.evidence.subsets)
        }
        for column in self.measures:
            if (parts := scored(column)) and parts[1] in by_subset:
                row[column] = by_subset[parts[1]][parts[0]]
        return row


# A time means something only beside the machine that it was taken on.
MACHINE = {"fps": "hardware", "latency": "hardware", "train_time": "train_hardware"}


def summarise(results: Results) -> pd.DataFrame:
    """Indexed by model. `KEY_sd` is the standard deviation over seeds.

    A metric that any seed lacks is missing. A time is the mean of the seeds that have one.
    """
    by_model: dict[str, list[dict[Any, Any]]] = {row: [] for row in results.entries}
    for run in results.runs[results.runs["status"] == "done"].to_dict("records"):
        by_model[run["model"]].append(run)
    rows = []
    for model, runs in by_model.items():
        row = {"model": model, "label": results.label(model), **results.provenance}
        row |= {key: next((run[key] for run in runs if not pd.isna(run[key])), None) for key in CONDITIONS}
        complete = len(runs) == len(results.entries[model])
        row["status"] = "failed" if results.has_failed(model) else "done" if complete else "pending"
        row |= {"seeds": len(runs), "short_schedule": results.is_short(model)}
        for key in results.measures:
            alike = [run for run in runs if key not in MACHINE or run[MACHINE[key]] == row[MACHINE[key]]]
            values = pd.Series([run[key] for run in alike], dtype=float)
            row |= {key: values.mean(skipna=key in MACHINE), f"{key}_sd": values.std(skipna=key in MACHINE)}
        rows.append(row)
    counts = dict.fromkeys(("params", "size", "images_seen", "seeds", "detection_limit"), "Int64")
    return pd.DataFrame(rows).astype(counts).set_index("model", drop=False).rename_axis(None)


def one_machine(summary: pd.DataFrame, rows: Sequence[str], cost: str) -> bool:
    """Whether a cost compares across these rows."""
    return cost not in MACHINE or summary.loc[list(rows), MACHINE[cost]].nunique() <= 1


def leaders(results: Results, summary: pd.DataFrame, rows: Sequence[str], column: str) -> dict[str, Mark]:
    """The best of the ranked `rows`, and its statistical ties. None is best where there is nothing to beat."""
    values = summary.loc[results.ranked(rows), column].dropna().astype(float)
    contenders = list(values.index)
    if values.nunique() < 2 or not one_machine(summary, contenders, column):
        return {}
    accuracy = scored(column)
    best = values.max() if accuracy or column == "fps" else values.min()
    ties: dict[str, Mark] = dict.fromkeys(results.evidence.leaders(contenders, *accuracy) if accuracy else (), "tie")
    return ties | {row: "best" for row in contenders if values[row] == best}
