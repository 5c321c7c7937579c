import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from shipbench.analysis.tables import write_tables
from shipbench.commands.report import report
from shipbench.reports import plain
from shipbench.reports.pictures import HIT, annotate
from shipbench.reports.sheet import Column, Sheet, number, one_line
from shipbench.reports.terminal import Screen

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@pytest.fixture
def sheet(awkward_names):
    values = pd.DataFrame({"name": awkward_names, "gain": -0.25})
    return Sheet("t", "<i>Title</i>", [Column("name", "Name"), Column("gain", "Gain", decimals=1, scale=100)], values)


def test_numbers_have_a_true_minus_and_no_signed_zero():
    printed = [number(value, 1, signed=True) for value in (-1.26, -0.04, 0.04, 1234.5)]
    assert printed == ["\N{MINUS SIGN}1.3", "0.0", "0.0", "+1,234.5"]


def test_names_stay_text_in_markdown(sheet, awkward_names):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(plain.markdown(sheet))
    parts = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in parts for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in parts]
    assert texts[0] == "<i>Title</i>"
    assert texts[3::2] == [one_line(name) for name in awkward_names]


def test_csv_disarms_formulas_but_not_negative_numbers(sheet, awkward_names):
    rows = list(csv.DictReader(io.StringIO(plain.csv(sheet))))
    assert [row["name"] for row in rows] == ["'=1+1", *awkward_names[1:]]
    assert {row["gain"] for row in rows} == {"-0.25"}


def test_names_stay_text_in_the_terminal(sheet):
    console = Console(width=100, color_system=None, file=io.StringIO())
    console.print(Screen([sheet], ["[bold]a note"]))
    text = console.file.getvalue()
    assert r"[red]$\frac$ {#} ~^|" in text
    assert "[bold]a note" in text
    assert "\x1b" not in text


def compiled(folder, name):
    """The log."""
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", f"{name}.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout
    return (folder / f"{name}.log").read_text("latin-1")


@needs_latex
def test_every_table_compiles_whatever_the_names(output, awkward_names):
    names = [*awkward_names, "\N{CJK UNIFIED IDEOGRAPH-8239}\N{GREEK SMALL LETTER BETA}"]
    claims = [{"kind": "untestable", "text": name, "reason": name} for name in names]
    study = {"title": names[3], "note": names[5], "claims": claims}
    rows = {name: {"skill": 40 + index, "images": 800 - (index == 2)} for index, name in enumerate(names)}
    folder = output(rows, seeds=(0, 1), study=study, data={"name": names[2]}) / "tables"
    write_tables(folder.parent)
    assert "Missing character" not in compiled(folder, "all")
    source = (folder / "results.tex").read_text("utf-8")
    assert all(
        part in source for part in (r"\toprule", r"a\_b\&c\%", r"Caf\'{e}", "[U+8239]", r"\textbf{", r"\underline{")
    )


@pytest.fixture(scope="module")
def paper(tmp_path_factory, build_in):
    """An ablation as an author declares it, with enough claims to fill several pages."""
    rows = {
        f"{a}{b}": {"skill": 40 + 9 * a + b, "factors": {"A": bool(a), "B": bool(b)}} for a in (0, 1) for b in (0, 1)
    }
    rows["00"]["declared"] = {"title": "$x_1$", "cite": "ge_2021, li:2020"}
    rows["11"]["declared"] = {"latex_title": r"\textsc{Ours}$^{++}$"}
    quoted = [{"title": "Old", "source": "Someone", "cite": "old", "figures": {"AP": 67.55}}]
    tables = [
        {"name": "narrow", "columns": ["AP"], "ablation": True, "quoted": quoted, "latex_title": r"On $\alpha$."},
        {"name": "wide"},
        {"name": "squeezed", "width": "column"},
    ]
    claim = {"kind": "gain", "text": "A long claim. " * 8, "row": "01", "baseline": "00", "metric": "AP", "gain": 1}
    study = {"tables": tables, "claims": [claim] * 12}
    return report(build_in(tmp_path_factory.mktemp("paper"), rows, seeds=(0, 1), study=study, images=True)).parent


def test_latex_has_ticks_citations_titles_quoted_rows_and_widths(paper):
    narrow, wide, squeezed = ((paper / f"tables/{name}.tex").read_text() for name in ("narrow", "wide", "squeezed"))
    assert r"\$x\_1\$~\cite{ge_2021,li:2020} &  &  & " in narrow
    assert r"{\textsc{Ours}$^{++}$} & \checkmark & \checkmark & " in narrow
    assert r"Old~\cite{old}$^\ddagger$ &  &  & 67.55 \\" in narrow
    assert r"\caption{On $\alpha$.}" in narrow
    assert [r"\begin{table*}" in source for source in (narrow, wide, squeezed)] == [False, True, False]
    assert "f1e2d3c4" not in narrow
    assert "f1e2d3c4" in (paper / "tables/methods.tex").read_text()


@needs_latex
@pytest.mark.parametrize("kind", ["{article}", "[twocolumn]{article}", "[journal]{IEEEtran}"])
def test_tables_and_figures_compile_in_a_paper_with_no_overfull_box(paper, kind):
    if "IEEE" in kind and subprocess.run(["kpsewhich", "IEEEtran.cls"], capture_output=True, check=False).returncode:
        pytest.skip("needs IEEEtran")
    parts = [path.relative_to(paper).as_posix() for path in sorted(paper.glob("*/*.tex")) if path.stem != "all"]
    assert {"tables/verdicts.tex", "tables/methods.tex", "figures/detections.tex"} <= set(parts)
    inputs = "".join(rf"\input{{{part}}}" for part in parts)
    source = rf"\documentclass{kind}\usepackage{{array,booktabs,graphicx}}\begin{{document}}{inputs}\end{{document}}"
    (paper / "paper.tex").write_text(source)
    assert re.findall("Overfull.*|Float too large.*|Missing character.*", compiled(paper, "paper")) == []


def test_a_box_is_drawn_just_outside_its_object_on_a_copy():
    image = np.zeros((60, 80, 3), np.uint8)
    drawn = annotate(image, np.array([[10.0, 20, 30, 15]]), [""])
    rows, columns = np.nonzero((drawn == HIT).all(axis=2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (9, 19, 40, 35)
    assert not drawn[20:35, 10:40].any()
    assert not image.any()


def test_a_caption_stays_in_the_picture():
    image, box = np.zeros((60, 80, 3), np.uint8), np.array([[70.0, 0, 30, 8]])
    added = (annotate(image, box, ["ship 0.93"]) != annotate(image, box, [""])).any(axis=2)
    assert added[9:, :60].any()
    assert not annotate(image, np.zeros((0, 4)), []).any()
