"""Every command and Python example of the manual, run in its order on a small stand-in for SSDD."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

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
ROWS = ["yolox-tiny", "afmsffnet"]
# These take Slurm or minutes, and run in `nox -s slurm`, CI's last step or tests/sweep. Here they are only parsed.
ELSEWHERE = ("--executor slurm", "gate$", "run all", "ablation")


def commands(code):
    """Each line's words. A nox session that reproduces a study is that study's `shipbench run`."""
    for line in code.splitlines():
        words = shlex.split(line, comments=True)
        if words[:2] == ["nox", "-s"] and words[2].startswith("reproduce_"):
            words = ["shipbench", "run", words[2].removeprefix("reproduce_").replace("_", "-"), *words[4:]]
        if words:
            yield words


SHELL = [words for _, language, code in BLOCKS if language == "sh" for words in commands(code)]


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
    assert {language for _, language, _ in BLOCKS} == {"sh", "python", "yaml"}
    assert {words[0] for words in SHELL} == {"shipbench", "nox", "pip", "pytest"}


def test_every_nox_session_exists():
    listing = subprocess.run([sys.executable, "-m", "nox", "-l"], cwd=ROOT, capture_output=True, text=True, check=True)
    named = {name for page in PAGES for name in re.findall(r"nox -s (\w+)", page.read_text(encoding="utf-8"))}
    assert named <= set(re.findall(r"^[*-] (\w+)", listing.stdout, re.M))


def test_the_commands_and_examples_run(project):
    ran = set()
    for words in SHELL:
        line = shlex.join(words)
        if words[0] != "shipbench" or line in ran:
            continue
        if any(re.search(pattern, line) for pattern in ELSEWHERE):
            typer.main.get_command(app).commands[words[1]].make_context(words[1], words[2:])
        else:
            result = CliRunner().invoke(app, words[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            ran.add(line)
    assert {line.split()[1] for line in ran} >= {"run", "audit", "evaluate", "compare", "speed", "gate", "pack"}
    for page, language, code in BLOCKS:
        if language == "python":
            exec(compile(code, page, "exec"), {})
