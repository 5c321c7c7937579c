"""shipbench against the stock tools, side by side. Prints one Markdown table; docs/performance.md has the method."""

import argparse
import json
import os
import sys
from datetime import date
from pathlib import Path

PARTS = {
    "accuracy": "training_parts",
    "throughput": "training_parts",
    "inference": "inference_part",
    "scenes": "scenes_part",
    "evaluation": "command_parts",
    "startup": "command_parts",
    "peak": "training_parts",
    "stock": "training_parts",  # only on request
}


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all but the last")
    parser.add_argument("--data", default="ssdd")
    parser.add_argument("--out", type=Path, default=Path("results/perf"), help="keeps each finished part's figures")
    parser.add_argument("--reuse", action="store_true", help="take the stock trainers' results from an earlier call")
    parser.add_argument("--size", type=int, default=320, help="the input side of the inference part")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser.add_argument("--threads", type=int, default=cores, help="for every contender; by default all cores")
    parser.add_argument("--smoke", action="store_true", help="a few images and steps, to check that the parts run")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from: {', '.join(PARTS)}.")
    return options


def table(kept, now):
    """`kept` has each part's stored figures, and `now` names those of this call."""
    rows = [["Comparison", "Peer", "shipbench", "Ratio", "Goal"], ["---"] * 5]
    rows += [line for figures in kept.values() for line in figures["lines"]]
    places = {}
    for part, figures in kept.items():
        place = "{name}, {threads} threads, torch {torch}".format(**figures["machine"])
        places.setdefault(place, []).append(part if part in now else f"{part} (kept from {figures['date']})")
    notes = [f"On {place}: {', '.join(parts)}." for place, parts in places.items()]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *notes])


def main():
    options = parse()
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(options.threads)))
    from arena import SIZE, Arena  # numpy reads those when it is imported

    out = (options.out / "smoke" if options.smoke else options.out).resolve()
    arena = Arena(options.data, out, options.smoke, options.reuse, options.size)
    now = []
    for part in options.parts or list(PARTS)[:-1]:
        print(f"{part}: running; logs in {arena.work}", file=sys.stderr)
        lines = []
        for line in getattr(__import__(PARTS[part]), part)(arena):
            print("  " + " | ".join(line), file=sys.stderr)
            lines.append(line)
        now.append(f"{part}-{options.size}" if part == "inference" and options.size != SIZE else part)
        figures = {"machine": arena.machine, "date": date.today().isoformat(), "lines": lines}
        (out / f"{now[-1]}.json").write_text(json.dumps(figures, indent=1))
    files = (file for part in PARTS if part != "stock" or part in now for file in sorted(out.glob(f"{part}*.json")))
    print(table({file.stem: json.loads(file.read_text()) for file in files}, now))
    if options.smoke:
        print("A smoke run: these figures mean nothing.")


if __name__ == "__main__":
    main()
