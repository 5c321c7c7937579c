import runpy
import subprocess
from pathlib import Path

import pytest

Project = runpy.run_path(str(Path(__file__).parents[1] / "resilience" / "project.py"))["Project"]


@pytest.fixture(scope="session")
def make_project(tmp_path_factory, draw_shapes):
    recipe = {"images": 800, "batch": 8, "optimizer": "adamw", "lr": 0.005, "mosaic": 0, "scale_jitter": 1}

    def make(*labels):
        root = tmp_path_factory.mktemp("project")
        return Project(root, draw_shapes(root / "data", images=64), *labels, **recipe)

    return make


@pytest.fixture(scope="session")
def git():
    def run(folder, *arguments):
        settings = ["user.name=test", "user.email=test@example.invalid", "init.defaultBranch=main", "commit.gpgsign=no"]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()

    return run
