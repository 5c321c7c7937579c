"""How each measure is headed and printed."""

from dataclasses import replace

from shipbench.analysis.results import scored
from shipbench.reports.sheet import Column, decimals_of
from shipbench.studies.tables import split_column

MODEL = Column("label", "Model")

_HEADINGS = {"precision": "Precision", "recall": "Recall", "VOC_AP50": "VOC AP50"}
_COSTS = {
    "params": Column("params", "Params (M)", decimals=2, scale=1e-6),
    "gflops": Column("gflops", "GFLOPs", decimals=1),
    "fps": Column("fps", "FPS", decimals=1),
    "eager_fps": Column("eager_fps", "FPS (eager)", decimals=1),
    "latency": Column("latency", "Latency (ms)", decimals=1),
    "train_time": Column("train_time", "Training (s)", decimals=0),
}


def column(key: str) -> Column:
    """A measure's column: 'AP50@inshore' is headed 'AP50 (inshore)', and printed in percent."""
    if not scored(key):
        return _COSTS[key]
    metric, subset = split_column(key)
    return Column(key, _HEADINGS.get(metric, metric) + (f" ({subset})" if subset else ""), decimals=1, scale=100)


def difference(key: str, group: str = "") -> Column:
    """A signed measure, followed by the interval in `KEY_low` and `KEY_high`."""
    return replace(column(key), group=group, signed=True, bounds=(f"{key}_low", f"{key}_high"))


def from_paper(key: str, figures: list[float]) -> Column:
    """The column `paper_KEY`, with as many decimals as the paper printed."""
    decimals = max(map(decimals_of, figures), default=0)
    return replace(column(key), key=f"paper_{key}", group="Paper's figures", decimals=decimals, quoted=True)


def from_published(key: str) -> Column:
    return replace(column(key), key=f"published_{key}", group="Published", quoted=True, in_latex=not scored(key))


def unscaled(key: str, figure: float) -> float:
    """A figure as a paper prints it, in the units of `results.csv`."""
    return round(figure / column(key).scale, 9)
