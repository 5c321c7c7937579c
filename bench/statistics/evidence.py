"""A study's match tables, ready to answer any comparison of its rows."""

from collections.abc import Collection, Mapping, Sequence

from shipbench.evaluation.matching import Matches
from shipbench.evaluation.metrics import Metric, VocMethod
from shipbench.statistics.bootstrap import RESAMPLES, Bootstrap, Resampled
from shipbench.statistics.intervals import ALPHA, Estimate, combine, holm

# The other two are by-products of the first, so they are kept when it is computed.
TOGETHER: dict[Metric, tuple[Metric, ...]] = {"AP": ("AP", "AP50", "AP75")}


class Evidence:
    """Rows, each with a match table for each of its seeds, all on one test set.

    A run is resampled when a metric of it is first needed, and only once. Every method returns None where a row or
    a subset is absent, or the metric is undefined.
    """

    def __init__(
        self,
        runs: Mapping[str, Sequence[Matches]],
        groups: Mapping[str, int] | None = None,
        subsets: Mapping[str, Collection[str]] | None = None,
        *,
        voc: VocMethod | None = None,
        resamples: int = RESAMPLES,
        seed: int = 0,
    ) -> None:
        self.runs = runs
        self.groups = groups or {}
        self.subsets = subsets or {}
        self.voc: VocMethod = voc or "all-point"
        self.resamples = resamples
        self.seed = seed
        self._bootstraps: dict[str | None, Bootstrap] = {}
        self._resampled: dict[tuple[str, Metric, str | None], list[Resampled]] = {}

    def estimate(self, row: str, metric: Metric, subset: str | None = None) -> Estimate | None:
        """One row's score. Compare rows by `difference`: it is paired, and far sharper than two of these."""
        return self.contrast({row: 1.0}, metric, subset)

    def difference(self, row: str, baseline: str, metric: Metric, subset: str | None = None) -> Estimate | None:
        """`row` minus another row, `baseline`."""
        if row == baseline:
            raise ValueError(f"{row!r} cannot be its own baseline.")
        return self.contrast({row: 1.0, baseline: -1.0}, metric, subset)

    def contrast(self, weights: Mapping[str, float], metric: Metric, subset: str | None = None) -> Estimate | None:
        """Any weighted sum of rows."""
        if not all(self.runs.get(row) for row in weights) or (subset is not None and subset not in self.subsets):
            return None
        return combine([(weight, self._seeds(row, metric, subset)) for row, weight in weights.items()])

    def leaders(self, rows: Sequence[str], metric: Metric, subset: str | None = None) -> tuple[str, ...]:
        """The best of `rows`, then those that tie with it: not worse at the 5% level, after Holm's correction."""
        means = {row: found.value for row in rows if (found := self.estimate(row, metric, subset))}
        if not means:
            return ()
        best, *others = sorted(means, key=means.__getitem__, reverse=True)
        gaps = (self.difference(best, row, metric, subset) for row in others)
        adjusted = holm([gap.p if gap else 1.0 for gap in gaps])
        return (best, *(row for row, p in zip(others, adjusted, strict=True) if p >= ALPHA))

    def _seeds(self, row: str, metric: Metric, subset: str | None) -> list[Resampled]:
        if (row, metric, subset) not in self._resampled:
            tables = [table if subset is None else table.subset(self.subsets[subset]) for table in self.runs[row]]
            if subset not in self._bootstraps:
                self._bootstraps[subset] = Bootstrap(tables[0].names, self.groups, self.resamples, self.seed)
            metrics = TOGETHER.get(metric, (metric,))
            seeds = [self._bootstraps[subset].resample(table, metrics, self.voc) for table in tables]
            for name in metrics:
                self._resampled[row, name, subset] = [seed[name] for seed in seeds]
        return self._resampled[row, metric, subset]
