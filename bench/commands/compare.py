"""`compare`: how far two files of predictions differ, and how sure that is."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from shipbench.commands.evaluate import Scope, check_voc, match_file
from shipbench.datasets.copies.finding import copy_groups
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import select
from shipbench.evaluation.metrics import MISSING, Metric, VocMethod, aligned, heading, percent, reported
from shipbench.evaluation.scores import Scores, score
from shipbench.statistics.bootstrap import RESAMPLES
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import ONE_SEED, Estimate

FIGURES = ("delta", "low", "high", "p", "detectable")


@dataclass(frozen=True)
class Comparison:
    """B minus A in each metric, with its 95% interval. A difference is None where either score is undefined."""

    a: Scores
    b: Scores
    differences: Mapping[Metric, Estimate | None]
    scope: Scope
    groups: int  # of copies; the units that were resampled
    resamples: int
    seed: int

    def __getitem__(self, metric: Metric) -> Estimate | None:
        return self.differences[metric]

    def as_json(self) -> dict[str, Any]:
        metrics: dict[str, Any] = {}
        for metric, gap in self.differences.items():
            figures = (gap.value, gap.low, gap.high, gap.p, gap.detectable) if gap else (None,) * len(FIGURES)
            metrics[metric] = {**dict(zip(FIGURES, figures, strict=True)), "a": self.a[metric], "b": self.b[metric]}
        voc = {"voc": self.a.voc} if self.a.voc else {}
        method = {"groups": self.groups, "resamples": self.resamples, "seed": self.seed, "note": ONE_SEED}
        return {**metrics, **voc, **asdict(self.scope), **method}

    def text(self) -> str:
        rows = [["", "A", "B", "B - A", "95% interval", "p", "detectable"]]
        for metric, gap in self.differences.items():
            scores = [heading(metric, self.a.voc), percent(self.a[metric]), percent(self.b[metric])]
            rows.append(scores + (_cells(gap) if gap else [MISSING] * 4))
        return (
            f"{self.scope.text()}\n\n{aligned(rows)}\n\n"
            f"Paired bootstrap: {self.resamples:,} resamples of {self.groups:,} distinct scenes. "
            "p is not corrected for the number of metrics.\n"
            "Detectable is the smallest true difference that this test set would show four times in five.\n"
            f"{ONE_SEED}"
        )


def _cells(gap: Estimate) -> list[str]:
    interval = f"{percent(gap.low, '+')} to {percent(gap.high, '+')}"
    return [percent(gap.value, "+"), interval, "<0.001" if gap.p < 0.001 else f"{gap.p:.3f}", percent(gap.detectable)]


def compare(
    a: str | Path,
    b: str | Path,
    data: str | Path,
    split: str = "test",
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
    voc: VocMethod | None = None,
) -> Comparison:
    """Compare two runs or files of predictions on one part of a dataset, by a paired bootstrap over its images."""
    check_voc(voc)
    dataset = open_dataset(data)
    samples = select(dataset, split)
    first, second = match_file(a, dataset, samples), match_file(b, dataset, samples)
    groups = copy_groups(samples)
    evidence = Evidence({"A": [first], "B": [second]}, groups, voc=voc, resamples=resamples, seed=seed)
    differences = {metric: evidence.difference("B", "A", metric) for metric in reported(voc)}
    scope, scenes = Scope.of(dataset, split, first), len(set(groups.values()))
    return Comparison(score(first, voc), score(second, voc), differences, scope, scenes, resamples, seed)
