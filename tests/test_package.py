import re
import tomllib
from pathlib import Path

import pytest
import typer

import shipbench
from shipbench.cli import app
from shipbench.studies.catalog import CATALOG
from shipbench.studies.costs import measured
from shipbench.studies.recipe import Recipe
from shipbench.studies.row import Row
from shipbench.studies.schema import Study
from shipbench.studies.tables import Table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_a_wheel_would_hold_every_folder_of_code_or_data():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *file.parent.relative_to(ROOT / folder).parts])
        for package, folder in settings["package-dir"].items()
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".yaml", ".html")
    }
    assert found == set(settings["packages"])


def test_every_command_is_a_public_function():
    commands = [command.callback.__name__ for command in app.registered_commands]
    assert {"run", "export"} <= set(commands)
    assert [getattr(shipbench, name).__name__ for name in commands] == commands


def test_every_model_has_a_measured_cost():
    assert sorted(measured()) == sorted(CATALOG)


@pytest.mark.parametrize(
    ("part", "name"), [(Study, "studies"), (Row, "studies"), (Recipe, "studies"), (Table, "reports")]
)
def test_the_manual_explains_every_key_of_a_study(part, name):
    page = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
    assert [key for key in part.model_fields if not re.search(f"`{key}[`:]", page)] == []


def test_the_manual_names_every_option():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    commands = typer.main.get_command(app).commands.values()
    options = {name for command in commands for one in command.params for name in one.opts if name.startswith("--")}
    assert options - set(re.findall(r"--[\w-]+", manual)) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        text = (page.parent / target if target else page).read_text(encoding="utf-8", errors="replace")
        headings = [
            re.sub(r"[^\w -]", "", line).strip().lower().replace(" ", "-") for line in re.findall("^#+(.*)", text, re.M)
        ]
        assert not anchor or anchor in headings, f"{target}#{anchor}"
