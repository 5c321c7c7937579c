import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="session")
def example():
    """The code blocks of the page on users' models, by language."""
    blocks = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (DOCS / "own-models.md").read_text(), re.DOTALL):
        blocks.setdefault(language, []).append(code)
    return blocks


@pytest.fixture
def write_study(tmp_path, example):
    """Writes a study of tiny runs, beside the documented `grid.py`."""

    def write(rows, more=""):
        (tmp_path / "grid.py").write_text(example["python"][0])
        path = tmp_path / "study.yaml"
        path.write_text(f"recipe: {{size: 64, batch: 4, images: 8}}\nrows: {rows}\n{more}")
        return path

    return write


@pytest.fixture(scope="session")
def shapes(draw_shapes, tmp_path_factory):
    return draw_shapes(tmp_path_factory.mktemp("data") / "shapes", 24, ("barge", "ferry", "tug"))
