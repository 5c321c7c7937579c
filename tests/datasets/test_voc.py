import pytest

from shipbench.datasets.audit import audit
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.files import stem_of
from shipbench.datasets.opening import open_dataset
from shipbench.datasets.splits import make_split, select

SHIP = ("ship", 10, 10, 20, 10)


def problems(dataset):
    return [(problem["kind"], problem["file"]) for problem in audit(dataset).as_json()["problems"]]


@pytest.mark.parametrize(
    "head", ["<size><width>0</width><height>0</height></size>", "<size><width>50</width><height>9</height></size>", ""]
)
def test_the_size_comes_from_the_image_and_a_wrong_one_is_listed(files, head):
    files.voc("a", head=head)
    dataset = open_dataset(files.root)
    assert (dataset.samples[0].width, dataset.samples[0].height) == (100, 50)
    assert problems(dataset) == [("wrong size", "Annotations/a.xml")]


def test_labels_pair_by_stem_whatever_file_they_name(files):
    files.voc("a", head="<filename>b.jpg</filename>")
    files.voc("b")
    dataset = open_dataset(files.root)
    assert dataset.samples[0].path.name == "a.jpg"
    assert ("other file name", "Annotations/a.xml") in problems(dataset)


def test_coordinates_are_kept_as_written(files, contents):
    files.voc("a", files.object((0, 1.5, 30.25, 20.75)))
    assert contents(open_dataset(files.root)) == {"a": [("ship", 0, 1.5, 30.25, 19.25)]}


def test_a_part_does_not_lend_its_box(files, contents):
    part = files.object((1, 2, 3, 4), "mast").replace("object", "part")
    files.voc("a", files.object(extra=part * 2))
    assert contents(open_dataset(files.root)) == {"a": [SHIP]}


def test_objects_may_be_wrapped(files, contents):
    files.voc("a", f"<objects>{files.object()}</objects>")
    assert contents(open_dataset(files.root)) == {"a": [SHIP]}


def test_difficult_is_read_in_either_case(files):
    flags = ["<Difficult>1</Difficult>", "<difficult>1</difficult>", "<difficult>0</difficult>", ""]
    files.voc("a", "".join(files.object(extra=flag) for flag in flags))
    assert open_dataset(files.root).samples[0].difficult.tolist() == [True, True, False, False]


@pytest.mark.parametrize(("declared", "encoding"), [("UTF-8", "utf-8-sig"), ("GBK", "gbk"), ("UTF-16", "utf-16")])
def test_encodings_and_line_ends_change_nothing(files, contents, declared, encoding):
    clean = files.voc("a", files.object(name="船")).read_text(encoding="utf-8")
    text = f'<?xml version="1.0" encoding="{declared}"?>\n{clean}'.replace("\n", "\r\n")
    files.text("Annotations/a.xml", text, encoding)
    assert contents(open_dataset(files.root)) == {"a": [("船", 10, 10, 20, 10)]}


@pytest.mark.parametrize(
    "shape",
    [
        "<rotated_bndbox><rotated_bbox_w>9</rotated_bbox_w><x1>12</x1><y1>10</y1><x2>30</x2><y2>12</y2>"
        "<x3>28</x3><y3>20</y3><x4>10</x4><y4>18</y4></rotated_bndbox>",
        "<segm><point>10,15</point><point>20,10</point><point>30,20</point></segm>",
        "<polygon><pt><x>10</x><y>20</y></pt><pt><x>30</x><y>10</y></pt><pt><x>15</x><y>15</y></pt></polygon>",
        "<robndbox><cx>20</cx><cy>15</cy><w>10</w><h>20</h><angle>1.5707963267948966</angle></robndbox>",
    ],
)
def test_other_shapes_give_their_enclosing_box(files, shape):
    files.voc("a", f"<object><name>ship</name>{shape}</object>")
    assert open_dataset(files.root).samples[0].boxes[0] == pytest.approx([10, 10, 20, 10])


def test_spellings_of_a_class_are_one_class_and_the_audit_says_so(files):
    for stem, name in zip("abc", ("Ship", "ship ", "ship"), strict=True):
        files.voc(stem, files.object(name=name))
    dataset = open_dataset(files.root)
    assert dataset.classes == ("ship",)
    assert problems(dataset) == [("class spelling", "Annotations/a.xml"), ("class spelling", "Annotations/b.xml")]


@pytest.mark.parametrize("name", ["=1+1", "<b>x</b>", "a_b&c%"])
def test_odd_class_names_stay_as_they_are(files, name):
    files.voc("a", files.object(name=f"<![CDATA[{name}]]>"))
    assert open_dataset(files.root).classes == (name,)


def test_split_lists_hold_one_name_a_line(files):
    for stem in ("pic (1)", "v1.2", "c", "d"):
        files.voc(stem)
    files.text("ImageSets/Main/train.txt", "\ufeffpic (1)\r\n\r\nv1.2 \r\npic (1)\r\n")
    files.text("ImageSets/Main/test.txt", "c.jpg\n\nC:\\ships\\JPEGImages\\d.JPG")
    splits = open_dataset(files.root).splits
    assert {part: [sample.name for sample in held] for part, held in splits.items()} == {
        "train": ["pic (1)", "v1.2"],
        "test": ["c", "d"],
    }


def test_pascals_own_lists_are_understood(files):
    for stem in "abc":
        files.voc(stem)
    files.lists(trainval="ab", val="b", test="c", train_val=["b -1"], boat_test=["c  1"])
    dataset = open_dataset(files.root)
    assert [held[0].name for held in dataset.splits.values()] == ["a", "b", "c"]
    assert not dataset.subsets


def test_a_listed_name_with_no_file_is_refused_with_its_line(files):
    files.voc("a")
    files.lists(train=["a", "", "ghost", "spirit"])
    with pytest.raises(InputError, match=r"train.txt:3: .*'ghost' \(and 1 more\)"):
        open_dataset(files.root)


def test_folders_name_the_splits_and_repeated_stems_stay_apart(files, contents):
    files.voc("1", under="train/")
    files.voc("1", files.object(name="boat"), under="valid/")
    dataset = open_dataset(files.root)
    assert list(dataset.splits) == ["train", "val"]
    assert [rows[0][0] for rows in contents(dataset).values()] == ["ship", "boat"]


@pytest.mark.parametrize(
    ("box", "kind"),
    [((30, 10, 10, 20), "invalid box"), (("nan", 10, 30, 20), "invalid box"), ((10, 10, 10, 20), "empty box")],
)
def test_an_unusable_box_is_named_by_training_scoring_and_the_audit(files, box, kind):
    files.voc("a", files.object(box) + files.object())
    files.voc("b")
    files.lists(train="a", test="b")
    dataset = open_dataset(files.root)
    with pytest.warns(InputWarning, match="Annotations/a.xml: line 3"):
        assert make_split(dataset).train[0].boxes.tolist() == [[10, 10, 20, 10]]
    with pytest.warns(InputWarning, match="Annotations/a.xml"):
        select(dataset)
    assert problems(dataset) == [(kind, "Annotations/a.xml")]
    assert "Annotations/a.xml" in " ".join(audit(dataset).summary())


def test_repeated_and_overhanging_boxes_are_kept_and_listed(files):
    files.voc("a", files.object() * 2 + files.object((90, 10, 120, 20)))
    dataset = open_dataset(files.root)
    assert len(dataset.samples[0].boxes) == 3
    assert [kind for kind, _ in problems(dataset)] == ["box past the edge", "repeated box"]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY e "ship">]><annotation>&e;</annotation>', "entities, and the limit is none"),
        ("<annotation>" + "<a>" * 5000 + "</a>" * 5000 + "</annotation>", "depth"),
        ("<annotation>\n<object>", "a.xml:2"),
        ("<annotation><object><name>s</name></object></annotation>", "a.xml:1: the object has no box"),
        ("<annotation><object><name>s</name><bndbox/><bndbox/></object></annotation>", "two boxes"),
        ("<annotations><image/></annotations>", "VOC has <annotation>"),
    ],
    ids=["entities", "nesting", "cut short", "no box", "two boxes", "not VOC"],
)
def test_bad_xml_is_refused_with_its_cause(files, xml, message):
    files.voc("a").write_text(xml)
    with pytest.raises(InputError, match=message):
        open_dataset(files.root)


def test_an_empty_split_list_is_warned_of(files):
    files.voc("a"), files.voc("b")
    files.lists(train="a", val="b", test="")
    with pytest.warns(InputWarning, match="test.txt: names no image"):
        make_split(open_dataset(files.root))


@pytest.mark.parametrize("stored", ["cafe\u0301", "caf\udcc3\udca9"], ids=["decomposed", "in an ASCII locale"])
def test_accents_match_however_the_system_gives_the_file_name(stored):
    assert stem_of(f"{stored}.jpg") == "caf\u00e9"
