"""What `shipbench.speed` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shipbench.evaluation.text import MISSING, aligned, percent
from shipbench.records.run import Timing

HEADINGS = (
    *("Run", "Seed", "Runtime", "Size", "AP", "AP50", "Recorded AP"),
    *("Median", "p95", "Before", "Network", "After", "FPS", "Batched", "MB"),
)
KEY = (
    "Milliseconds at batch 1, from a decoded image to boxes. Before: preprocessing. After: decoding and NMS.\n"
    "Batched: images a second in batches of 8. MB: peak memory. AP is that of the very predictor that was timed."
)


@dataclass(frozen=True)
class Measured:
    """One run's figures from a worker."""

    timing: Timing
    throughput: float  # images a second
    scores: dict[str, float | None]


@dataclass(frozen=True)
class Speed:
    """One run in one runtime. It has either `measured` or an `error`."""

    name: str
    seed: int
    key: str
    runtime: str
    measured: Measured | None = None
    error: str | None = None
    recorded_ap: float | None = None  # of the record's own predictions, if they are on the same images
    peak_memory: int | None = None  # bytes
    stored: bool = False  # whether this is now the run's timing in its study's tables

    def as_json(self) -> dict[str, Any]:
        facts = {"model": self.name, "seed": self.seed, "key": self.key, "runtime": self.runtime, "error": self.error}
        if self.measured is None:
            return facts
        timing = self.measured.timing
        phases = timing.phases.model_dump() if timing.phases else {}
        median, p95 = np.percentile(timing.milliseconds, [50, 95]).tolist()
        return {
            **facts,
            **timing.model_dump(include={"precision", "size", "hardware", "fps"}),
            **self.measured.scores,
            "recorded_AP": self.recorded_ap,
            "median_ms": median,
            "p95_ms": p95,
            **{f"{phase}_ms": milliseconds for phase, milliseconds in phases.items()},
            "timed_images": len(timing.milliseconds),
            "throughput": self.measured.throughput,
            "peak_memory_mb": None if self.peak_memory is None else self.peak_memory / 1e6,
            "stored": self.stored,
        }


@dataclass(frozen=True)
class Speeds:
    """The runs in the order that they were named."""

    runs: tuple[Speed, ...]
    notes: tuple[str, ...] = ()

    @property
    def failed(self) -> tuple[Speed, ...]:
        return tuple(run for run in self.runs if run.error)

    def as_json(self) -> list[dict[str, Any]]:
        return [run.as_json() for run in self.runs]

    def text(self) -> str:
        timed = [run.as_json() for run in self.runs if run.measured]
        machines = dict.fromkeys("{name}, threads: {threads}".format(**run["hardware"]) for run in timed)
        table = [aligned([HEADINGS, *map(_cells, timed)]), f"On {'; '.join(machines)}.", KEY] if timed else []
        return "\n".join([*table, *(f"{run.name}: {run.error}" for run in self.failed), *self.notes])


def _cells(run: dict[str, Any]) -> list[str]:
    times = (f"{run[f'{name}_ms']:.2f}" for name in ("median", "p95", "preprocessing", "network", "decoding"))
    return [
        run["model"],
        str(run["seed"]),
        f"{run['runtime']} {run['precision']}",
        str(run["size"]),
        *(percent(run[metric]) for metric in ("AP", "AP50", "recorded_AP")),
        *times,
        f"{run['fps']:.1f}",
        f"{run['throughput']:.1f}",
        MISSING if run["peak_memory_mb"] is None else f"{run['peak_memory_mb']:.0f}",
    ]
