import json
import subprocess
import sys

import pandas as pd
import pytest
from rich.console import Console

from shipbench.analysis import cache as derived
from shipbench.analysis.findings import findings
from shipbench.analysis.searches import search_plots
from shipbench.analysis.tables import write_tables
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.records.schema import Search, SearchTrial
from shipbench.reports.figures.style import render
from shipbench.reports.sheet import TICK, cells
from shipbench.studies.catalog import CATALOG

PAPER = {
    "paper": "A paper",
    "paper_data": "harbour",
    "tables": [
        {
            "name": "main",
            "rows": ["a", "b"],
            "columns": ["recall", "AP50", "AP50@inshore", "APl", "fps"],
            "paper": {"a": {"AP50": 91.25}, "b": {"AP50": 93.5}},
            "quoted": [{"title": "Old", "source": "Someone", "figures": {"AP50": 67.55}}],
        }
    ],
    "claims": [{"kind": "gain", "text": "b beats a.", "row": "b", "baseline": "a", "metric": "AP50", "gain": 2.25}],
}


def column(sheet, key, part="text"):
    index = [printed.key for printed in sheet.columns].index(key)
    return [getattr(row[index], part) for row in cells(sheet)]


def methods_of(folder):
    return (folder / "tables/methods.md").read_text("utf-8")


def screen(renderable, width=80):
    console = Console(width=width, color_system=None)
    with console.capture() as captured:
        console.print(renderable)
    return captured.get()


def test_results_hold_each_seed_with_the_scores_worked_out_by_hand(output):
    folder = output({"a": 40, "b": {"skill": 60, "fps": 25.0}}, seeds=(0, 1))
    tables = write_tables(folder)
    stored = pd.read_csv(folder / "results.csv")
    assert list(stored.columns[:4]) == ["model", "seed", "AP", "AP50"]
    assert list(zip(stored.model, stored.seed, strict=True)) == [("a", 0), ("a", 1), ("b", 0), ("b", 1)]
    assert list(stored.recall) == pytest.approx([40 / 80, 41 / 80, 60 / 80, 61 / 80])
    assert list(stored.precision) == pytest.approx([40 / 41, 41 / 42, 60 / 61, 61 / 62])
    assert stored.AP50[0] == pytest.approx(51 / 101)  # precision 1 at the recall levels 0, 0.01, ..., 0.5
    assert (stored["AP50@inshore"][0], stored.latency[2], stored.params[0]) == (1, 40, 2_000_000)
    assert stored.APl.isna().all()
    conditions = ["dataset", "label_set", "split", "start", "numeric_precision", "size", "images_seen", "status"]
    assert list(stored.loc[0, conditions]) == ["harbour", "own", "f1e2d3c4", "scratch", "fp32", 320, 800, "done"]
    assert list(tables.results.AP) == pytest.approx(list(stored.AP), abs=1e-12)


def test_a_table_prints_the_mean_and_spread_of_seeds_beside_the_papers_figures(output):
    folder = output({"a": 40, "b": 60}, seeds=(0, 1, 2), study=PAPER)
    sheet = write_tables(folder).sheets["main"]
    assert column(sheet, "label") == ["a", "b", "Old\N{DOUBLE DAGGER}"]
    assert column(sheet, "recall", "value")[:2] == pytest.approx([41 / 80, 61 / 80])
    assert sheet.values["recall_sd"][0] == pytest.approx(1 / 80)
    assert column(sheet, "APl") == ["\N{EN DASH}"] * 3
    assert column(sheet, "paper_AP50") == ["91.25", "93.50", "\N{EN DASH}"]
    assert (column(sheet, "AP50")[2], column(sheet, "AP50", "mark")) == ("67.55", [None, "best", None])
    assert "\N{DOUBLE DAGGER} Quoted, not measured here." in sheet.legend
    ours, _, theirs = (folder / "tables/main.md").read_text("utf-8").partition("### Paper's figures")
    assert ("91.25" in ours, "91.25" in theirs) == (False, True)
    stored = pd.read_csv(folder / "tables/main.csv")
    assert list(stored.paper_AP50) == [0.9125, 0.935, 0.6755]
    assert (list(stored.status), list(stored.AP50.isna())) == (["done", "done", "quoted"], [False, False, True])
    assert pd.read_csv(folder / "tables/differences.csv").paper_AP50[0] == pytest.approx(0.0225)
    verdicts = pd.read_csv(folder / "tables/verdicts.csv")
    assert list(verdicts.loc[0, ["verdict", "direction", "size"]]) == ["supported"] * 3


def test_the_best_and_its_ties_are_marked_and_another_schedule_is_not_ranked(output):
    short = {"skill": 79, "images": 100, "fps": 900.0, "params": 1}
    folder = output(
        {"weak": 20, "close": {"skill": 59, "fps": 60.0}, "top": {"skill": 60, "params": 9}, "brief": short},
        seeds=(0, 1),
    )
    sheets = write_tables(folder).sheets
    assert column(sheets["results"], "AP50", "mark") == [None, "tie", "best", None]
    assert column(sheets["results"], "fps", "mark") == [None, "best", None, None]
    assert column(sheets["results"], "params", "mark") == [None, None, "best", None]
    assert column(sheets["results"], "label")[3] == "brief\N{SECTION SIGN}"
    assert list(sheets["differences"].values.comparable) == [True, True, False]
    assert list(sheets["results"].values.short_schedule) == [False, False, False, True]
    text = (folder / "tables/results.md").read_text("utf-8")
    assert "**75.6**" in text
    assert text.splitlines()[-1] == (
        "Bold: best. Italic: within noise of the best. Accuracy in %, mean \N{PLUS-MINUS SIGN} SD of 2 seeds. "
        "\N{SECTION SIGN} Not comparable, not ranked. [Methods](methods.md)."
    )
    assert "brief (images 100)" in methods_of(folder)
    assert "smallest difference" in methods_of(folder)
    stored = pd.read_csv(folder / "tables/results.csv")
    assert "AP50" in stored.best[2].split(";")
    assert "AP50" in stored.tied[1].split(";")


def test_a_row_with_one_seed_ties_with_none(output):
    sheets = write_tables(output({"close": 59, "top": 60})).sheets
    assert column(sheets["results"], "AP50", "mark") == [None, "best"]
    assert any("leaves out training noise" in words for words in sheets["differences"].legend)


@pytest.mark.parametrize(
    "flaw",
    [{"start": "imagenet"}, {"images": 100}, {"external": True}, {"val_ap50": 0.09}, {"status": {1: "failed"}}],
    ids=str,
)
def test_marks_ties_effects_and_verdicts_agree_on_what_is_comparable(output, flaw):
    rows = ablation_rows()
    rows["11"] |= flaw
    claims = [{"kind": "gain", "text": "So.", "row": row, "baseline": "00", "metric": "AP50"} for row in ("10", "11")]
    tables = write_tables(output(rows, seeds=(0, 1), study={"claims": claims}))
    assert column(tables.sheets["results"], "AP50", "mark") == [None, None, "best", None]
    assert "results-effects" not in tables.sheets
    assert list(tables.sheets["verdicts"].values.verdict) == ["supported", "not tested"]
    assert list(tables.sheets["differences"].values.query("comparable").model) == ["01", "10"]


def test_a_row_that_learnt_next_to_nothing_is_marked_and_has_not_failed(output):
    rows = {"a": {"skill": 40, "val_ap50": 0.11}, "b": 50, "dud": {"skill": 2, "val_ap50": 0.09, "params": 1}}
    sheet = write_tables(output(rows)).sheets["results"]
    assert column(sheet, "label") == ["a", "b", "dud (did not learn)"]
    assert (column(sheet, "params", "mark")[2], sheet.values.status[2]) == (None, "done")
    assert any(words.startswith("Did not learn") for words in sheet.legend)
    assert "No row is ranked." in findings(write_tables(output({"dud": rows["dud"]})).analysis).headlines[0]


def test_a_search_is_shown_with_its_edges_and_a_tuned_row_is_not_ranked_with_an_untuned_one(output):
    def search(row, best):
        trials = [
            SearchTrial(settings={"lr": lr, "size": 320}, AP=0.5 if lr == best else 0.2) for lr in (0.01, 0.1, 1.0)
        ]
        return Search(row=row, images=80, trials=trials)

    folder = output({"a": 40, "b": 50, "plain": 60}, searches=[search("a", 0.1), search("b", 1.0)])
    tables = write_tables(folder)
    assert [[cell.text for cell in row] for row in cells(tables.sheets["tuning"])] == [
        ["a", "3", "0.1", "320", "50.0", "none"],
        ["b", "3", "1", "320", "50.0", "lr"],
    ]
    assert len(pd.read_csv(folder / "tables/tuning.csv")) == 6
    assert "edge of the search for b (lr)" in screen(tables, 200)
    assert column(tables.sheets["results"], "AP", "mark") == [None, "best", None]
    (plot,) = search_plots(tables.analysis)
    assert render(plot, None, "", ["DejaVu Sans"])[0].startswith(b"%PDF")


def test_speeds_within_their_noise_tie(output):
    rows = {name: {"skill": 40, "fps": fps} for name, fps in (("slow", 50.0), ("twin", 97.0), ("fast", 100.0))}
    assert column(write_tables(output(rows)).sheets["results"], "fps", "mark") == [None, "tie", "best"]


@pytest.mark.parametrize("timing", [{"disturbed": True}, {"timing_pass": "later"}, {"engine": "eager"}], ids=str)
def test_speeds_that_were_not_taken_side_by_side_get_no_mark_and_no_cost(output, timing):
    rows = ablation_rows()
    rows["11"]["timing"] = timing
    sheets = write_tables(output(rows)).sheets
    assert not any(column(sheets["results"], "fps", "mark"))
    assert any(note.startswith("Speeds are not ranked") for note in sheets["results"].notes)
    assert sheets["results-effects"].values.latency.isna().all()


def test_a_column_may_name_a_class(output):
    folder = output({"a": 40}, study={"tables": [{"name": "main", "columns": ["AP50", "AP50@ship", "AP50@smoke"]}]})
    truth = json.loads((folder / "truth.json").read_text())
    ship, smoke = truth["categories"][0], {"id": truth["categories"][0]["id"] + 1, "name": "smoke"}
    missed = truth["annotations"][0] | {"id": 999, "category_id": smoke["id"]}
    more = {"categories": [ship, smoke], "annotations": [*truth["annotations"], missed]}
    (folder / "truth.json").write_text(json.dumps(truth | more))
    values = write_tables(folder).sheets["main"].values
    assert list(values.loc[0, ["AP50", "AP50@ship", "AP50@smoke"]]) == pytest.approx([51 / 202, 51 / 101, 0])


def test_speeds_from_different_hardware_are_not_ranked(output):
    folder = output({"a": 40, "b": {"skill": 60, "fps": 99.0, "machine": "Other"}})
    sheet = write_tables(folder).sheets["results"]
    assert column(sheet, "fps", "mark") == [None, None]
    assert any("different hardware" in note for note in sheet.notes)
    assert "Other with 2 threads for b" in methods_of(folder)


def test_pending_failed_and_external_rows_are_shown_as_such(output):
    rows = {
        "a": 30,
        "outside": {"skill": 40, "external": True},
        "waits": {"status": {0: "pending", 1: "pending"}},
        "broke": {"status": {0: "failed", 1: "failed"}},
        "lucky": {"skill": 79, "status": {1: "failed"}},
    }
    tables = write_tables(output(rows, seeds=(0, 1)))
    sheet = tables.sheets["results"]
    assert column(sheet, "label") == [
        "a",
        "outside\N{SECTION SIGN}",
        "waits (not trained)",
        "broke (failed)",
        "lucky (1 of 2 seeds)",
    ]
    assert [mark == "best" for mark in column(sheet, "AP", "mark")] == [False] * 5
    assert column(sheet, "AP", "value")[1] > column(sheet, "AP", "value")[0]
    assert column(sheet, "fps")[1:4] == ["\N{EN DASH}"] * 3
    assert "broke failed with seed 0: the loss is not finite." in methods_of(tables.analysis.results.folder.root)
    assert list(tables.results.status[4:8]) == ["pending", "pending", "failed", "failed"]


def test_tables_are_written_before_any_row_has_finished(output):
    waiting = {"status": {0: "pending"}}
    tables = write_tables(output({"a": waiting, "b": waiting}, study=PAPER))
    assert tables.results.AP.isna().all()
    assert "a (not trained)" in screen(tables)


def test_every_file_says_that_data_are_simulated_and_none_holds_the_papers_figures(output):
    data = {"simulated": True, "fallback": "No network"}
    folder = output({"a": 40, "b": 60}, seeds=(0, 1), study=PAPER, data=data)
    tables = write_tables(folder)
    files = [folder / "results.csv", *(folder / "tables").iterdir()]
    for text in [screen(tables, 200), *(path.read_text("utf-8") for path in files)]:
        assert "simulated" in text.lower()
        assert not any(figure in text for figure in ("91.25", "0.9125", "67.55", "Paper's figures"))
    for text in (screen(tables, 200), methods_of(folder), files[0].read_text("utf-8")):
        assert "No network" in text
        assert "f1e2d3c4" in text
    assert set(tables.sheets["verdicts"].values.direction) == {"not comparable"}


def test_the_papers_figures_are_left_out_on_another_dataset(output):
    sheet = write_tables(output({"a": 40, "b": 60}, study=PAPER | {"paper_data": "ssdd"})).sheets["main"]
    assert not any(printed.quoted for printed in sheet.columns)
    assert column(sheet, "label") == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"detections": 300}, "raised from COCO's 100"),
        ({"data": {"dropped": 7, "leaked": 0}}, "kept out of training (7 images)"),
        ({"data": {"dropped": 7, "leaked": None}}, "may still share ground"),
        ({"data": {"policy": "file", "leaked": 3, "seen": 5}}, "with 3 test images, and show 5 of the test objects"),
        ({"data": {"cautions": ["20 test images have no label file."]}}, "20 test images have no label file."),
        (
            {"data": {"policy": "given", "leaked": None, "audit": {"leaks": [["1", "5"], ["1", "6"], ["2", "7"]]}}},
            "leaks: at least 2 test images",
        ),
        ({"data": {"subsets": {}}}, "no subset or class named inshore"),
    ],
)
def test_what_changes_the_meaning_of_a_score_is_stated(output, options, words):
    folder = output({"a": 40, "b": 60}, study=PAPER, **options)
    shown = " ".join(screen(write_tables(folder), 400).split())
    assert (methods_of(folder).count(words), shown.count(words)) == (1, 1)


def test_a_leak_is_marked_on_every_table(output):
    folder = output({"a": 40, "b": 60}, study=PAPER, data={"leaked": 3})
    sheets = write_tables(folder).sheets
    for name in sheets:
        for kind in ("md", "tex"):
            assert "The split leaks: 3 test images" in (folder / f"tables/{name}.{kind}").read_text("utf-8")
    assert set(pd.read_csv(folder / "tables/main.csv").leaked_images) == {3}


def test_options_that_a_profile_changed_are_stated(output):
    stock = dict(CATALOG["faster-rcnn"].options)
    for options, stated in ((stock, False), (stock | {"test_proposals": 16}, True)):
        write_tables(folder := output({"faster-rcnn": {"skill": 9, "options": options}}))
        assert (r"changed the options of faster-rcnn (test\_proposals 16)." in methods_of(folder)) == stated


def test_a_row_that_no_table_lists_is_still_reported(output):
    sheets = write_tables(output({"a": 40, "b": 60, "mine": 50}, study=PAPER)).sheets
    assert column(sheets["all-rows"], "label") == ["a", "b", "mine"]


def ablation_rows():
    """Module A finds 32 more objects and costs 500 parameters; module B does nothing and costs 10 ms."""
    return {
        f"{a}{b}": {
            "skill": 20 + 32 * a,
            "params": 1000 + 500 * a,
            "fps": 1000 / (10 + 10 * b),
            "factors": {"A": bool(a), "B": bool(b)},
        }
        for a in (0, 1)
        for b in (0, 1)
    }


def test_an_ablation_reports_a_planted_effect_beside_its_cost(output):
    tables = write_tables(output(ablation_rows(), seeds=(0, 1, 2)))
    effects = tables.sheets["results-effects"].values.set_index("name")
    headlines = findings(tables.analysis).headlines
    assert [column(tables.sheets["results"], f"factor_{factor}") for factor in "AB"] == [
        ["", "", TICK, TICK],
        ["", TICK, "", TICK],
    ]
    assert any("in points: A (+40.0 Recall" in text and "B (" not in text for text in headlines)
    assert list(effects.recall) == pytest.approx([0.4, 0, 0])
    assert effects.recall_low["A"] < 0.4 < effects.recall_high["A"]
    assert list(effects.recall_established) == [True, False, False]
    assert list(effects.params) == [500, 0, 0]
    assert list(effects.latency) == pytest.approx([0, 10, 0])
    assert list((effects.latency_low > 0) | (effects.latency_high < 0)) == [False, True, False]


@pytest.mark.parametrize("flaw", [{"images": 100}, {"status": {0: "failed"}}, {"start": "imagenet"}, {"factors": {}}])
def test_an_ablation_with_an_unequal_or_missing_row_gives_no_effects(output, flaw):
    rows = ablation_rows()
    rows["11"] |= flaw
    sheets = write_tables(output(rows)).sheets
    assert "results-effects" not in sheets
    assert any(note.startswith("Effects are not estimated") for note in sheets["results"].notes)


@pytest.mark.parametrize("width", [60, 80, 120])
def test_the_terminal_loses_no_figure_at_any_width(output, width):
    rows = {"a": 40, "b": 60, "A very long name " * 8: {"skill": 50, "images": 100}}
    tables = write_tables(output(rows, seeds=(0, 1), study=PAPER))
    text = screen(tables, width)
    lines = [line for line in text.splitlines() if line.startswith("b ")]
    assert max(map(len, text.splitlines())) <= width
    for cell in cells(tables.sheets["main"])[1][1:]:
        assert cell.value is None or any(cell.text in line and cell.detail in line for line in lines)
    assert "name \N{SECTION SIGN}" in text


def test_a_pending_rows_label_does_not_break_the_main_table_at_80_columns(output):
    rows = {"EfficientDet-D0": {"skill": 80 - 1, "fps": 123.0}, "EfficientDet-D1": {"status": {0: "pending"}}}
    assert screen(write_tables(output(rows))).count("Model") == 1


def test_stored_matches_are_reused_until_an_input_changes(output, monkeypatch):
    folder, calls, match = output({"a": 40, "b": 60}), [], derived.match
    monkeypatch.setattr(derived, "match", lambda *arguments: calls.append(1) or match(*arguments))
    first = write_tables(folder).sheets["differences"].values
    pd.testing.assert_frame_equal(write_tables(folder).sheets["differences"].values, first)
    assert len(calls) == 2

    output({"a": 40, "b": 70})
    assert write_tables(folder).sheets["differences"].values.AP50[0] == pytest.approx((88 - 51) / 101)
    assert len(calls) == 3

    truth = folder / "truth.json"
    truth.write_text(truth.read_text().replace("[40.0,20.0,16.0,20.0]", "[1.0,1.0,2.0,2.0]"))
    assert list(write_tables(folder).results.recall) == [20 / 80, 35 / 80]

    monkeypatch.setattr(derived, "source_digest", lambda package: "edited")
    write_tables(folder)
    assert len(calls) == 7


def test_damaged_stored_files_are_made_again(output):
    folder = output({"a": 40, "b": 60})
    write_tables(folder)
    before = (folder / "tables/differences.csv").read_bytes()
    for number, path in enumerate(sorted((folder / "derived").iterdir())):
        path.write_bytes(path.read_bytes()[: 30 * (number % 3)])
    write_tables(folder)
    assert (folder / "tables/differences.csv").read_bytes() == before


def test_stale_tables_go_but_the_users_files_stay(output):
    folder = output({"a": 40, "b": 60}, study=PAPER)
    write_tables(folder)
    (folder / "tables/mine.md").write_text("mine")
    (folder / "tables/main.tex").write_text("edited")
    write_tables(output({"a": 40}))
    left = {
        path.name for path in (folder / "tables").iterdir() if path.stem not in ("results", "errors", "all", "methods")
    }
    assert left == {"mine.md", "main.tex"}


def test_a_missing_record_or_folder_gets_a_message(output, tmp_path):
    with pytest.raises(InputError, match=r"study\.json.*shipbench run"):
        write_tables(tmp_path / "nowhere")
    folder = output({"a": 40})
    (folder / "runs/run0-0/predictions.json").unlink()
    with pytest.warns(InputWarning, match="run0-0 is missing or damaged"):
        assert list(write_tables(folder).results.status) == ["pending"]


def test_tables_need_no_matplotlib_and_a_report_no_torch(output):
    code = """
import sys
from shipbench.commands.report import report
from shipbench.analysis.findings import findings
from shipbench.analysis.tables import write_tables
write_tables(sys.argv[1])
assert "matplotlib" not in sys.modules
import shipbench.analysis.page
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, output({"a": 40})], check=True)
