import pytest
from pydantic import ValidationError

from shipbench.statistics.evidence import contrasts
from shipbench.studies.claims import GainClaim
from shipbench.studies.loader import builtin_studies, load_study
from shipbench.studies.schema import Study
from shipbench.studies.tables import Table


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "../up"}, "file's name"),
        ({"name": "Verdicts"}, "table of its own"),
        ({"columns": ["mAP"]}, "no column 'mAP'"),
        ({"columns": ["fps@inshore"]}, "not measured on a subset"),
        ({"latex_title": "\textbf{a}"}, "single quotes"),
        ({"latex_title": r"\emph{a"}, "do not pair up"),
        ({"latex_title": "50% less"}, "in LaTeX"),
        ({"quoted": [{"title": "a", "source": "b", "figures": {}, "cite": r"\cite{a}"}]}, "no BibTeX key"),
        ({"columns": ["AP", "AP"]}, "twice"),
        ({"rows": ["a"], "paper": {"b": {"AP": 1}}}, "`paper` names 'b'"),
        ({"rows": ["a"], "baseline": "b"}, "`baseline` names 'b'"),
    ],
)
def test_a_faulty_table_is_refused(fields, words):
    with pytest.raises(ValidationError, match=words):
        Table.model_validate({"name": "main"} | fields)


@pytest.mark.parametrize("name", builtin_studies())
def test_a_built_in_studys_first_table_lists_its_rows_in_order(name):
    study = load_study(name)
    assert study.tables[0].rows == tuple(row.name for row in study.rows)


@pytest.mark.parametrize("name", ["table3", "table5", "table6", "table7"])
def test_each_claimed_gain_is_the_difference_of_the_papers_figures(name):
    study = load_study(name)
    figures = study.tables[0].paper
    sized = [claim for claim in study.claims if isinstance(claim, GainClaim) and claim.gain]
    assert sized
    for claim in sized:
        metric = claim.metric.removeprefix("VOC_")
        assert figures[claim.row][metric] - figures[claim.baseline][metric] == pytest.approx(claim.gain)
        assert f"{claim.gain:g} points" in claim.text


@pytest.mark.parametrize("name", ["table3", "table7"])
def test_the_papers_f1_follows_from_its_precision_and_recall(name):
    for figures in load_study(name).tables[0].paper.values():
        assert 2 / (1 / figures["precision"] + 1 / figures["recall"]) == pytest.approx(figures["F1"], abs=0.6)


def test_the_ablations_factors_are_its_options_in_every_combination():
    rows = load_study("table5").rows
    assert len(contrasts({row.name: row.factors for row in rows})) == 7
    for row in rows[1:-1]:
        options = row.options
        assert row.factors == {"LCA": options["attention"] == "lca", "AWF": options["awf"], "MGA": options["mga"]}
    assert load_study("table6").rows[-1].options == rows[1].options


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seeds", [[0, 1], "auto"])
def test_a_study_is_stored_without_a_warning(seeds):
    study = Study(name="s", rows=["ssd"], seeds=seeds)
    assert Study.model_validate_json(study.model_dump_json()) == study
