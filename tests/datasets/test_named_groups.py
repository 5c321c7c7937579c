import pytest

from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.named_groups import with_groups
from shipbench.datasets.opening import open_dataset


@pytest.fixture
def dataset(files):
    for stem in ("001", "002", "010"):
        files.yolo(stem)
    return open_dataset(files.root)


@pytest.mark.parametrize(
    "text",
    [
        "001,north quay\n002,north quay\n010,sea",
        "\ufeffScenes of 2024\r\n\r\nGroup;Image;Note\r\nnorth quay;1;\r\nnorth\xa0quay;2;calm\r\nsea;10;\r\n;;\r\n",
        'image\tgroup\nC:\\ships\\001.jpg\t"north quay"\n002.JPG\t north quay \n010.jpg\tsea\n',
    ],
)
def test_a_table_is_read_as_people_save_it(dataset, files, text):
    groups = with_groups(dataset, files.text("../groups.csv", text)).groups
    assert groups == {"001": "north quay", "002": "north quay", "010": "sea"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("001,a\n003,a", r"groups.csv:2: .* has no image '003'"),
        ("001,a\n001,b", "groups.csv:2: 001 is in the groups a and b"),
        ("001,a,b", "has 3 columns"),
        ("image,group", "no row has an image"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(dataset, files, text, message):
    with pytest.raises(InputError, match=message):
        with_groups(dataset, files.text("../groups.csv", text))


def test_a_pattern_groups_by_what_it_captures_and_names_what_it_leaves_out(dataset):
    with pytest.warns(InputWarning, match="010 is in no group"):
        assert with_groups(dataset, r"^(00)\d").groups == {"001": "00", "002": "00"}
    for pattern, message in (("(", "nor a regular expression"), ("frame", "puts no image in a group")):
        with pytest.raises(InputError, match=message):
            with_groups(dataset, pattern)
