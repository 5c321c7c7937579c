"""Which of a study's rows may be compared, and under what conditions they ran."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from shipbench.records.schema import PUBLISHED, Entry, Manifest, OwnSplit, RunRecord, StartKind, Timing
from shipbench.studies.catalog import CATALOG, spec_of
from shipbench.studies.row import Row

LEAST_AP50 = 0.1  # on validation; a row under it has learnt next to nothing
STARTS: dict[StartKind, str] = {
    "scratch": "from scratch",
    "imagenet": "from an ImageNet backbone",
    "coco": "from COCO weights",
    "file": "from a weights file",
    "transfer": "after training on another dataset",
    "external": "elsewhere",
}


def listed(words: Iterable[str]) -> str:
    """The distinct words as prose: "a", "a and b", "a, b and c"."""
    *most, last = dict.fromkeys(words)
    return f"{', '.join(most)} and {last}" if most else last


def spanned(rising: Iterable[str]) -> str:
    """Figures as a range: "2" or "2 to 5"."""
    first, *others = dict.fromkeys(rising)
    return f"{first} to {others[-1]}" if others else first


@dataclass(frozen=True)
class Rows:
    """A study's runs. A method that starts with `why` returns the obstacle in a sentence, or None if there is none."""

    manifest: Manifest
    records_by_key: Mapping[str, RunRecord]
    timings_by_key: Mapping[str, Timing]  # none of a published run, which is from another machine

    def title(self, row: str) -> str:
        """A row that was not trained here says so wherever it is named."""
        return (self._declared(row).title or row) + " (published)" * self.is_published(row)

    def records(self, row: str) -> list[RunRecord]:
        return [self.records_by_key[entry.key] for entry in self._done(row)]

    def timings(self, row: str) -> list[Timing]:
        """The row's timing from the study's largest pass. Where no pass is on record, all those on one machine."""
        found = [self.timings_by_key[entry.key] for entry in self._done(row) if entry.key in self.timings_by_key]
        if passed := [timing for timing in found if timing.timing_pass]:
            return [max(passed, key=lambda timing: self._passes[timing.timing_pass])]
        return [timing for timing in found if timing.hardware == found[0].hardware]

    def fps(self, row: str) -> float:
        return fmean(timing.fps for timing in self.timings(row))

    def is_external(self, row: str) -> bool:
        return any(record.start == "external" for record in self.records(row))

    def is_published(self, row: str) -> bool:
        return any(entry.key.startswith(PUBLISHED) for entry in self._entries(row))

    def own_splits(self, row: str) -> list[OwnSplit]:
        """Of each finished seed, if the row does not train on the study's training set."""
        return [entry.own_split for entry in self._done(row) if entry.own_split]

    def leaked(self, row: str) -> int | None:
        """The most test images that any of those has seen."""
        return max((own.leaked for own in self.own_splits(row)), default=None)

    def learnt_nothing(self, row: str) -> bool:
        """Judged on validation, by the mean of its seeds, so that a row cannot shed one bad seed."""
        curves = [
            [point.val_ap50 for point in record.curve if point.val_ap50 is not None] for record in self.records(row)
        ]
        return bool(curves) and all(curves) and fmean(curve[-1] for curve in curves) < LEAST_AP50

    def on_schedule(self, row: str) -> bool:
        return all(record.recipe and record.recipe.images == self.manifest.images for record in self.records(row))

    def why_absent(self, rows: Sequence[str]) -> str | None:
        """A row with no finished run."""
        for row in rows:
            if not self._done(row):
                failed = any(entry.status == "failed" for entry in self._entries(row))
                return f"{self.title(row)} {'failed' if failed else 'was not trained'}."
        return None

    def why_incomparable(self, rows: Sequence[str], *, starts_may_differ: bool = False) -> str | None:
        """Why a gap between these rows need not come from their models. Marks, ties, effects and verdicts all ask."""
        if reason := self.why_absent(rows):
            return reason
        for row in rows:
            entries, title = self._entries(row), self.title(row)
            if any(entry.status == "failed" for entry in entries):
                return f"A seed of {title} failed, and the others alone would flatter it."
            if len(self._done(row)) < len(entries):
                return f"A seed of {title} has not finished."
            if self.learnt_nothing(row):
                return f"{title} learnt next to nothing: its validation AP50 is under {LEAST_AP50:.0%}."
        if external := [row for row in rows if self.is_external(row)]:
            unknown = f"{self.title(external[0])} was trained elsewhere, so its schedule and start are unknown."
            return None if len(external) == len(rows) else unknown
        records = [record for row in rows for record in self.records(row)]
        if not starts_may_differ and len({record.start for record in records}) > 1:
            return f"The rows started differently: {listed(STARTS[record.start] for record in records)}."
        if len({(own.split, own.train_images) for own in map(self._declared, rows)}) > 1:
            return "The rows trained on different images."
        # A machine picks its precision, so the published rows could otherwise be compared on few machines.
        own = [record for row in rows if not self.is_published(row) for record in self.records(row)]
        precisions = [record.recipe.precision for record in own if record.recipe]
        if len(set(precisions)) > 1:
            return f"The rows ran at different precisions: {listed(precisions)}."
        budgets = [f"{record.recipe.images:,}" for record in records if record.recipe]
        if len(set(budgets)) > 1:
            return f"The rows saw different numbers of training images: {listed(budgets)}."
        trials = {search.row: len(search.trials) for search in self.manifest.searches}
        if len({trials.get(row, 0) for row in rows}) > 1:
            return (
                f"The rows had different numbers of tuning trials: {listed(str(trials.get(row, 0)) for row in rows)}."
            )
        return None

    def comparable_sets(self, rows: Iterable[str]) -> list[list[str]]:
        """These rows in sets that are comparable within. A row that is comparable with nothing is in none."""
        sets: list[list[str]] = []
        for row in rows:
            if home := next((known for known in sets if not self.why_incomparable([*known, row])), None):
                home.append(row)
            elif not self.why_incomparable([row]):
                sets.append([row])
        return sets

    def variants(self) -> list[list[str]]:
        """The sets of comparable rows that are variants of one network."""
        networks: dict[str, list[str]] = {}
        for row in dict.fromkeys(entry.row for entry in self.manifest.entries):
            if not self.is_external(row):
                networks.setdefault(self._network(row), []).append(row)
        return [rows for alike in networks.values() for rows in self.comparable_sets(alike) if len(rows) > 1]

    def altered_options(self, row: str) -> dict[str, object]:
        """The options that a profile, and not the row itself, gave a catalogue model, such as fewer proposals."""
        asked, model = self._declared(row), self.records(row)[0].model
        if model is None or asked.model not in CATALOG:
            return {}
        return {key: value for key, value in model.options.items() if spec_of(asked).options.get(key) != value}

    def why_other_data(self) -> str | None:
        """A claim that fails on another dataset may still hold on the paper's."""
        study, name = self.manifest.study, self.manifest.data.name
        if study.paper_data is None:
            return f"The paper's dataset is not public, and this is {name}." if study.paper else None
        return None if name == study.paper_data else f"The paper used {study.paper_data}, and this is {name}."

    def data_scope(self) -> str:
        data = self.manifest.data
        return f"{data.name}, {data.label_set} labels, {data.policy} split ({data.counts['test']:,} test images)"

    def scope(self, rows: Sequence[str]) -> str:
        """The schedule, labels and split that a verdict on these rows holds for."""
        records = [record for row in rows for record in self.records(row)]
        recipes = [record.recipe for record in records if record.recipe]
        published = list(filter(self.is_published, rows))
        if not recipes:
            return f"On {self.data_scope()}."
        return (
            f"On {self.data_scope()}, with the {self.manifest.profile} profile: "
            f"{listed(f'{recipe.images:,}' for recipe in recipes)} training images "
            f"at {listed(str(recipe.size) for recipe in recipes)} px, "
            f"{listed(STARTS[record.start] for record in records)}, "
            f"in {listed(recipe.precision for recipe in recipes)}."
            + (f" Not trained here: {listed(map(self.title, published))}." if published else "")
        )

    @cached_property
    def _passes(self) -> Counter[str | None]:
        return Counter(timing.timing_pass for timing in self.timings_by_key.values())

    @cached_property
    def _by_row(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for entry in self.manifest.entries:
            found.setdefault(entry.row, []).append(entry)
        return found

    def _declared(self, row: str) -> Row:
        return next(known for known in self.manifest.study.rows if known.name == row)

    def _network(self, row: str) -> str:
        """What a row is a variant of, as its study and the catalogue declare it."""
        declared = self._declared(row)
        if declared.factors:
            return f"ablation of {sorted(declared.factors)}"
        if declared.model is not None and declared.model in CATALOG:
            return CATALOG[declared.model].variant_of or declared.model
        return f"row {row}"

    def _entries(self, row: str) -> list[Entry]:
        return self._by_row.get(row, [])

    def _done(self, row: str) -> list[Entry]:
        return [entry for entry in self._entries(row) if entry.status == "done" and entry.key in self.records_by_key]
