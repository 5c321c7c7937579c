"""The exports of labelling tools. Turned boxes are checked against OpenCV's corners."""

import math

import cv2
import numpy as np
import pytest

from shipbench.datasets.audit import audit
from shipbench.datasets.errors import InputError
from shipbench.datasets.opening import open_dataset

CENTRE, SIZE = (50, 25), (40, 10)  # of a ship on an image of 100 x 50
FLAT = [30, 20, 40, 10]


def corners(degrees):
    """Clockwise on screen; the corner that is top left before the turn comes second."""
    return cv2.boxPoints((CENTRE, SIZE, degrees)).astype(float)


def cvat(files, shapes, head=""):
    files.image("images/a.jpg")
    image = f'<image id="0" name="a.jpg" width="100" height="50">{shapes}</image>'
    return files.text("annotations.xml", f"<annotations><version>1.1</version>{head}{image}</annotations>")


def labelme(files, shapes, stem="a"):
    files.image(f"{stem}.jpg")
    content = {"version": "5.4.1", "shapes": shapes, "imagePath": "a.jpg", "imageWidth": 100, "imageHeight": 50}
    return files.json(f"{stem}.json", content)


def region(left=30, top=20, degrees=0, name="ship"):
    return {"x": left, "y": 2 * top, "width": 40, "height": 20, "rotation": degrees, "rectanglelabels": [name]}


def task(image, *regions, **more):
    result = [{"original_width": 100, "original_height": 50, "value": value} for value in regions]
    return {"id": 1, "annotations": [{"result": result, **more}], "data": {"image": image}}


def write_turned(files, tool, degrees):
    outline, radians = corners(degrees), math.radians(degrees)
    if tool == "CVAT":
        cvat(files, f'<box label="ship" xtl="30" ytl="20" xbr="70" ybr="30" rotation="{degrees}"/>')
    elif tool == "CVAT's COCO":
        content = files.coco("a")
        content["annotations"][0] |= {"bbox": FLAT, "area": 400, "attributes": {"rotation": degrees}}
        files.json("annotations/instances_default.json", content), files.image("images/default/a.jpg")
    elif tool == "CVAT's VOC":
        turn = f"<attributes><attribute><name>rotation</name><value>{degrees}</value></attribute></attributes>"
        files.voc("a", files.object((30, 20, 70, 30), extra=turn))
    elif tool in ("roLabelImg", "RSDD-SAR"):
        sides, head = ("<w>40</w><h>10</h>", "") if tool == "roLabelImg" else ("<h>40</h><w>10</w>", "<polarization/>")
        box = f"<robndbox><cx>50</cx><cy>25</cy>{sides}<angle>{radians}</angle></robndbox>"
        files.voc("a", f"{head}<object><name>ship</name>{box}</object>")
    elif tool == "X-AnyLabeling":
        labelme(files, [{"label": "ship", "shape_type": "rotation", "points": outline.tolist(), "direction": radians}])
    elif tool == "Label Studio":
        files.json("project-1.json", [task("/data/upload/1/a.jpg", region(*outline[1], degrees))]), files.image("a.jpg")
    elif tool == "DOTA":
        files.image("images/a.png")
        files.text("labelTxt/a.txt", f"imagesource:GF\ngsd:3\n{' '.join(map(str, outline.ravel()))} ship 0")
    else:
        files.yolo("a", "0 " + " ".join(map(str, (outline / (100, 50)).ravel())))


@pytest.mark.parametrize("degrees", [30, 100, 315])
@pytest.mark.parametrize(
    "tool",
    ["CVAT", "CVAT's COCO", "CVAT's VOC", "roLabelImg", "RSDD-SAR", "X-AnyLabeling", "Label Studio", "DOTA", "YOLO"],
)
def test_a_turned_box_gives_its_enclosing_box_and_the_audit_says_so(files, tool, degrees):
    write_turned(files, tool, degrees)
    dataset, outline = open_dataset(files.root), corners(degrees)
    (sample,) = dataset.samples
    np.testing.assert_allclose(sample.boxes, [[*outline.min(axis=0), *np.ptp(outline, axis=0)]], atol=1e-4)
    assert "enclosing upright boxes" in audit(dataset).text()


@pytest.mark.parametrize("tool", ["CVAT", "CVAT's COCO", "CVAT's VOC", "X-AnyLabeling", "Label Studio", "DOTA", "YOLO"])
def test_an_upright_box_is_read_with_no_remark(files, tool):
    write_turned(files, tool, 0)
    dataset = open_dataset(files.root)
    assert (dataset.samples[0].boxes.tolist(), dataset.problems) == ([FLAT], ())


def test_cvat_shapes_give_boxes_or_are_counted_as_left_out(files, contents):
    shapes = (
        '<ellipse label="buoy" cx="50" cy="25" rx="20" ry="5" rotation="90"/><tag label="night"/>'
        '<mask label="ship" left="1" top="2" width="3" height="4" rle="0, 12"/><points label="ship" points="1,1"/>'
        '<polygon label="ship" group_id="2" points="0,0;5,0;5,5"/><polygon label="ship" group_id="2" '
        'points="20,20;30,20;30,40"/>'
    )
    kinds = "<label><name>ship</name></label><label><name>night</name><type>tag</type></label>"
    path = cvat(files, shapes, f"<meta><task><labels>{kinds}</labels></task></meta>")
    for dataset in (open_dataset(files.root), open_dataset(path)):
        assert dataset.classes == ("ship", "buoy")
        assert contents(dataset)["a"] == [("buoy", 45, 5, 10, 40), ("ship", 1, 2, 3, 4), ("ship", 0, 0, 30, 40)]
        assert dataset.problems[-1].detail.endswith("left out: points (1)")


def test_a_cvat_project_keeps_its_subsets_apart(files):
    pictures = {part: files.image(f"images/{part}/a.jpg") for part in ("Train", "Validation", "Test")}
    images = "".join(f'<image name="a.jpg" subset="{part}" width="100" height="50"/>' for part in pictures)
    files.text("annotations.xml", f"<annotations>{images}</annotations>")
    assert [held[0].path for held in open_dataset(files.root).splits.values()] == list(pictures.values())


def test_cvat_tracks_are_refused_with_the_export_that_works(files):
    cvat(files, "", '<track label="ship"><box frame="0"/></track>')
    with pytest.raises(InputError, match='Export as "CVAT for images"'):
        open_dataset(files.root)


def test_labelme_shapes_give_boxes_whichever_way_they_were_dragged(files, contents):
    shapes = [
        {"label": "ship", "shape_type": "rectangle", "points": [[70, 30], [30, 20]]},
        {"label": "buoy", "shape_type": "circle", "points": [[10, 10], [13, 14]]},
        {"label": "ship", "points": [[0, 0], [8, 0], [4, 6]]},
        {"label": "wake", "shape_type": "line", "points": [[0, 0], [9, 9]]},
    ]
    labelme(files, shapes, "train/a"), labelme(files, [], "test/b")
    dataset = open_dataset(files.root)
    assert contents(dataset) == {"a": [("ship", *FLAT), ("buoy", 5, 5, 10, 10), ("ship", 0, 0, 8, 6)], "b": []}
    assert list(dataset.splits) == ["train", "test"]
    assert dataset.problems[-1].detail.endswith("left out: line (1)")


@pytest.mark.parametrize("form", ["JSON", "JSON-MIN"])
def test_label_studio_finds_images_by_their_names_before_upload(files, contents, form):
    address = "/data/upload/3/1f2e3d4c-quay_1.jpg"
    short = {"image": address, "annotation_id": 1, "label": [region() | {"original_width": 100, "original_height": 50}]}
    path = files.json("export.json", [task(address, region()) if form == "JSON" else short])
    assert contents(open_dataset(path)) == {"quay_1": [("ship", *FLAT)]}
    files.image("images/quay 1.jpg")
    assert contents(open_dataset(files.root)) == {"quay 1": [("ship", *FLAT)]}


def test_label_studio_takes_neither_skipped_tasks_nor_a_models_predictions_for_labels(files, contents):
    twice = task("a.jpg", region(name="boat"), updated_at="2024-02-01")
    twice["annotations"] += task("a.jpg", region(), updated_at="2024-01-01")["annotations"]
    guessed = {"data": {"image": "c.jpg"}, "annotations": [], "predictions": task("c.jpg", region())["annotations"]}
    dataset = open_dataset(files.json("export.json", [twice, task("b.jpg", was_cancelled=True), guessed]))
    assert contents(dataset) == {"a": [("boat", *FLAT)]}
    assert [(problem.kind, problem.serious) for problem in dataset.problems] == [
        ("several annotations", True),
        ("unfinished tasks", True),
    ]


def test_label_studios_yolo_export_pairs_with_the_images_as_they_were_named(files, contents):
    files.image("images/quay.jpg"), files.text("labels/1f2e3d4c-quay.txt", "0 .5 .5 .4 .2")
    files.text("classes.txt", "ship"), files.json("notes.json", {"categories": [{"id": 0, "name": "ship"}]})
    assert contents(open_dataset(files.root)) == {"quay": [("ship", *FLAT)]}


def test_dota_rows_keep_their_names_and_difficulty_and_a_bad_one_is_named(files, contents):
    row = "30 20 70 20 70 30 30 30"
    files.image("train/images/a.png"), files.image("val/images/b.png")
    files.text("train/labelTxt/a.txt", f"{row} oil tanker 1\n{row} ship\n"), files.text("val/labelTxt/b.txt", "")
    dataset = open_dataset(files.root)
    assert contents(dataset) == {"a": [("oil tanker", *FLAT), ("ship", *FLAT)], "b": []}
    assert dataset.samples[0].difficult.tolist() == [True, False]
    files.text("train/labelTxt/a.txt", f"{row} ship 0\n30 20 70 ship 0")
    with pytest.raises(InputError, match=r"a.txt:2: .* is not a row of DOTA labels"):
        open_dataset(files.root)


@pytest.mark.parametrize(
    ("images", "labels", "lists"),
    [
        ("JPEGImages_sub", "Annotations_sub", "ImageSets/Main/"),
        ("JPEGImages_sub/JPEGImages_sub_{0}", "Annotations_sub", "ImageSets/Main/"),
        ("JPEGImages_sub_{0}/JPEGImages_sub_{0}", "Annotations_sub/Annotations_sub", ""),
        ("JPEGImages_sub_{0}", "Annotations_sub", None),
    ],
)
def test_ls_ssdd_is_read_as_its_tiles(files, images, labels, lists):
    for part, scene in (("train", "01"), ("test", "11")):
        files.image(f"{images.format(part)}/{scene}_1_1.jpg")
        files.text(f"{labels}/{scene}_1_1.xml", files.voc(scene).read_text())
        if lists is not None:
            files.text(f"{lists}{part}.txt", f"{scene}_1_1")
    dataset = open_dataset(files.root)
    found = {part: [(tile.name, len(tile.boxes)) for tile in held] for part, held in dataset.splits.items()}
    assert (found, dataset.problems) == ({"train": [("01_1_1", 1)], "test": [("11_1_1", 1)]}, ())
