"""Whatever is done to a file, the outcome is a result or an InputError."""

import contextlib
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shipbench.datasets.audit import audit
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import read_image
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.predictions import import_predictions
from shipbench.datasets.splits import make_split

TOKENS = [
    *(b"", b" ", b"\n", b",", b";", b"#", b"\0", b"\xff", b'"', b"<", b"&a", b"*a", b"/", b"..", b"{", b"{}", b"[]"),
    *(b"null", b"true", b"NaN", b"inf", b"-1", b"0", b"1e999", b"1e308", b"9" * 30, b"9" * 5000, b"\\ud800", b"[[1]]"),
    *("²".encode(), "船".encode(), b"x" * 300),
]
EDITS = st.lists(
    st.tuples(st.integers(0, 996), st.sampled_from(TOKENS) | st.binary(max_size=3)), min_size=1, max_size=3
)
RESULTS = [{"image_id": "a", "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5, "file_name": "a.jpg"}]
EXPORTS = {
    "annotations.xml": '<annotations><image name="a.jpg" width="100" height="50"><box label="a" xtl="1" ytl="2" '
    'xbr="9" ybr="8" rotation="30"/><polygon label="b" points="1,2;3,4;5,0"/></image></annotations>',
    "a.json": '{"shapes": [{"label": "a", "shape_type": "circle", "points": [[9, 9], [7, 7]]}], "imageWidth": 100}',
    "export.json": '[{"data": {"image": "a.jpg"}, "annotations": [{"result": [{"original_width": 100, "value": '
    '{"x": 1, "y": 2, "width": 3, "height": 4, "rotation": 30, "rectanglelabels": ["a"]}}]}]}]',
    "labelTxt/a.txt": "gsd:1\n1 2 9 2 9 8 1 9 ship 0",
}


def mutated(content, edits):
    """With some of its words or marks replaced."""
    pieces = re.findall(rb"[\w.]+|.", content, re.DOTALL)
    for position, token in edits:
        pieces[position % len(pieces)] = token
    return b"".join(pieces)


def write_case(files, case):
    """The file to mutate, and what reads it."""

    def load():
        dataset = open_dataset(files.root)
        json.dumps(audit(dataset).as_json(), allow_nan=False)
        audit(dataset).text().encode()
        make_split(dataset)

    if case == "coco":
        files.image("a.jpg"), files.image("b.jpg")
        return files.json("labels.json", files.coco()), load
    if case in EXPORTS:
        files.image("a.jpg")
        return files.text(case, EXPORTS[case]), lambda: audit(open_dataset(files.root)).text().encode()
    if case.endswith((".txt", ".yaml")):
        files.yolo("train/a", "0 .5 .5 .2 .4\n1 .1 .1 .9 .1 .5 .9"), files.yolo("val/b")
        files.text("classes.txt", "boat\nship")
        if case == "data.yaml":
            files.text(case, "path: .\ntrain: [train]\nval: val\nnames:\n  0: boat\n  1: ship\n")
        return files.root / case, load
    shapes = (
        "<object><name>a</name><segm><point>1,2</point><point>8,9</point></segm></object><object><name>b</name>"
        "<robndbox><cx>20</cx><cy>15</cy><w>10</w><h>20</h><angle>1</angle></robndbox></object>"
    )
    label = files.voc("a", files.object(extra="<difficult>0</difficult>") + shapes)
    files.voc("b"), files.lists(train=["a", "a.jpg"], test="b")
    if case in ("voc", "list"):
        return label if case == "voc" else files.root / "ImageSets/Main/train.txt", load
    dataset = open_dataset(files.root)
    if case in ("jpg", "png", "tif"):
        path = files.image(f"../a.{case}", files.sea(4, 4))
        return path, lambda: read_image(path)
    if case == "split":
        path = files.json("../split.json", {"format": 1, "train": ["a"], "test": ["b"], "fingerprint": "0"})
        return path, lambda: make_split(dataset, str(path))
    if case == "yolo results":
        path = files.text("../found/a.txt", "0 .5 .5 .2 .4 .9\n1 .1 .1 .9 .1 .5 .9 .3")
        return path, lambda: import_predictions(path.parent, dataset.samples, dataset.classes)
    results = [{**RESULTS[0], "category_id": 3}]
    whole = files.coco() | {"annotations": [{**RESULTS[0], "image_id": 1, "file_name": None}]}
    path = files.json("../found.json", results if case == "results" else whole)
    return path, lambda: import_predictions(path, dataset.samples, dataset.classes)


CASES = ["voc", "list", "coco", "train/a.txt", "classes.txt", "data.yaml", "split", "results", "whole", "yolo results"]


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("case", [*CASES, *EXPORTS, "jpg", "png", "tif"])
def test_a_mutated_file_gives_a_result_or_our_own_error(files, case):
    path, read = write_case(files, case)
    clean = path.read_bytes()
    read()

    @settings(max_examples=120, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(EDITS)
    def attempt(edits):
        path.write_bytes(mutated(clean, edits))
        with contextlib.suppress(InputError):
            read()

    attempt()
