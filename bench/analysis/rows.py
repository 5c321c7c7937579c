"""Which of a study's rows may be compared, and under what conditions they ran."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from shipbench.records.schema import Entry, Manifest, RunRecord, StartKind, Timing
from shipbench.studies.catalog import CATALOG, spec_of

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


@dataclass(frozen=True)
class Standing:
    """A study's runs. A method that starts with `why` returns the obstacle in a sentence, or None if there is none."""

    manifest: Manifest
    records_by_key: Mapping[str, RunRecord]
    timings_by_key: Mapping[str, Timing]

    def title(self, row: str) -> str:
        return next((known.title for known in self.manifest.study.rows if known.name == row and known.title), row)

    def records(self, row: str) -> list[RunRecord]:
        return [self.records_by_key[entry.key] for entry in self._done(row)]

    def timings(self, row: str) -> list[Timing]:
        return [self.timings_by_key[entry.key] for entry in self._done(row) if entry.key in self.timings_by_key]

    def is_short(self, row: str) -> bool:
        return any(entry.short for entry in self._entries(row))

    def why_absent(self, rows: Sequence[str]) -> str | None:
        """A row with no finished run."""
        for row in rows:
            if not self._done(row):
                failed = any(entry.status == "failed" for entry in self._entries(row))
                return f"{self.title(row)} {'failed' if failed else 'has not been run'}."
        return None

    def why_unfair(self, rows: Sequence[str], *, starts_may_differ: bool = False) -> str | None:
        """Anything that bars a verdict on the accuracy of these rows against each other."""
        if reason := self.why_absent(rows):
            return reason
        for row in rows:
            entries, title = self._entries(row), self.title(row)
            if any(entry.status == "failed" for entry in entries):
                return f"A seed of {title} failed, and the others alone would flatter it."
            if len(self._done(row)) < len(entries):
                return f"A seed of {title} has not finished."
            if self.is_short(row):
                return f"{title} had a short schedule."
            if any(record.start == "external" for record in self.records(row)):
                return f"{title} was trained elsewhere, so its schedule and start are unknown."
        records = [record for row in rows for record in self.records(row)]
        if not starts_may_differ and len({record.start for record in records}) > 1:
            return f"The rows started differently: {listed(STARTS[record.start] for record in records)}."
        precisions = [record.recipe.precision for record in records if record.recipe]
        if len(set(precisions)) > 1:
            return f"The rows ran at different precisions: {listed(precisions)}."
        budgets = [f"{record.recipe.images:,}" for record in records if record.recipe]
        if len(set(budgets)) > 1:
            return f"The rows saw different numbers of training images: {listed(budgets)}."
        if any(len(self._done(row)) < 2 for row in rows):
            return "One seed cannot tell a gain from training noise. Run two seeds or more."
        return None

    def altered_options(self, row: str) -> dict[str, object]:
        """The options that a profile, and not the row itself, gave a catalogue model, such as fewer proposals."""
        asked = next(known for known in self.manifest.study.rows if known.name == row)
        model = self.records(row)[0].model
        if model is None or asked.model not in CATALOG:
            return {}
        return {key: value for key, value in model.options.items() if spec_of(asked).options.get(key) != value}

    def lightened(self, rows: Sequence[str]) -> list[str]:
        """The short rows that were also made cheaper to run: by their options, or by a smaller input than another's."""
        sizes = {row: self.timings(row)[0].size for row in rows}
        short = filter(self.is_short, rows)
        return [row for row in short if self.altered_options(row) or sizes[row] < max(sizes.values())]

    def why_other_data(self) -> str | None:
        """A size holds only for the dataset that the paper measured it on."""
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
        if not recipes:
            return f"On {self.data_scope()}."
        return (
            f"On {self.data_scope()}, with the {self.manifest.profile} profile: "
            f"{listed(f'{recipe.images:,}' for recipe in recipes)} training images "
            f"at {listed(str(recipe.size) for recipe in recipes)} px, "
            f"{listed(STARTS[record.start] for record in records)}, "
            f"in {listed(recipe.precision for recipe in recipes)}."
        )

    def _entries(self, row: str) -> list[Entry]:
        return [entry for entry in self.manifest.entries if entry.row == row]

    def _done(self, row: str) -> list[Entry]:
        return [entry for entry in self._entries(row) if entry.status == "done" and entry.key in self.records_by_key]
