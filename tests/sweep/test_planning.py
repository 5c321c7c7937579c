"""What a study plans to run. No worker starts here."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from rich.console import Console

from shipbench import InputError
from shipbench.studies.catalog import spec_of
from shipbench.sweep.machine import Machine
from shipbench.sweep.messages import Trial
from shipbench.sweep.plan import RunOptions, make_plan

CPU = SimpleNamespace(machine=lambda: Machine("cpu", ("cpu",), ("fp32",)), trial=lambda *_: Trial())


@pytest.fixture
def plan(shapes, tmp_path):
    def make(study, **choices):
        return make_plan(
            RunOptions(study, **{"data": shapes, "out": tmp_path / "out", "dry_run": True} | choices),
            CPU,
            Console(quiet=True),
        )

    return make


def by_row(plan):
    return {row.name: job for job, row in plan.jobs.items()}


def test_cheap_rows_run_first_but_the_table_keeps_the_papers_order(plan):
    made = plan("table3", seeds=[0, 1])
    order = [(row.name, job.record.seed) for job, row in made.jobs.items()]
    assert [seed for _, seed in order] == [0] * 15 + [1] * 15
    assert order.index(("yolov8-n", 0)) < order.index(("yolov8-s", 0)) < order.index(("yolox-x", 0))
    assert [entry.row for entry in made.manifest.entries[:3]] == ["yolov3", "yolov3", "yolov4-tiny"]


@pytest.mark.parametrize("profile", ["quick", "cpu", "paper"])
@pytest.mark.parametrize(
    ("study", "rows"),
    [("table3", ["yolox-tiny", "afmsffnet"]), ("ship-fire", ["yolov4-tiny", "i-yolov4-tiny", "i-yolov4-tiny-se"])],
)
def test_a_proposed_model_gets_its_baselines_recipe_and_start(plan, study, rows, profile):
    jobs = by_row(plan(study, profile=profile, models=rows, seeds=[0])).values()
    assert len({(job.recipe, job.start) for job in jobs}) == 1


@pytest.mark.parametrize("profile", ["quick", "cpu", "paper"])
@pytest.mark.parametrize("study", ["table3", "extended", "ship-fire"])
def test_a_profile_has_one_schedule_and_lightens_no_model(plan, study, profile):
    made = plan(study, profile=profile, seeds=[0])
    assert {job.recipe.images for job in made.jobs} == {made.manifest.images}
    assert all(job.model.options == spec_of(row).options for job, row in made.jobs.items())


def test_a_row_whose_extra_is_missing_is_left_out_unless_it_is_asked_for(plan, monkeypatch):
    monkeypatch.setattr("shipbench.sweep.plan.find_spec", lambda _: None)
    assert "d-fine-s" not in by_row(plan("extended"))
    with pytest.raises(InputError, match=r"pip install .*transformers"):
        plan("extended", models=["d-fine-s"])


def test_a_file_of_groups_lies_beside_the_study(plan, write_study, shapes, tmp_path):
    names = sorted(file.stem for file in shapes.glob("JPEGImages/*"))
    (tmp_path / "days.csv").write_text("image,group\n" + "".join(f"{name},{int(name) // 2}\n" for name in names))
    split = plan(write_study("[yolov8-n]", 'split: "2:1:1"\ngroups: days.csv')).planner.split
    assert not {int(one.name) // 2 for one in split.test} & {int(one.name) // 2 for one in split.train}


def test_each_profile_starts_as_it_says(plan):
    def starts(**choices):
        return [job.start.kind for job in by_row(plan("table3", models=["yolox-tiny", "fcos"], **choices)).values()]

    assert starts() == ["scratch", "scratch"]
    assert starts(profile="cpu") == ["scratch", "imagenet"]
    assert starts(profile="paper") == ["coco", "imagenet"]
    assert starts(profile="paper", start="scratch") == ["scratch", "scratch"]
    with pytest.raises(InputError, match="'yolox-tiny' has no imagenet weights"):
        starts(start="imagenet")


def test_studies_have_equal_keys_for_equal_runs(plan):
    main, ablation = ({job.key for job in plan(study).jobs} for study in ("table3", "table5"))
    assert len(ablation) == 8
    assert sorted(key.split("-s0")[0] for key in main & ablation) == ["afmsffnet", "yolox-tiny"]


def test_anchors_come_from_the_training_boxes_alone(plan, shapes, tmp_path):
    edited = shutil.copytree(shapes, tmp_path / "edited")
    box = "<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>120</xmax><ymax>9</ymax></bndbox>"
    for name in (edited / "ImageSets/Main/test.txt").read_text().split():
        (edited / f"Annotations/{name}.xml").write_text(
            f"<annotation><object><name>tug</name>{box}</object></annotation>"
        )
    before, after = (by_row(plan("table3", data=data)) for data in (shapes, edited))
    anchored = {name for name, job in before.items() if job.model.anchors}
    assert {"yolov3", "yolov4", "yolov5-x", "yolov7-tiny", "ssd", "faster-rcnn", "efficientdet-d0"} <= anchored
    assert [job.model.anchors for job in before.values()] == [job.model.anchors for job in after.values()]


def test_a_transfer_never_trains_on_the_images_that_it_is_judged_on(plan, write_study, draw_shapes, shapes, tmp_path):
    source = draw_shapes(tmp_path / "source", 16, seed=5)
    for index in range(4):
        shutil.copy(shapes / f"JPEGImages/{20 + index:03}.png", source / f"JPEGImages/{index:03}.png")
    [job] = plan(write_study("[{model: yolov4-tiny, transfer: source}]")).jobs
    names = {sample.name for sample in job.first.train}
    assert len(names) >= 6
    assert not names & {"000", "001", "002", "003"}


def test_validation_takes_the_test_sets_place_under_another_fingerprint(plan):
    usual, tuning = plan("table3", models=["yolov8-n"]), plan("table3", models=["yolov8-n"], validate=True)
    [job], [tuned] = usual.jobs, tuning.jobs
    assert [sample.name for sample in tuned.test] == [sample.name for sample in job.val]
    assert usual.manifest.data.fingerprint != tuning.manifest.data.fingerprint


def test_only_a_study_left_to_its_own_data_falls_back(plan):
    data = plan("table3", data=None, models=["yolov8-n"]).manifest.data
    assert data.simulated
    assert "SHIPBENCH_OFFLINE" in data.fallback
    with pytest.raises(InputError, match="ssdd"):
        plan("table3", data="ssdd")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"models": ["yolov8n"]}, "Did you mean 'yolov8-n'"),
        ({"models": []}, "--models"),
        ({"profile": "quik"}, "Did you mean 'quick'"),
        ({"seeds": [-1]}, "--seeds"),
        ({"steps": 0}, "--steps"),
        ({"start": "scrach"}, "Did you mean 'scratch'"),
    ],
)
def test_a_bad_option_is_named(plan, choices, message):
    with pytest.raises(InputError, match=message):
        plan("table3", **choices)


def test_the_output_may_not_lie_in_the_dataset(plan, shapes):
    with pytest.raises(InputError, match="inside the dataset"):
        plan("table3", out=shapes / "results")


def test_a_dataset_exported_with_other_ids_does_not_reuse_predictions_that_name_the_old_ones(plan, shapes, tmp_path):
    def key(folder, numbers):
        for part, names in (("train", range(12)), ("test", range(12, 16))):
            (folder / part).mkdir(parents=True)
            files = [Path(shutil.copy(shapes / f"JPEGImages/{name:03}.png", folder / part)).name for name in names]
            images = [{"id": numbers[name], "file_name": file} for name, file in zip(names, files, strict=True)]
            boxes = [
                {"id": 1 + name, "image_id": numbers[name], "category_id": 1, "bbox": [9, 9, 30, 30]} for name in names
            ]
            labels = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "ship"}]}
            (folder / part / "_annotations.coco.json").write_text(json.dumps(labels))
        [job] = plan("table3", data=folder, models=["yolov8-n"]).jobs
        return job.key

    assert (
        key(tmp_path / "a", range(1, 17)) == key(tmp_path / "b", range(1, 17)) != key(tmp_path / "c", range(16, 0, -1))
    )


def test_objects_that_scaling_would_shrink_to_specks_are_enlarged_or_pointed_out(
    plan, write_study, draw_shapes, tmp_path
):
    folder = draw_shapes(tmp_path / "specks")
    box = "<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>16</xmax><ymax>14</ymax></bndbox>"
    for file in (folder / "Annotations").iterdir():
        file.write_text(f"<annotation><object><name>tug</name>{box}</object></annotation>")
    [job] = plan(write_study("[yolov8-n]"), data=folder).jobs
    assert job.recipe.scale == 2
    with pytest.warns(UserWarning, match=r"median test object is 3\.0 px"):
        plan(write_study("[{name: whole, model: yolov8-n, recipe: {scale: null}}]"), data=folder)
