"""Small output folders whose right answers are known.

Each of 40 images holds two objects. A row with skill `k` finds the first k of the 80 exactly, so that its recall is
k / 80, and raises one false alarm, less sure than any hit. A seed finds one object more than the one before.
"""

import numpy as np
import pytest
from PIL import Image

from shipbench.datasets.coco import write_truth
from shipbench.datasets.dataset import Detections, Sample
from shipbench.datasets.predictions import write_predictions
from shipbench.records.folder import OutputFolder, write
from shipbench.records.schema import (
    HEATMAPS,
    PREDICTIONS,
    RECORD,
    Data,
    Entry,
    Hardware,
    LossPoint,
    Manifest,
    Model,
    RunRecord,
    Timing,
)
from shipbench.studies.recipe import Recipe
from shipbench.studies.schema import Study

BOXES = np.array([[4.0, 4, 20, 12], [40, 20, 16, 20]])
NAMES = [f"{number:03}" for number in range(40)]


def detections(found):
    objects = np.arange(found)
    return Detections(
        images=np.append(objects // 2, 0),
        boxes=np.vstack([BOXES[objects % 2], [4, 30, 10, 10]]),
        scores=np.append(np.full(found, 0.9), 0.6),
        labels=np.zeros(found + 1, np.int64),
    )


def write_run(folder, key, seed, samples, *, skill, fps=50.0, params=2_000_000, machine="Test CPU", **more):
    write_predictions(detections(skill + seed), samples, ("ship",), folder.run(key) / PREDICTIONS)
    common = {"key": key, "seed": seed, "dataset": "harbour", "label_set": "own", "simulated": False, "split": "x"}
    if more.get("external"):
        write(RunRecord(**common, start="external"), folder.run(key) / RECORD)
        return
    hardware = Hardware(kind="cpu", name=machine, threads=2)
    record = RunRecord(
        **common,
        start=more.get("start", "scratch"),
        recipe=Recipe(images=more.get("images", 800), crop=128, precision=more.get("precision", "fp32")),
        model=Model(factory="a:b", options=more.get("options", {}), classes=("ship",)),
        params=params,
        hardware=hardware,
        train_seconds=12.0,
        versions={"torch": "2.9"},
        curve=[
            LossPoint(images=400, train=3.0, val=None),
            LossPoint(images=800, train=2.0, val=2.5, val_ap=skill / 100 + seed / 10, val_ap50=more.get("val_ap50")),
        ],
    )
    write(record, folder.run(key) / RECORD)
    rounds = [1000 / fps * factor for factor in (0.99, 1, 1.01)]
    timing = {"hardware": hardware, "runtime": "pytorch", "precision": "fp32", "size": 320, "fps": fps}
    timing |= {"milliseconds": rounds, "rounds": rounds, "engine": "onednn", "timing_pass": "p"}
    write(Timing(**timing | more.get("timing", {})), folder.timing_file(key))
    np.savez(folder.run(key) / HEATMAPS, **{NAMES[0]: np.eye(8, dtype=np.uint8) * 255})


def build(root, rows, *, seeds=(0,), study=None, data=None, images=False, **manifest):
    """`rows` maps a name to its skill, or to the keywords of `write_run`, `status`, `factors` and `declared`."""
    rows = {name: row if isinstance(row, dict) else {"skill": row} for name, row in rows.items()}
    folder, flags = OutputFolder(root / "out"), np.zeros(2, bool)
    samples = [
        Sample(name, None, 64, 48, BOXES, np.zeros(2, np.int64), BOXES[:, 2:].prod(1), flags, flags) for name in NAMES
    ]
    write_truth(samples, ("ship",), folder.truth_file)
    for name in NAMES if images else ():
        Image.new("RGB", (64, 48), "black").save(root / f"{name}.png")
    entries = []
    for number, (name, row) in enumerate(rows.items()):
        for seed in seeds:
            key, status = f"run{number}-{seed}", row.get("status", {}).get(seed, "done")
            reason = "the loss is not finite" if status == "failed" else None
            entries.append(Entry(row=name, seed=seed, key=key, status=status, reason=reason))
            if status == "done":
                write_run(folder, key, seed, samples, **row)
    listed = [
        {"name": name, "title": name, "factors": row.get("factors", {})} | row.get("declared", {})
        for name, row in rows.items()
    ]
    known = {
        "name": "harbour",
        "label_set": "own",
        "simulated": False,
        "policy": "default",
        "fingerprint": "f1e2d3c4",
        "counts": {"train": 100, "val": 10, "test": 40},
        "dropped": 0,
        "leaked": 0,
        "subsets": {"inshore": NAMES[:10], "offshore": NAMES[10:]},
        "groups": {},
        "paths": {name: str(root / f"{name}.png") for name in NAMES},
        "audit": {},
        "audit_summary": ["No problem was found."],
    }
    whole = Manifest(
        study=Study.model_validate({"name": "trial", "rows": listed} | (study or {})),
        data=Data(**known | (data or {})),
        entries=entries,
        **{"profile": "quick", "images": 800, "detections": 100} | manifest,
    )
    write(whole, folder.manifest_file)
    return folder.root


@pytest.fixture(scope="session")
def build_in():
    return build


@pytest.fixture
def output(tmp_path):
    return lambda rows, **options: build(tmp_path, rows, **options)


@pytest.fixture(scope="session")
def awkward_names():
    return [
        "=1+1",
        "<b>x</b>",
        "a_b&c%",
        r"[red]$\frac$ {#} ~^|",
        "<script>alert(1)</script>",
        "*Café\n\n\x1b[2J \\input{x}",
    ]
