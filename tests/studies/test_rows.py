"""Ablations, a study as a dict, and what each kind of model gets by default."""

import re
from pathlib import Path

import numpy as np
import pytest

from shipbench import InputError
from shipbench.studies.catalog import CATALOG, spec_of
from shipbench.studies.loader import load_study
from shipbench.studies.profiles import ResolvedProfile

MODULES = {"LCA": {"attention": None}, "AWF": {"awf": False}, "MGA": {"mga": False}}


def recipes(profile, *rows, **more):
    study = load_study({"rows": rows, **more})
    return [ResolvedProfile.of(study, profile).recipe(row) for row in study.rows]


def test_switches_give_the_rows_that_table_5_spells_out():
    switches = {name: {"without": options} for name, options in MODULES.items()}
    made = load_study({"rows": [{"model": "afmsffnet", "title": "YOLOX-tiny", "switches": switches}]}).rows
    written, every = load_study("table5").rows, {"attention": "lca", "awf": True, "mga": True}
    assert [row.factors for row in made] == [row.factors for row in written]
    assert [every | row.options for row in made[1:]] == [every | row.options for row in written[1:]]
    assert [row.title for row in made[:-1]] == [row.title for row in written[:-1]]
    assert [row.name for row in made[::4]] == ["baseline", "baseline+LCA+AWF"]


def test_two_switches_add_to_one_map_and_a_table_may_name_their_rows():
    switches = {"A": {"without": {"replace": {"A": None}}}, "B": {"with": {"replace": {"C2f": "B"}}}}
    row = {"name": "n", "ultralytics": "yolov8n", "options": {"replace": {"C2f": "C2"}}, "switches": switches}
    study = load_study({"rows": [row], "tables": [{"name": "t", "rows": ["n", "n+B"]}]})
    assert study.rows[2].options == {"replace": {"A": None, "C2f": "B"}}
    assert study.rows[1].options == {"replace": {"C2f": "C2"}}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"switches": {"A": {"with": {"x": 1}}, "B": {"with": {"x": 2}}}}, "rows.0.switches: the switch B and an"),
        ({"switches": {"A": {}}}, "this switch changes nothing"),
        ({"switches": {"A": {"whithout": {"x": 1}}}}, "Did you mean 'without'?"),
        ({"switches": {str(n): {"with": {str(n): 1}} for n in range(7)}}, "at most 6"),
        ({"modules": "layers.py"}, "`modules` goes with `ultralytics`"),
        ({"model": "", "ultralytics": "yolov8n", "modules": "gone.py"}, "study: rows.0.modules: there is no file"),
        ({"model": None, "torchvision": "fcos_resnet50"}, "rows.0.torchvision: fcos_resnet50 is none of"),
        ({"start": "yolov8n.pt"}, "there is no file 'yolov8n.pt'"),
        ({"options": {"x": object()}}, "study: it holds a object"),
        ({"model": None, "factory": lambda task: None}, "define <lambda> at the top of a module file"),
    ],
)
def test_a_mistake_in_a_row_is_named(row, message):
    row = {key: value for key, value in ({"model": "afmsffnet"} | row).items() if value not in ("", None)}
    with pytest.raises(InputError, match=re.escape(message)):
        load_study({"rows": [row]})


def test_a_dict_is_the_study_that_its_file_would_be(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ships").mkdir()
    (tmp_path / "study.yaml").write_text(
        "data: ships\nsplit: 7:2:1\nseeds: [0, 1]\nrecipe: {lr: 1.0e-5, size: 416}\n"
        "rows: [fcos, {name: 'no', factory: 'shipbench.studies.catalog:spec_of'}]"
    )
    study = {"data": Path("ships"), "split": "7:2:1", "seeds": range(2), "recipe": {"lr": 1e-5, "size": np.int64(416)}}
    assert load_study(study | {"rows": ("fcos", {"name": "no", "factory": spec_of})}) == load_study("study.yaml")


def test_a_stock_checkpoint_is_named_as_in_ultralytics_and_a_file_of_that_name_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def start():
        study = load_study({"rows": [{"ultralytics": "mine.yaml", "start": "yolov8n.pt"}]})
        return ResolvedProfile.of(study, "quick").start(study.rows[0], None)

    assert (start().kind, start().source) == ("coco", CATALOG["yolov8-n"].coco)
    (tmp_path / "yolov8n.pt").touch()
    assert (start().kind, start().source) == ("file", str(tmp_path / "yolov8n.pt"))


def test_a_transformer_gets_a_lower_rate_and_whole_images_from_any_library():
    yolo, *others = recipes(
        "quick", "yolov8-n", "d-fine-s", {"ultralytics": "rtdetr-x"}, {"mmdet": "dino-4scale_r50_8xb2-12e_coco"}
    )
    assert all(recipe.lr < yolo.lr / 5 and recipe.crop is None for recipe in others)
    assert recipes("quick", "d-fine-s", recipe={"lr": 0.1, "crop": 192})[0].crop == 192


@pytest.mark.parametrize("batch", [8, 16])
@pytest.mark.parametrize(
    ("model", "step", "shrink"),
    [
        # In its library: how far one image's gradient moves the weights, and how much they decay for each image.
        ("yolox-tiny", 0.01 / 64, 0.01 * 5e-4 / 64),
        ("afmsffnet", 0.01 / 64, 0.01 * 5e-4 / 64),
        ("yolov5-x", 0.01, 0.01 * 5e-4 / 64),
        ("yolov7-tiny", 0.01, 0.01 * 5e-4 / 64),
        ("yolov8-n", 0.01, 0.01 * 5e-4 / 64),
        ("yolov6-n", 0.01 / 32, 0.01 * 5e-4 / 64),
        ("yolov3", 0.001 / 8, 0.001 * 5e-4 / 64),
        ("i-yolov4-tiny", 0.00261 / 64, 0.00261 * 5e-4 / 64),
        ("faster-rcnn", 0.02 / 16, 0.02 * 1e-4 / 16),
    ],
)
def test_under_paper_an_image_moves_the_weights_as_far_as_in_the_models_library(model, step, shrink, batch):
    [recipe] = recipes("paper", model, recipe={"batch": batch})
    assert (recipe.lr / batch, recipe.lr * recipe.weight_decay / batch) == pytest.approx((step, shrink))


def test_every_built_in_model_has_its_librarys_rates_unless_the_study_chooses_the_optimiser():
    assert all(spec.rates for spec in CATALOG.values())
    [recipe] = recipes("paper", "yolov8-n", recipe={"optimizer": "adamw"})
    assert (recipe.lr, recipe.weight_decay) == (2.5e-3, 5e-4)


def test_weights_that_a_config_loads_from_a_file_are_not_called_cocos(tmp_path):
    row = {"mmdet": "yolox_tiny_8xb8-300e_coco", "options": {"load_from": str(tmp_path / "mine.pth")}}
    study = load_study({"rows": [row]})
    assert ResolvedProfile.of(study, "paper").start(study.rows[0], None).kind == "file"
