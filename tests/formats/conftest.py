import shutil
from pathlib import Path

import pytest
from PIL import Image


@pytest.fixture
def version1(tmp_path, draw_shapes):
    """What commit 5880068 wrote in the folder /project, now in a folder with the same drawn images."""
    root = shutil.copytree(Path(__file__).with_name("version1"), tmp_path / "project")
    for file in (*root.glob("out/study.json"), *root.glob("out/runs/*/run.json")):
        file.write_text(file.read_text().replace('"/project', f'"{root.as_posix()}'))
    for file in list(draw_shapes(root / "data", 24).glob("JPEGImages/*")):
        Image.open(file).save(file.with_suffix(".bmp"))  # whose bytes no library's version changes
        file.unlink()
    return root
