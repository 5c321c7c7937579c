"""The published records, and the manual against them."""

import json
import lzma
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import shipbench
from shipbench.analysis.reference import RECORDS, folders
from shipbench.datasets.coco import write_truth
from shipbench.datasets.opening import open_dataset
from shipbench.studies.loader import load_study
from shipbench.studies.profiles import ResolvedProfile

ROOT = Path(__file__).parents[2]
MANUAL = runpy.run_path(str(ROOT / "docs/tables.py"))
STUDIES = {folder.root.name: (folder, manifest) for folder, manifest in folders().items()}


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    return shipbench.published(tmp_path_factory.mktemp("published"))[0].parents[1]


@pytest.mark.parametrize("page", MANUAL["PAGES"], ids=lambda page: page.name)
def test_the_manuals_tables_are_those_of_the_records(page, rebuilt):
    text = page.read_text(encoding="utf-8")
    assert "<!-- table:" in text
    assert text == MANUAL["filled"](text, rebuilt), "Run `nox -s published`."


@pytest.mark.parametrize("page", MANUAL["PAGES"], ids=lambda page: page.name)
def test_no_score_is_typed_into_the_prose(page):
    typed = MANUAL["PLACE"].sub("", page.read_text(encoding="utf-8"))
    assert re.findall(r"\d[\d.]* points?|\bAP\w* (?:of |is )?\d[\d.]*", typed) == []


def test_a_figure_in_prose_has_the_records_value_and_sign(rebuilt):
    page = "<!-- claim: table5 LCA adds 1.7 points of AP. -->\nIt adds +9.9 points.\n<!-- end -->"
    means = pd.read_csv(rebuilt / "table5/results.csv").groupby("model").AP.mean()
    gap = f"{100 * (means['lca'] - means['yolox-tiny']):+.1f}".replace("-", "\N{MINUS SIGN}")
    text = MANUAL["filled"](page, rebuilt)
    assert (f": {gap}" in text, "+9.9" in text) == (True, False)


@pytest.mark.parametrize("name", STUDIES)
def test_a_published_study_is_whole_and_has_todays_rows_claims_and_recipes(name):
    """Or else its records are of 0.1.0, whose recipes differ, and the pages that show them say so."""
    folder, manifest = STUDIES[name]
    study = load_study(manifest.study.name)
    assert (manifest.study.rows, manifest.study.claims) == (study.rows, study.claims)
    assert {entry.status for entry in manifest.entries} == {"done"}
    if not any(folder.record(entry.key).files for entry in manifest.entries):
        assert [page.name for page in MANUAL["PAGES"] if "0.1.0" not in page.read_text(encoding="utf-8")] == []
        return
    settings, published = (ResolvedProfile.of(one, manifest.profile) for one in (study, manifest.study))
    wanted = {(row.name, seed): settings.recipe(row) for row in study.rows for seed in published.seeds(row)}
    assert {(entry.row, entry.seed) for entry in manifest.entries} == set(wanted)
    for entry in manifest.entries:
        record = folder.record(entry.key)
        unused = {"backbone_lr", "freeze"} if record.start == "scratch" else set()
        asked, used = wanted[entry.row, entry.seed].model_dump(exclude={"anchors", *unused}), record.recipe.model_dump()
        assert {key: value for key, value in asked.items() if value not in ("auto", used[key])} == {}


def test_the_records_are_small_and_hold_no_weights_images_or_labels():
    files = [file for file in RECORDS.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 20e6
    others = {file.name for file in files if file.parent.name != "timings"}
    assert others == {"study.json", "run.json", "errors.json", "matches.npz", "predictions.json.xz"}


@pytest.mark.parametrize("name", STUDIES)
def test_pycocotools_gives_the_published_scores_from_the_published_predictions(name, rebuilt, real_data, tmp_path):
    data = STUDIES[name][1].data
    dataset, tested = open_dataset("ssdd-old-labels" if data.label_set == "old" else data.name), data.groups
    write_truth([one for one in dataset.samples if one.name in tested], dataset.classes, tmp_path / "truth.json")
    truth = COCO(tmp_path / "truth.json")
    for run in pd.read_csv(rebuilt / name / "results.csv").query("seed == 0").to_dict("records"):
        file = next(RECORDS.glob(f"*/runs/{run['key']}/predictions.json.xz"))
        oracle = COCOeval(truth, truth.loadRes(json.loads(lzma.decompress(file.read_bytes()))), "bbox")
        oracle.evaluate()
        oracle.accumulate()
        oracle.summarize()
        # Tied scores within an image may fall in another order than the canonical one.
        assert (run["AP"], run["AP50"]) == pytest.approx(tuple(oracle.stats[:2]), abs=2e-3), run["model"]
