"""Time the audit, cold and again, on SSDD and on generated chips.

    python tests/perf/datasets_speed.py FOLDER [CHIPS ...]

The chips (by default 4,000 and 40,000) are kept in FOLDER. Each figure is of a new process, imports included; "cold"
starts from an empty shipbench cache.
"""

import contextlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil


def work(data):
    """What `shipbench audit` and the start of a study do."""
    from shipbench.datasets.audit import audit
    from shipbench.datasets.opening import open_dataset
    from shipbench.datasets.splits import make_split

    dataset = open_dataset(data)
    report, split = audit(dataset), make_split(dataset)
    result = {
        "cpu": sum(os.times()[:4]),
        "parts": [len(part) for part in (split.train, split.val, split.test)],
        "pairs": [(pair.first, pair.second) for pair in report.pairs],
    }
    print(json.dumps(result))


def watched(command, environment):
    """What it prints, and the most memory that it and its workers held together."""
    peak = 0
    with tempfile.TemporaryFile() as output, psutil.Popen(command, env=environment, stdout=output) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                own = (worker.memory_full_info().uss for worker in process.children())
                peak = max(peak, process.memory_info().rss + sum(own))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        output.seek(0)
        return output.read(), peak


def measure(title, data):
    """Print a cold and a repeated run. Returns the cold run's seconds and the pairs that it found."""
    seconds = {}
    with tempfile.TemporaryDirectory() as cache:
        for run in ("cold", "again"):
            command, start = [sys.executable, __file__, "--work", str(data)], time.perf_counter()
            printed, peak = watched(command, {**os.environ, "SHIPBENCH_CACHE": cache})
            seconds[run], result = time.perf_counter() - start, json.loads(printed)
            print(
                f"{title:<14}{run:<6}{seconds[run]:7.2f} s {result['cpu']:7.2f} s CPU {peak / 1e6:6.0f} MB"
                f"   train/val/test {result['parts']}",
                flush=True,
            )
    return seconds["cold"], {tuple(pair) for pair in result["pairs"]}


def true_pairs(folder):
    """The chips that were cut side by side, or corner to corner."""
    cells = {tuple(map(int, path.stem.split("_"))): path.stem for path in folder.glob("*.jpg")}
    return {
        (name, cells[beside])
        for (scene, row, column), name in cells.items()
        for beside in ((scene, row + down, column + right) for down, right in ((0, 1), (1, -1), (1, 0), (1, 1)))
        if beside in cells
    }


def main(home, *sizes):
    from shipbench.datasets.cache import SETTLE_NS
    from shipbench.datasets.known import locate
    from shipbench.datasets.simulator import simulate_chips

    if ssdd := locate("ssdd"):
        measure("SSDD", ssdd)
    else:
        print("SSDD is not on this machine: run `shipbench fetch ssdd`.")
    counts, times = [int(size) for size in sizes] or [4_000, 40_000], []
    Path(home).mkdir(parents=True, exist_ok=True)
    for count in counts:
        folder = Path(home, str(count))
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=home) as scratch:
                simulate_chips(Path(scratch, "chips"), count)
                Path(scratch, "chips").rename(folder)
            time.sleep(SETTLE_NS / 1e9)  # younger files are not cached
        seconds, found = measure(f"{count:,} chips", folder)
        wanted = true_pairs(folder)
        print(f"{'':<14}found {len(found & wanted):,} of {len(wanted):,} overlaps, and {len(found - wanted)} false")
        times.append(seconds)
    print(f"From {counts[0]:,} to {counts[-1]:,} chips, the cold time grows {times[-1] / times[0]:.1f}-fold.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    work(sys.argv[2]) if sys.argv[1] == "--work" else main(*sys.argv[1:])
