"""Rows that are filled from the published records. These are two models with three seeds, from another machine."""

import lxml.html
import pandas as pd
import pytest

import shipbench
from shipbench.analysis import reference
from shipbench.analysis.borrowing import borrow
from shipbench.analysis.seeds import more_seeds
from shipbench.analysis.tables import write_tables
from shipbench.records.folder import OutputFolder

SEEDS = (0, 1, 2)
THEIRS = {"yolox-tiny": {"skill": 40, "options": {"of": "yolox"}}, "ssd": {"skill": 20, "options": {"of": "ssd"}}}
MINE = {"skill": 60, "declared": {"factory": "my:net"}}
CLAIM = {"kind": "gain", "text": "Mine wins.", "row": "mine", "baseline": "yolox-tiny", "metric": "recall"}


@pytest.fixture
def records(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "RECORDS", tmp_path / "records")
    reference.folders.cache_clear()
    yield tmp_path / "records"
    reference.folders.cache_clear()


@pytest.fixture
def study(build_in, output, records, tmp_path):
    """`study(rows, trained)`: a folder in which only `trained` have run."""
    theirs = {name: row | {"machine": "Far", "fps": 700.0, "precision": "bf16"} for name, row in THEIRS.items()}
    shipbench.pack(build_in(tmp_path / "theirs", theirs, seeds=SEEDS), records / "trial")

    def build(rows, trained, seeds=SEEDS, **options):
        whole = OutputFolder(output(rows, seeds=seeds, **options))
        planned = {entry.key: whole.record(entry.key) for entry in whole.manifest().entries}
        pending = {"status": dict.fromkeys(seeds, "pending")}
        output({name: row | ({} if name in trained else pending) for name, row in rows.items()}, seeds=seeds, **options)
        borrow(whole, planned)
        return whole.root

    return build


def labels(folder):
    return list(write_tables(folder).sheets["results"].values.label)


def test_a_users_row_is_tested_against_rows_that_were_not_trained_here(study, records):
    folder = study(THEIRS | {"mine": MINE}, ["mine"], study={"claims": [CLAIM]}, images=True)
    records.rename(records.with_name("gone"))
    tables = write_tables(folder)
    values, (verdict,) = tables.sheets["results"].values, tables.analysis.results.verdicts
    assert list(values.label) == ["yolox-tiny (published)", "ssd (published)", "mine"]
    assert list(values.recall) == pytest.approx([41 / 80, 21 / 80, 61 / 80])
    assert values[["fps", "published_fps"]].fillna(0).to_numpy().tolist() == [[0, 700], [0, 700], [50, 0]]
    assert list(pd.read_csv(folder / "results.csv").status) == ["published"] * 6 + ["done"] * 3
    assert (verdict.outcome, verdict.gain.interval.value) == ("supported", pytest.approx(0.25))
    assert verdict.measured.endswith("over yolox-tiny (published)")
    assert more_seeds(tables.analysis.results) == {"mine": 5}
    for kind in ("md", "tex"):
        assert "not trained here" in (folder / f"tables/results.{kind}").read_text("utf-8")
    page = lxml.html.fromstring(shipbench.report(folder).read_bytes())
    assert page.xpath("//header/p[@class='warning']")[0].text.startswith("Trained here: mine.")
    assert labels(shipbench.pack(folder, folder.with_name("packed"))) == list(values.label)


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ({"images": 801}, {}),
        ({"start": "imagenet"}, {}),
        ({"options": {"of": "ssd", "wider": True}}, {}),
        ({}, {"profile": "cpu"}),
        ({}, {"data": {"fingerprint": "00000000"}}),
        ({}, {"data": {"label_set": "old"}}),
        ({}, {"data": {"simulated": True}}),
    ],
    ids=str,
)
def test_only_the_very_same_run_is_borrowed(study, row, options):
    assert labels(study({"ssd": THEIRS["ssd"] | row}, [], **options)) == ["ssd (not trained)"]


def test_a_damaged_copy_is_not_used_until_it_is_copied_again(study):
    folder = study(THEIRS, [])
    next(folder.glob("runs/published*1-0/matches.npz")).write_bytes(b"PK")
    assert labels(folder) == ["yolox-tiny (published)", "ssd (not trained)"]
    assert labels(study(THEIRS, [])) == ["yolox-tiny (published)", "ssd (published)"]


def test_a_row_that_is_trained_replaces_the_published_one_and_says_whether_it_agrees(study):
    study(THEIRS, [])
    folder = study({"yolox-tiny": THEIRS["yolox-tiny"], "ssd": THEIRS["ssd"] | {"skill": 30}}, THEIRS, seeds=(0,))
    assert labels(folder) == ["yolox-tiny", "ssd"]
    values = write_tables(folder).sheets["agreement"].values
    assert list(values.agrees) == ["yes", "no"]
    # The published seeds have an AP of 26, 27 and 28 in 101: a deviation of 1, and t(2) is 4.303.
    assert values.gap_high[1] - values.gap[1] == pytest.approx(4.303 * (1 + 1 / 3) ** 0.5 / 101, rel=1e-3)


@pytest.mark.slow
def test_run_fills_the_rows_that_do_not_fit_the_time_and_later_trains_them(records, draw_shapes, tmp_path):
    study = tmp_path / "study.yaml"
    study.write_text(
        f"data: {draw_shapes(tmp_path / 'shapes')}\nrecipe: {{images: 8, size: 64}}\nrows: [yolov3-tiny]\n"
    )
    theirs = shipbench.run(study, out=tmp_path / "theirs", seeds=[0, 1], quiet=True)
    shipbench.pack(theirs.folder, records / "study")
    reference.folders.cache_clear()
    filled = shipbench.run(study, out=tmp_path / "out", within=0.001, quiet=True).results
    assert (list(filled.status), list(filled.AP)) == (["published"] * 2, list(theirs.results.AP))
    assert list(shipbench.run(study, out=tmp_path / "out", within="none", quiet=True).results.status) == ["done"]
    assert list(pd.read_csv(tmp_path / "out/tables/agreement.csv").agrees) == ["yes"]
