"""The tutorial, and the manual's other commands and Python examples, run in their order on a few simulated images."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import shipbench
from shipbench.cli import app
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.simulator import simulate
from shipbench.studies.loader import load_study

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = [
    (page.name, language, code)
    for page in PAGES
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.M)
]
TUTORIAL = [(language, code) for page, language, code in BLOCKS if page == "tutorial.md"]
OTHERS = [block for block in BLOCKS if block[0] != "tutorial.md"]
ROWS = ["yolox-tiny", "afmsffnet"]
# These run in `nox -s slurm`, CI's last step, the tutorial or other tests. Here they are only parsed.
ELSEWHERE = ("--executor slurm", "gate$", "run all", "ablation", "published", "--within", "run .*ships")


def commands(code):
    """Each line's words. A nox session that reproduces a study is that study's `shipbench run`."""
    for line in code.splitlines():
        words = shlex.split(line, comments=True)
        if words[:2] == ["nox", "-s"] and words[2].startswith("reproduce_"):
            words = ["shipbench", "run", words[2].removeprefix("reproduce_").replace("_", "-"), *words[4:]]
        if words:
            yield words


SHELL = [words for _, language, code in OTHERS if language == "sh" for words in commands(code)]


def invoke(words):
    result = CliRunner().invoke(app, words[1:], catch_exceptions=False)
    assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"
    return result.output


def without_figures(text):
    return [" ".join(re.sub(r"\d+", "0", line).split()) for line in text.splitlines()]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The files that the manual's examples name. A run takes one step, of two light rows at most, with one seed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHIPBENCH_DATA", str(tmp_path / "data"))
    simulate(tmp_path / "data/ssdd", images=30)
    for twin in ("data/ssdd-old-labels", "my-ships"):
        shutil.copytree("data/ssdd", twin)
    test = open_dataset("ssdd").splits["test"]
    shutil.copyfile(test[0].path, "harbour.jpg")
    found = [
        f'{{"file_name": "{one.name}", "bbox": {box}, "score": 0.9}}' for one in test for box in one.boxes.tolist()
    ]
    for name, kept in {"predictions": found, "a": found[::2], "b": found}.items():
        Path(f"{name}.json").write_text(f"[{', '.join(kept)}]")
    for page, _, code in BLOCKS:
        if page == "own-models.md" and code.startswith("# "):
            Path(code.split()[1]).write_text(code)
    Path("study.yaml").write_text("data: ssdd\nrows: [{name: theirs, predictions: b.json}]\n")

    def briefly(study, *, run=shipbench.run, **options):
        rows = [row.name for row in load_study(study).rows]
        models = options.get("models") if study != "table3" else ROWS
        brief = {"models": models or rows[:1], "seeds": [0], "steps": 1, "share": "results"}
        return run(study, **options | brief | ({"data": "ssdd"} if options.get("data") == "simulated" else {}))

    monkeypatch.setattr(shipbench, "run", briefly, raising=False)


def test_every_block_names_its_language():
    assert {language for _, language, _ in BLOCKS} == {"sh", "python", "yaml", "text", "latex"}
    assert {words[0] for words in SHELL} == {"shipbench", "nox", "pip", "pytest", "python"}


def test_every_nox_session_exists():
    listing = subprocess.run([sys.executable, "-m", "nox", "-l"], cwd=ROOT, capture_output=True, text=True, check=True)
    named = {name for page in PAGES for name in re.findall(r"nox -s (\w+)", page.read_text(encoding="utf-8"))}
    assert named <= set(re.findall(r"^[*-] (\w+)", listing.stdout, re.M))


def test_every_command_parses():
    known = typer.main.get_command(app).commands
    for program, name, *rest in SHELL:
        assert program != "shipbench" or known[name].make_context(name, rest).params


@pytest.mark.slow
def test_the_commands_and_examples_run(project):
    ran = set()
    for words in SHELL:
        line = shlex.join(words)
        if words[0] == "shipbench" and line not in ran and not any(re.search(pattern, line) for pattern in ELSEWHERE):
            invoke(words)
            ran.add(line)
    assert {line.split()[1] for line in ran} >= {"run", "audit", "evaluate", "compare", "speed", "gate", "pack"}
    for page, language, code in OTHERS:
        if language == "python":
            exec(compile(code, page, "exec"), {})


def test_the_tutorial_leads_from_an_empty_folder_to_a_paper(tmp_path, monkeypatch):
    """With 30 images, one seed and one step. A block whose first line names a file is saved as that file."""

    def briefly(study, *, run=shipbench.run, **options):
        return run(study, **options | {"seeds": [0], "steps": 1})

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shipbench, "run", briefly, raising=False)
    monkeypatch.setattr("shipbench.datasets.simulator.simulate", lambda folder, images: simulate(folder, images=30))
    printed, shown = {}, {}
    for language, code in TUTORIAL:
        if file := re.match(r"[#%] (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, {})
        elif language == "text":
            shown[list(printed)[-1]] = code
        else:
            for words in commands(code):
                if words[0] == "shipbench":
                    printed[words[1]] = invoke(words)
                elif words[0] != "pip" and shutil.which(words[0]):
                    subprocess.run(words, stdin=subprocess.DEVNULL, check=True)

    assert set(without_figures(shown["audit"])) - {"..."} <= set(without_figures(printed["audit"]))
    assert len(list(Path("leaks").iterdir())) == 1
    runs = pd.read_csv("results/ships-quick/results.csv")
    assert list(runs.status) == ["done"] * 3
    for run in runs.itertuples():
        assert re.search(rf"^{re.escape(run.title)}  .* {run.params / 1e6:.2f}\b", shown["run"], re.M)
    named = re.findall(r"`(results/[^`]+)`", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))
    assert {Path(name).exists() for name in named} == {True}
    assert Path("paper.pdf").exists() or not shutil.which("pdflatex")
