import pytest
from PIL import Image

import shipbench
from shipbench.commands.predict_folder import PredictFolder
from shipbench.datasets.errors import InputError


@pytest.mark.parametrize("name", ["boxes.json", "quay.boxes.jpg"])
def test_a_users_file_is_refused_before_the_run_is_even_opened(tmp_path, name):
    for folder in ("images", "out"):
        (tmp_path / folder).mkdir()
    Image.new("L", (8, 8)).save(tmp_path / "images/quay.png")
    (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} is not shipbench's"):
        shipbench.predict(tmp_path / "no-such-run", tmp_path / "images", out=tmp_path / "out")
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {name: "mine"}


def test_earlier_output_is_replaced_until_the_user_edits_it(tmp_path):
    for content in (b"[1]", b"[2]"):
        PredictFolder(tmp_path, ["boxes.json"], [], []).write("boxes.json", content)
    assert (tmp_path / "boxes.json").read_bytes() == b"[2]"
    (tmp_path / "boxes.json").write_bytes(b"[2, 3]")
    with pytest.raises(InputError, match="has been edited"):
        PredictFolder(tmp_path, ["boxes.json"], [], [])
