import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shipbench import InputError
from shipbench.studies.loader import builtin_studies, load_study
from shipbench.studies.profiles import ResolvedProfile

CLEAN = """\
name: harbour
data: ssdd
split: 7:2:1
seeds: [0, 1]
recipe:
  lr: 1e-3
rows:
  - yolox-tiny
  - name: no MGA
    model: afmsffnet
    options: {mga: false}
    recipe: {epochs: 3}
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "study.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_study(path)

    return load


def test_values_mean_what_they_look_like(load):
    study = load(CLEAN)
    assert (study.split, study.recipe) == ("7:2:1", {"lr": 0.001})
    assert [(row.name, row.title, row.model) for row in study.rows] == [
        ("yolox-tiny", "YOLOX-tiny", "yolox-tiny"),
        ("no MGA", "no MGA", "afmsffnet"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_study(load, encoding):
    assert load(CLEAN.replace("\n", "\r\n").encode(encoding)) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rows:", "rwos:", "study.yaml:7: rwos: unknown key. Did you mean 'rows'?"),
        ("  lr:", "  lrr:", "study.yaml:6: recipe.lrr: unknown key. Did you mean 'lr'?"),
        ("{epochs", "{epoch", "study.yaml:12: rows.1.recipe.epoch: unknown key. Did you mean 'epochs'?"),
        ("    options", "    option", "study.yaml:11: rows.1.option: unknown key. Did you mean 'options'?"),
        (
            "- yolox-tiny",
            "- yolox_tiny",
            "study.yaml:8: rows.0: unknown model 'yolox_tiny'. Did you mean 'yolox-tiny'?",
        ),
        ("afmsffnet", "AFMSFFNet", "study.yaml:10: rows.1.model: unknown model 'AFMSFFNet'. Did you mean 'afmsffnet'?"),
        ("1e-3", "fast", "study.yaml:6: recipe.lr: Input should be a valid number"),
        (" 1e-3", "", "study.yaml:6: recipe.lr: there is no value"),
        ("data: ", "data:\xa0", "no-break spaces"),
        ("1e-3", ".nan", "study.yaml:6: recipe.lr"),
        ("no MGA", "yolox-tiny", "study.yaml:9: rows.1: a second row named 'yolox-tiny'"),
        ("data: ssdd", "name: again", "study.yaml:2: name: this key is given twice"),
        ("  lr", "\tlr", "study.yaml:6: not valid YAML"),
        ("    recipe: {epochs: 3}", "    mmdet: retinanet", "this has model and mmdet"),
        ("    recipe: {epochs: 3}", "    checkpoint: gone.pt", "study.yaml:12: rows.1.checkpoint: there is no file"),
        ("    recipe: {epochs: 3}", "    start: imagnet", "Did you mean 'imagenet'?"),
        ("data: ssdd", "tables: [{name: t, rows: [no mga]}]", "no row 'no mga'. Did you mean 'no MGA'?"),
        ("data: ssdd", "tables: [{name: t, baseline: no mga}]", "no row 'no mga'. Did you mean 'no MGA'?"),
        ("data: ssdd", "tables: [{name: t, rows: [no MGA], pictured: [x]}]", "`pictured` names 'x'"),
        ("ssdd", "!!python/object/apply:os.getcwd []", "study.yaml:2: data"),
    ],
)
def test_a_mistake_gets_its_place_and_the_nearest_right_name(load, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    "text",
    [
        "rows: " + "[" * 5000 + "]" * 5000,
        "rows: &rows [*rows]",
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25)),
        "#" * 2**21,
    ],
    ids=["deep", "circular", "aliases", "large"],
)
def test_a_file_past_a_limit_is_refused(load, text):
    with pytest.raises(InputError, match="limit"):
        load(text)


def test_a_table_of_all_rows_may_name_its_baseline(load):
    assert load("rows: [fcos, ssd]\ntables: [{name: t, baseline: ssd}]").tables[0].baseline == "ssd"


def test_paths_start_from_the_study_file(load, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/theirs.json").write_text("[]")
    study = load("data: runs\nrows: [{name: theirs, predictions: runs\\theirs.json}]")
    assert (study.data, study.rows[0].predictions) == (str(tmp_path / "runs"), str(tmp_path / "runs/theirs.json"))


def test_a_row_wins_over_the_study_and_the_study_over_the_profile(load):
    study = load("recipe: {images: 64, lr: 0.1}\nrows: [centernet, {model: fcos, recipe: {lr: 0.2}}]")
    recipes = [ResolvedProfile.of(study, "paper").recipe(row) for row in study.rows]
    assert [(recipe.images, recipe.epochs, recipe.lr, recipe.size) for recipe in recipes] == [
        (64, None, 0.1, 512),
        (64, None, 0.2, 640),
    ]


@pytest.mark.parametrize("name", builtin_studies())
def test_a_built_in_study_has_rows_and_a_table(name):
    study = load_study(name)
    assert study.name == name
    assert len(study.rows) >= 2
    assert study.tables


PIECES = [*"\n :-[]{},&*!#'\"\\?|>%\t\0", "null", "~", "1e999", "0x", "0o9", "!!int ", "!!binary ", "<<: ", "rows", "é"]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 12), st.sampled_from(PIECES)), max_size=3))
def test_a_mutated_study_loads_or_gets_our_own_error(tmp_path_factory, edits):
    text = CLEAN
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    path = tmp_path_factory.getbasetemp() / "mutated.yaml"
    path.write_text(text, encoding="utf-8")
    with contextlib.suppress(InputError):
        assert load_study(path).rows


def test_a_study_takes_what_it_leaves_out_from_the_one_that_it_extends(load):
    study, base = load("extends: table5\nseeds: [7]\n"), load_study("table5")
    assert (study.rows, study.claims, study.seeds) == (base.rows, base.claims, (7,))
    assert study.name != base.name
    with pytest.raises(InputError, match=r":1: extends: there is no built-in study 'tabel5'. Did you mean 'table5'"):
        load("extends: tabel5\n")
