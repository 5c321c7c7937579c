import csv
import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from shipbench.analysis.tables import write_tables
from shipbench.reports import plain
from shipbench.reports.pictures import HIT, annotate
from shipbench.reports.sheet import Column, Sheet, number, one_line
from shipbench.reports.terminal import Screen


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


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_compiles_whatever_the_names(output, awkward_names):
    names = [*awkward_names, "\N{CJK UNIFIED IDEOGRAPH-8239}\N{GREEK SMALL LETTER BETA}"]
    claims = [{"kind": "untestable", "text": name, "reason": name} for name in names]
    study = {"title": names[3], "note": names[5], "claims": claims}
    rows = {name: {"skill": 40 + index, "short": index == 2} for index, name in enumerate(names)}
    folder = output(rows, seeds=(0, 1), study=study, data={"name": names[2]}) / "tables"
    write_tables(folder.parent)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout
    assert "Missing character" not in (folder / "all.log").read_text("latin-1")
    source = (folder / "results.tex").read_text("ascii")
    assert all(
        part in source for part in (r"\toprule", r"a\_b\&c\%", r"Caf\'{e}", "[U+8239]", r"\textbf{", r"\underline{")
    )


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
