"""`compare`: how far two models' predictions differ, and how sure that is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shipbench.commands.evaluate import Scope, check_voc, choose_images, match_file
from shipbench.datasets.copies.finding import scene_numbers
from shipbench.datasets.errors import InputError
from shipbench.datasets.named_groups import with_groups
from shipbench.datasets.opening import open_dataset
from shipbench.evaluation.metrics import MISSING, Metric, VocMethod, aligned, heading, percent, reported
from shipbench.evaluation.operating import OperatingPoint
from shipbench.evaluation.scores import Scores, mean_scores, score
from shipbench.evaluation.table import Matches
from shipbench.statistics.bootstrap import RESAMPLES
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import ONE_SEED, Estimate

Side = str | Path | Iterable[str | Path]

FIGURES = ("delta", "low", "high", "p", "detectable")
HEADINGS = ("", "A", "B", "B - A", "95% interval", "p", "detectable")


@dataclass(frozen=True)
class Matched:
    """Precision at A's recall, or recall at A's precision."""

    point: OperatingPoint
    a: float
    b: float
    difference: Estimate | None

    @property
    def other(self) -> str:
        return "recall" if self.point.metric == "precision" else "precision"


@dataclass(frozen=True)
class Comparison:
    """B minus A in each metric, with its 95% interval. A difference is None where either score is undefined."""

    a: Scores  # the mean over its runs
    b: Scores
    differences: Mapping[Metric, Estimate | None]
    scope: Scope
    groups: int  # of copies; the units that were resampled
    resamples: int
    seed: int
    runs: tuple[int, int] = (1, 1)  # of A and of B
    matched: Sequence[Matched] = ()

    def __getitem__(self, metric: Metric) -> Estimate | None:
        return self.differences[metric]

    @property
    def note(self) -> str:
        both = "The intervals cover the choice of test images and training noise."
        return f"Runs: {self.runs[0]} of A and {self.runs[1]} of B. {ONE_SEED if 1 in self.runs else both}"

    def as_json(self) -> dict[str, Any]:
        metrics: dict[str, Any] = {
            metric: _figures(self.a[metric], self.b[metric], gap) for metric, gap in self.differences.items()
        }
        matched = {
            one.point.metric: {**_figures(one.a, one.b, one.difference), f"at_{one.other}": one.point.level}
            for one in self.matched
        }
        voc = {"voc": self.a.voc} if self.a.voc else {}
        method = {"groups": self.groups, "resamples": self.resamples, "seed": self.seed, "note": self.note}
        return {**metrics, "matched": matched, **voc, **asdict(self.scope), **method, "runs": list(self.runs)}

    def text(self) -> str:
        return f"{self.scope.text()}\n\n{aligned([HEADINGS, *self._lines()])}\n\n" + "\n".join(self._notes())

    def _repr_html_(self) -> str:
        from shipbench.reports.page import text_table  # the command line does without pandas

        return text_table("B minus A", [HEADINGS, *self._lines()], [self.scope.text(), *self._notes()])

    def _lines(self) -> list[list[str]]:
        lines = [
            _cells(heading(metric, self.a.voc), self.a[metric], self.b[metric], gap)
            for metric, gap in self.differences.items()
        ]
        return lines + [
            _cells(f"{one.point.metric} at {one.other} {percent(one.point.level)}", one.a, one.b, one.difference)
            for one in self.matched
        ]

    def _notes(self) -> list[str]:
        return [
            f"Paired bootstrap: {self.resamples:,} resamples of {self.groups:,} distinct scenes. "
            "p is not corrected for the number of metrics.",
            "Detectable is the smallest true difference that this experiment would show four times in five.",
            *(["The last two lines set every run to A's recall, or precision, at score 0.5."] if self.matched else []),
            self.note,
        ]


def _figures(a: float | None, b: float | None, gap: Estimate | None) -> dict[str, float | None]:
    figures = (gap.value, gap.low, gap.high, gap.p, gap.detectable) if gap else (None,) * len(FIGURES)
    return {**dict(zip(FIGURES, figures, strict=True)), "a": a, "b": b}


def _cells(name: str, a: float | None, b: float | None, gap: Estimate | None) -> list[str]:
    if gap is None:
        return [name, percent(a), percent(b), *[MISSING] * 4]
    interval = f"{percent(gap.low, '+')} to {percent(gap.high, '+')}"
    p = "<0.001" if gap.p < 0.001 else f"{gap.p:.3f}"
    return [name, percent(a), percent(b), percent(gap.value, "+"), interval, p, percent(gap.detectable)]


def compare(
    a: Side,
    b: Side,
    data: str | Path,
    split: str | Path = "test",
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
    voc: VocMethod | None = None,
    groups: str | Path | None = None,
) -> Comparison:
    """Compare two models on one part of a dataset.

    A side is a file of predictions, a run, or `OUTPUT/ROW` for all the row's seeds; or several of them, as a list or
    joined by commas. With two runs or more on each side, the intervals hold training noise too.
    """
    check_voc(voc)
    paths = {"A": _runs_of(a), "B": _runs_of(b)}
    dataset = with_groups(open_dataset(data), groups)
    split, samples = choose_images([*paths["A"], *paths["B"]], dataset, str(split))
    runs = {side: [match_file(path, dataset, samples) for path in own] for side, own in paths.items()}
    for side, own in paths.items():
        _refuse_repeats(side, own, runs[side])
    scenes = scene_numbers(dataset)
    evidence = Evidence(runs, scenes, voc=voc, resamples=resamples, seed=seed)
    points = (evidence.matched("A", "precision"), evidence.matched("A", "recall"))
    return Comparison(
        a=mean_scores([score(table, voc) for table in runs["A"]]),
        b=mean_scores([score(table, voc) for table in runs["B"]]),
        differences={metric: evidence.difference("B", "A", metric) for metric in reported(voc)},
        scope=Scope.of(dataset, split, runs["A"][0]),
        groups=len({scenes[sample.name] for sample in samples}),
        resamples=resamples,
        seed=seed,
        runs=(len(runs["A"]), len(runs["B"])),
        matched=[
            Matched(point, evidence.mean("A", point), evidence.mean("B", point), evidence.difference("B", "A", point))
            for point in points
            if point and all(points)
        ],
    )


def _runs_of(side: Side) -> list[Path]:
    if not isinstance(side, str | Path):
        if not (found := [path for one in side for path in _runs_of(one)]):
            raise InputError("A side of the comparison is empty. Give it a predictions file, a run or a row.")
        return found
    path = Path(side).expanduser()
    comma = "," in str(side)
    if path.exists() or (path.suffix == ".json" and not comma):
        return [path]
    from shipbench.records.folder import OutputFolder, find_runs  # the records' schemas are slow to import

    if path.suffix != ".json" and OutputFolder(path.parent).has_manifest():
        return find_runs(path)
    return _runs_of([one.strip() for one in str(side).split(",") if one.strip()]) if comma else [path]


def _refuse_repeats(side: str, paths: Sequence[Path], tables: Sequence[Matches]) -> None:
    """One run given twice would pass for training without noise."""
    seen: dict[bytes, Path] = {}
    for path, table in zip(paths, tables, strict=True):
        found = table.detections
        if (content := np.column_stack([found.images, found.boxes, found.scores]).tobytes()) and content in seen:
            raise InputError(f"Side {side}: {path} has the same detections as {seen[content]}. Give each run once.")
        seen[content] = path
