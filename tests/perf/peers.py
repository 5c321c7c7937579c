"""shipbench against the stock tools, side by side. Prints one Markdown table; docs/performance.md has the method."""

import argparse
import json
import os
import sys
from datetime import date
from pathlib import Path

# Each part's module, and its minutes on 2 cores with bf16. Without bf16 it takes about twice as long.
PARTS = {
    "accuracy": ("training_parts", 8),
    "throughput": ("training_parts", 4),
    "inference": ("inference_part", 2),
    "busy": ("training_parts", 4),
    "twins": ("inference_part", 3),
    "scenes": ("scenes_part", 3),
    "raster": ("scenes_part", 2),
    "evaluation": ("command_parts", 5),
    "startup": ("command_parts", 1),
    "budgets": ("training_parts", 8),  # only on request
}
ON_A_GPU = {"throughput": 3, "inference": 2}
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all but the last")
    parser.add_argument("--data", default="ssdd")
    parser.add_argument("--out", type=Path, default=Path("results/perf"), help="keeps each finished part's figures")
    parser.add_argument("--reuse", action="store_true", help="take the stock trainers' results from an earlier call")
    parser.add_argument("--size", type=int, default=320, help="the input side of the inference part")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser.add_argument("--threads", type=int, default=cores, help="for every contender; by default all cores")
    parser.add_argument("--avx2", action="store_true", help="hold every contender to AVX2, as on a CPU without bf16")
    parser.add_argument("--gpu", action="store_true", help=f"race on the first GPU; by default {', '.join(ON_A_GPU)}")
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
        place = "{name} ({instructions}), {threads} threads, {precisions[0]}, torch {torch}".format(
            **figures["machine"]
        )
        places.setdefault(place, []).append(part if part in now else f"{part} (kept from {figures['date']})")
    notes = [f"On {place}: {', '.join(parts)}." for place, parts in places.items()]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *notes])


def main():
    options = parse()
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(options.threads)))
    os.environ.update(AVX2 if options.avx2 else {})
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0] * options.gpu
    from arena import SIZE, Arena  # numpy reads those when it is imported

    out = options.out.joinpath(*(name for name in ("avx2", "gpu", "smoke") if getattr(options, name))).resolve()
    arena = Arena(options.data, out, options.smoke, options.reuse, options.size, options.threads)
    if options.gpu and not arena.gpu:
        sys.exit("--gpu: PyTorch finds no GPU.")
    now = []
    for part in options.parts or (ON_A_GPU if options.gpu else list(PARTS)[:-1]):
        module, minutes = PARTS[part]
        minutes = ON_A_GPU.get(part, minutes) if arena.gpu else minutes * (3 - len(arena.machine["precisions"]))
        print(f"{part}: about {1 if options.smoke else minutes} min; logs in {arena.work}", file=sys.stderr)
        lines = []
        for line in getattr(__import__(module), part)(arena):
            print("  " + " | ".join(line), file=sys.stderr)
            lines.append(line)
        now.append(f"{part}-{options.size}" if part == "inference" and options.size != SIZE else part)
        figures = {"machine": arena.machine, "date": date.today().isoformat(), "lines": lines}
        (out / f"{now[-1]}.json").write_text(json.dumps(figures, indent=1))
    files = (file for part in PARTS if part != "budgets" or part in now for file in sorted(out.glob(f"{part}*.json")))
    print(table({file.stem: json.loads(file.read_text()) for file in files}, now))
    if options.smoke:
        print("A smoke run: these figures mean nothing.")


if __name__ == "__main__":
    main()
