"""Tables and figures by class."""

import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import shipbench
from shipbench.analysis.tables import write_tables
from shipbench.datasets.coco import write_truth
from shipbench.datasets.dataset import Detections, Sample
from shipbench.datasets.predictions import write_predictions
from shipbench.reports.sheet import cells

BOXES = np.array([[4.0, 4, 20, 12], [40, 20, 16, 20]])


def with_classes(root, classes):
    """Object n has the class n modulo their count. Of the 80, row 0 finds the first 60 and calls the first six of
    class 0 class 1, and row 1 finds 30. Both raise one false alarm of class 1."""
    flags, labels = np.zeros(2, bool), np.arange(80) % len(classes)
    samples = [
        Sample(f"{n:03}", None, 64, 48, BOXES, labels[2 * n : 2 * n + 2], BOXES[:, 2:].prod(1), flags, flags)
        for n in range(40)
    ]
    write_truth(samples, classes, root / "truth.json")
    for row, count in enumerate((60, 30)):
        found, said = np.arange(count), labels[:count].copy()
        said[np.flatnonzero(said == 0)[: 0 if row else 6]] = 1
        boxes = np.vstack([BOXES[found % 2], [4, 30, 10, 10]])
        detections = Detections(np.append(found // 2, 0), boxes, np.linspace(0.9, 0.6, count + 1), np.append(said, 1))
        write_predictions(detections, samples, classes, root / f"runs/run{row}-0/predictions.json")
    return root


@pytest.fixture
def two(output):
    return with_classes(output({"a": 1, "b": 1}), ("ferry", "tug"))


def test_each_class_has_the_ap_that_pycocotools_gives(two):
    sheets, truth = write_tables(two).sheets, COCO(str(two / "truth.json"))
    theirs = COCOeval(truth, truth.loadRes(str(two / "runs/run0-0/predictions.json")), "bbox")
    theirs.evaluate(), theirs.accumulate()
    precision = theirs.eval["precision"][..., 0, 2]
    for metric, expected in (("AP50", precision[0].mean(axis=0)), ("AP", precision.mean(axis=(0, 1)))):
        ours = sheets[f"classes-{metric}"].values.loc[0, [f"{metric}@ferry", f"{metric}@tug", metric]]
        assert ours.tolist() == pytest.approx([*expected, expected.mean()])
    assert sheets["classes-AP50"].marks[0, "AP50@ferry"] == "best"


def test_the_confusion_matrix_accounts_for_every_object_and_survives_packing(two, tmp_path):
    for folder in (two, shipbench.pack(two, tmp_path / "pack")):
        write_tables(folder)
        counts = pd.read_csv(folder / "tables/confusion.csv").query("model == 'a'")[["as:ferry", "as:tug", "missed"]]
        np.testing.assert_array_equal(counts, [[24, 6, 10], [0, 30, 10], [0, 1, np.nan]])


def test_many_classes_run_down_the_page_and_all_reach_the_csv(output):
    sheets = write_tables(with_classes(output({"a": 1, "b": 1}), [f"kind {n}" for n in range(40)])).sheets
    lines = [[cell.text for cell in line] for line in cells(sheets["classes-AP50"])]
    assert (len(lines), lines[5], lines[35]) == (41, ["kind 5 (2)", "100.0", "50.5"], ["kind 35 (2)", "50.5", "0.0"])
    assert (len(cells(sheets["confusion"])), len(sheets["confusion"].values)) == (2 * 9, 2 * 41)


def test_figures_by_class_are_drawn_for_several_classes_only(two, build_in, tmp_path):
    shipbench.report(two)
    assert {"class-pr-curves", "confusion"} <= {path.stem for path in (two / "figures").iterdir()}
    assert "classes-AP50" not in write_tables(build_in(tmp_path / "one", {"a": 9})).sheets
