import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="session")
def example():
    """The files that the page on users' models lists, by name, and under "sh" its commands."""
    page = (DOCS / "own-models.md").read_text()
    files = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL))
    return files | {"sh": re.findall(r"^shipbench .*", page, re.M)}


@pytest.fixture
def write_study(tmp_path, example):
    """Writes a study of tiny runs, beside the documented `grid.py`."""

    def write(rows, more=""):
        (tmp_path / "grid.py").write_text(example["grid.py"])
        path = tmp_path / "study.yaml"
        path.write_text(f"recipe: {{size: 64, batch: 4, images: 8}}\nrows: {rows}\n{more}")
        return path

    return write


@pytest.fixture(scope="session")
def shapes(draw_shapes, tmp_path_factory):
    return draw_shapes(tmp_path_factory.mktemp("data") / "shapes", 24, ("barge", "ferry", "tug"))
