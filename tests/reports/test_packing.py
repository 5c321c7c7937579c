import json
import lzma
import shutil

import numpy as np
import pytest
from PIL import Image

import shipbench
from shipbench import InputError
from shipbench.analysis import reference
from shipbench.analysis.tables import write_tables
from shipbench.records.folder import OutputFolder

ROWS = {"yolox-tiny": 40, "afmsffnet": 60}


def test_a_packed_study_has_the_same_tables_and_no_label_or_path(output, tmp_path):
    folder = output(ROWS, seeds=(0, 1), images=True)
    packed = shipbench.pack(folder, tmp_path / "packed")
    assert str(tmp_path) not in (packed / "study.json").read_text()
    assert not (packed / "truth.json").exists()
    with np.load(packed / "runs/run0-0/matches.npz") as table:
        assert not table["objects.boxes"].any()
    kept = lzma.decompress((packed / "runs/run0-0/predictions.json.xz").read_bytes())
    assert kept == (folder / "runs/run0-0/predictions.json").read_bytes()

    for root in (folder, packed):
        shipbench.report(root)
    names = ["results.csv", *(f"tables/{path.name}" for path in (folder / "tables").iterdir())]
    assert len(names) > 9
    assert [name for name in names if (folder / name).read_bytes() != (packed / name).read_bytes()] == []


def test_a_pack_names_a_users_files_without_their_folders(output, tmp_path):
    home = tmp_path / "private home"
    row = {"name": "a", "mmdet": str(home / "net.py"), "start": str(home / "first.pth")}
    study = {"data": str(home / "ships"), "rows": [row], "note": "/as/typed"}
    folder = output({"a": {"skill": 40, "options": {"config": str(home / "net.py"), "folder": "a"}}}, study=study)
    packed = OutputFolder(shipbench.pack(folder, tmp_path / "packed"))
    assert [file for file in packed.root.rglob("*.json") if "private home" in file.read_text()] == []
    kept = packed.manifest().study
    assert (kept.data, kept.rows[0].start, kept.note) == ("ships", "first.pth", "/as/typed")
    assert packed.record("run0-0").model.options == {"config": "net.py", "folder": "a"}


@pytest.fixture
def other_labels(tmp_path):
    """The 40 images with only the first of their two objects."""
    root = tmp_path / "other"
    root.mkdir()
    for number in range(40):
        Image.new("RGB", (64, 48), (number, 0, 0)).save(root / f"{number:03}.png")
    coco = {
        "images": [{"id": n + 1, "file_name": f"{n:03}.png", "width": 64, "height": 48} for n in range(40)],
        "annotations": [{"id": n + 1, "image_id": n + 1, "category_id": 1, "bbox": [4, 4, 20, 12]} for n in range(40)],
        "categories": [{"id": 1, "name": "ship"}],
    }
    (root / "labels.json").write_text(json.dumps(coco))
    return root / "labels.json"


def test_packing_can_score_against_other_labels(output, other_labels, tmp_path):
    packed = shipbench.pack(output({"a": 40}), tmp_path / "packed", data=other_labels)
    [row] = write_tables(packed).results.to_dict("records")
    assert (row["recall"], row["precision"]) == pytest.approx((20 / 40, 20 / 41))


def test_other_labels_must_be_of_the_same_images(output, other_labels, draw_shapes, tmp_path):
    folder = output({"a": 40})
    with pytest.raises(InputError, match="has no image 000 of 64 x 48"):
        shipbench.pack(folder, tmp_path / "packed", data=draw_shapes(tmp_path / "shapes"))
    with pytest.raises(InputError, match="inside the dataset"):
        shipbench.pack(folder, other_labels.parent / "packed", data=other_labels)
    assert not (tmp_path / "packed").exists()


def test_nothing_is_packed_over_a_folder_or_twice(output, tmp_path):
    folder = output({"a": 40})
    with pytest.raises(InputError, match="would be replaced"):
        shipbench.pack(folder, folder)
    with pytest.raises(InputError, match="packed already"):
        shipbench.pack(shipbench.pack(folder, tmp_path / "once"), tmp_path / "twice")


def test_a_damaged_match_table_is_named(output, tmp_path):
    packed = shipbench.pack(output({"a": 40}), tmp_path / "packed")
    (packed / "runs/run0-0/matches.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"matches\.npz: the file is damaged"):
        shipbench.report(packed)


@pytest.fixture
def publish(build_in, tmp_path, monkeypatch):
    """The published results become those of ROWS, with two seeds."""
    study = {"profiles": {"cpu": {"models": {"yolox-tiny": {"recipe": {"images": 9000}}}}}}
    ours = build_in(tmp_path / "ours", ROWS, seeds=(0, 1), profile="cpu", study=study)
    shipbench.pack(ours, tmp_path / "records/trial")
    shutil.rmtree(tmp_path / "ours")
    monkeypatch.setattr(reference, "RECORDS", tmp_path / "records")
    reference.folders.cache_clear()
    yield
    reference.folders.cache_clear()


def test_a_users_table_shows_the_published_figures_of_the_same_models(publish, output):
    sheet = write_tables(output({"afmsffnet": 10, "ssd": 10})).sheets["results"]
    # 60 and 61 of 80 objects reach 76 and 77 of COCO's 101 levels of recall.
    assert sheet.values["published_AP50"][0] == pytest.approx(76.5 / 101)
    assert np.isnan(sheet.values["published_AP50"][1])
    assert [column.group for column in sheet.columns if column.quoted] == ["Published"] * 2
    assert any("with the cpu profile" in note for note in sheet.notes)


@pytest.mark.parametrize(
    "other",
    [
        {"data": {"fingerprint": "00000000"}},
        {"data": {"label_set": "old"}},
        {"study": {"rows": [{"name": "afmsffnet", "options": {"mga": False}}]}},
    ],
)
def test_other_data_or_options_get_no_published_figure(publish, output, other):
    assert "published_AP" not in write_tables(output({"afmsffnet": 10}, **other)).sheets["results"].values


def test_a_row_with_a_recipe_of_its_own_is_no_reference_for_another_study(publish, output):
    values = write_tables(output(ROWS, study={"name": "mine"})).sheets["results"].values
    assert values["published_AP"].isna().tolist() == [True, False]


def test_published_results_are_rebuilt_but_never_over_a_users_files(publish, tmp_path):
    [page] = shipbench.published(tmp_path / "again")
    assert "Published" not in (page.parent / "tables/results.md").read_text()
    assert shipbench.published(tmp_path / "again") == [page]
    (tmp_path / "mine/trial").mkdir(parents=True)
    (tmp_path / "mine/trial/results.csv").write_text("mine")
    with pytest.raises(InputError, match="would be replaced"):
        shipbench.published(tmp_path / "mine")


def test_published_results_never_replace_a_users_pack_of_the_same_name(publish, output, tmp_path):
    packed = shipbench.pack(output({"a": 40}), tmp_path / "shared/trial")
    before = (packed / "study.json").read_bytes()
    with pytest.raises(InputError, match="would be replaced"):
        shipbench.published(tmp_path / "shared")
    assert (packed / "study.json").read_bytes() == before
