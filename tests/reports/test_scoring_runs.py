import lxml.html
import pytest

import shipbench
from shipbench import InputError
from shipbench.analysis.tables import write_tables
from shipbench.sweep.sweep import SweepResult


def test_evaluate_and_compare_take_a_row_or_a_run_for_its_predictions(output):
    folder = output({"yolox-tiny": 40, "afmsffnet": 60}, seeds=(0, 1))
    truth = folder / "truth.json"
    assert shipbench.evaluate(folder / "afmsffnet", truth).recall == 60 / 80
    gap = shipbench.compare(folder / "yolox-tiny", folder / "runs/run1-1", truth)["recall"]
    assert (gap.value, gap.one_seed) == (pytest.approx(20.5 / 80), True)
    with pytest.raises(InputError, match="afmsffnet"):
        shipbench.evaluate(folder / "afmsfnet", truth)
    with pytest.raises(InputError, match="holds 4 runs"):
        shipbench.evaluate(folder, truth)


def test_compare_takes_several_runs_a_side_and_gives_the_reports_interval(output):
    folder = output({"a": 40, "b": 60}, seeds=(0, 9, 18))
    truth, files = folder / "truth.json", [folder / f"runs/run1-{seed}/predictions.json" for seed in (0, 9, 18)]
    found = [shipbench.compare(folder / "a", b, truth) for b in (folder / "b", files, ",".join(map(str, files)))]
    reported = write_tables(folder).sheets["differences"].values.loc[0, ["AP_low", "AP_high"]]
    for comparison in found:
        assert (comparison["AP"].low, comparison["AP"].high) == pytest.approx(tuple(reported))
        assert (comparison.runs, comparison.b.recall) == ((3, 3), pytest.approx(69 / 80))
    assert "and training noise" in found[0].text()
    assert found[0].as_json()["matched"]["precision"]["at_recall"] == pytest.approx(49 / 80)
    with pytest.raises(InputError, match="Give each run once"):
        shipbench.compare(folder / "a", [files[0], files[0]], truth)


def test_results_show_as_tables_in_a_notebook(output):
    folder = output({"<b>a</b>": 40, "b": 60})
    truth, tables = folder / "truth.json", write_tables(folder)
    scores, comparison = shipbench.evaluate(folder / "b", truth), shipbench.compare(folder / "b", folder / "b", truth)
    for result in (SweepResult(folder, tables.results), scores, comparison):
        tree = lxml.html.fromstring(result._repr_html_())
        assert "75.0" in [cell.text_content().strip() for cell in tree.xpath("//table//td")]
        assert not tree.xpath("//script | //style | //b")
