"""Do the intervals hold on real training runs? YOLOv8-n on SSDD, at the `quick` profile: 15 runs.

    python tests/perf/real_seeds.py OUT

Ten seeds of one model are cut into halves, which should seldom be called different. Five more seeds are handicapped by
a higher score floor, and should be told from the first five. The floor is set on validation, to cost 2 points of AP.
"""

import json
import sys
from dataclasses import fields, replace
from itertools import combinations
from pathlib import Path
from statistics import fmean, median, stdev

import numpy as np

import shipbench
from shipbench.analysis.results import Results
from shipbench.commands.evaluate import choose_images, match_file
from shipbench.datasets.opening import open_dataset
from shipbench.evaluation.scores import score
from shipbench.records.folder import OutputFolder
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import combine

HANDICAP = 0.02  # of AP


def train(out, name, seeds, **recipe):
    study = out / f"{name}.yaml"
    recipe = {"flips": "all", **recipe}
    study.write_text(json.dumps({"name": name, "data": "ssdd", "recipe": recipe, "rows": ["yolov8-n"]}))
    return Results(OutputFolder(shipbench.run(study, seeds=list(seeds), out=out / name, quiet=True).folder))


def floored(table, floor):
    """Matching goes by falling score, so dropping the last detections changes no other match."""
    found, kept = table.detections, table.detections.scores >= floor
    columns = {field.name: getattr(found, field.name)[kept] for field in fields(found)}
    return replace(table, detections=replace(found, **columns))


def cost_of(floor, tables):
    return fmean(score(table).AP - score(floored(table, floor)).AP for table in tables)


def floor_for(tables):
    return min((np.arange(1, 80) / 100).tolist(), key=lambda floor: abs(cost_of(floor, tables) - HANDICAP))


def floor_on_validation(results):
    dataset, runs = open_dataset("ssdd"), [results.folder.run(key) for key in results.keys["yolov8-n"]]
    return floor_for([match_file(run, dataset, choose_images([run], dataset, "val")[1]) for run in runs])


def power(results):
    """One draw of seeds may be lucky. So each five of the ten also meet the other five, handicapped."""
    tables = results.evidence.runs["yolov8-n"]
    floor = floor_for(tables)
    evidence = Evidence({"full": tables, "worse": [floored(table, floor) for table in tables]}, results.data.groups)
    full, worse = (evidence._seeds(row, "AP", None) for row in ("full", "worse"))
    gaps = [
        gap([full[seed] for seed in five], [worse[seed] for seed in range(10) if seed not in five])
        for five in combinations(range(10), 5)
    ]
    caught = sum(one.low > 0 for one in gaps)
    print(f"The floor {floor} costs {100 * cost_of(floor, tables):.2f} on test: caught in {caught} of {len(gaps)}.")


def gap(first, second):
    return combine([(1, first), (-1, second)])


def main(out):
    out.mkdir(parents=True, exist_ok=True)
    full = train(out, "full", range(10))
    floor = floor_on_validation(full)
    print(f"The score floor {floor} costs {100 * HANDICAP:g} points of AP on validation.", flush=True)
    handicapped = train(out, "handicapped", range(10, 15), score_floor=floor)
    print(f"On test it costs the ten runs {100 * cost_of(floor, full.evidence.runs['yolov8-n']):.2f}.")
    for metric in ("AP", "AP50"):
        seeds, worse = (results.evidence._seeds("yolov8-n", metric, None) for results in (full, handicapped))
        values, fives = [100 * seed.value for seed in seeds], list(combinations(seeds, 5))
        halves = [gap(five, [seed for seed in seeds if seed not in five]) for five in fives if seeds[0] in five]
        against = [gap(five, worse) for five in fives]
        first = against[0]
        print(
            f"{metric}: mean {fmean(values):.1f}, SD {stdev(values):.2f}. "
            f"Called different: {sum(one.p < 0.05 for one in halves)} of {len(halves)} halves, "
            f"median half-width {median(100 * one.half_width for one in halves):.2f}. "
            f"Seeds 0 to 4 lead the handicapped by {100 * first.value:.2f} ({100 * first.low:.2f} to "
            f"{100 * first.high:.2f}); {sum(one.low > 0 for one in against)} of {len(against)} sets of five lead."
        )
    power(full)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
