"""Predictions in another tool's columns or class numbers get their true score, or a message with the cause."""

import json
import pickle
import shutil
import warnings

import numpy as np
import pytest

import shipbench
from shipbench.commands.compare import compare
from shipbench.commands.evaluate import evaluate
from shipbench.datasets.dataset import corners
from shipbench.datasets.errors import InputError, InputWarning
from shipbench.datasets.opening import open_dataset

WIDTH, HEIGHT, CLASSES = 400, 300, ("boat", "buoy", "ship")


class Trial:
    """Twenty labelled images, and a detector that finds most objects, a little off, among false alarms."""

    def __init__(self, folder):
        rng, self.folder = np.random.default_rng(0), folder
        self.objects = [
            (image, label, *rng.uniform(20, 200, 2).tolist(), *rng.uniform(20, 80, 2).tolist())
            for image in range(20)
            for label in range(3)
        ]
        self.found = [
            (image, label, *(np.array(box) + rng.normal(0, spread, 4) * (1, 1, 0, 0)).tolist(), rng.uniform(*scores))
            for image, label, *box in self.objects
            for spread, scores in ((3, (0.3, 1)), (40, (0, 0.5)))
        ]
        self.labels = self.write_labels(1)
        self.true = self.score(self.results(lambda label: {"category_name": CLASSES[label]}))

    def write_labels(self, first):
        content = {
            "images": [{"id": n, "file_name": f"q{n}.jpg", "width": WIDTH, "height": HEIGHT} for n in range(20)],
            "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES, first)],
            "annotations": [{"image_id": n, "category_id": k + first, "bbox": box} for n, k, *box in self.objects],
        }
        return self.write("labels.json", content)

    def write(self, name, content):
        (self.folder / name).write_text(json.dumps(content))
        return self.folder / name

    def results(self, kind=lambda label: {"category_id": label + 1}, box=lambda *box: box, more=()):
        rows = [{"image_id": n, **kind(k), "bbox": box(*rest[:4]), "score": rest[4]} for n, k, *rest in self.found]
        return self.write("found.json", [*rows, *more])

    def texts(self, row):
        (self.folder / "found").mkdir()
        for image, label, left, top, width, height, score in self.found:
            box = (left + width / 2) / WIDTH, (top + height / 2) / HEIGHT, width / WIDTH, height / HEIGHT
            with (self.folder / f"found/q{image}.txt").open("a") as file:
                print(*row(label, box, score, (left, top, width, height)), file=file)
        return self.folder / "found"

    def score(self, path):
        return evaluate(path, self.labels)["AP"]


@pytest.fixture
def trial(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        trial = Trial(tmp_path)
        assert 0.3 < trial.score(trial.results()) == trial.true < 0.9
    return trial


@pytest.mark.parametrize(
    ("named", "box"),
    [
        ("left top right bottom score` in pixels", lambda x, y, w, h: (x, y, x + w, y + h)),
        ("x y width height score`.* in pixels", lambda x, y, w, h: (x + w / 2, y + h / 2, w, h)),
        (
            "top left bottom right score` in fractions",
            lambda x, y, w, h: np.divide((y, x, y + h, x + w), (300, 400) * 2).tolist(),
        ),
    ],
)
def test_a_bbox_in_another_layout_gets_its_true_score(trial, named, box):
    with pytest.warns(InputWarning, match=f"as `{named}.* are read so"):
        assert trial.score(trial.results(box=box)) == pytest.approx(trial.true)


@pytest.mark.parametrize(
    ("named", "row"),
    [
        ("`score x y width height`", lambda label, box, score, pixels: (label, score, *box)),
        ("`score left top width height` in pixels", lambda k, box, score, pixels: (CLASSES[k], score, *pixels)),
        ("counted from 1", lambda label, box, score, pixels: (label + 1, *box, score)),
    ],
)
def test_text_in_other_columns_gets_its_true_score(trial, named, row):
    with pytest.warns(InputWarning, match=f"{named}.* are read so"):
        assert trial.score(trial.texts(row)) == pytest.approx(trial.true)


def test_a_track_id_after_the_score_changes_nothing(trial):
    assert trial.score(trial.texts(lambda k, box, score, _: (k, *box, score, 7))) == pytest.approx(trial.true)


def test_a_score_before_the_class_is_named(trial):
    with pytest.raises(InputError, match=r"q0.txt:1: the first column, 0.\d+, is no class"):
        trial.score(trial.texts(lambda label, box, score, _: (score, label, *box)))


@pytest.mark.parametrize(("labels", "found"), [(1, 0), (0, 1), (1, 2), (5, 0)])
def test_class_ids_that_are_shifted_get_their_true_score(trial, labels, found):
    trial.write_labels(labels)
    with pytest.warns(InputWarning, match=f"are read so: {found} is 'boat'"):
        assert trial.score(trial.results(lambda label: {"category_id": label + found})) == trial.true


def test_a_shift_is_seen_even_where_every_id_is_valid(trial):
    trial.found = [row for row in trial.found if row[1] > 0]
    true = trial.score(trial.results())
    with pytest.warns(InputWarning, match="are read so: 1 is 'buoy'"):
        assert trial.score(trial.results(lambda label: {"category_id": label})) == true


def test_ids_in_another_order_are_refused_and_names_are_taken_at_their_word(trial):
    with pytest.raises(InputError, match="class 3 lies on objects of 'buoy' but is read as 'ship'"):
        trial.score(trial.results(lambda label: {"category_id": (1, 3, 2)[label]}))
    with pytest.warns(InputWarning, match="shifted or in another order"):
        assert trial.score(trial.results(lambda label: {"category_name": CLASSES[label - 1]})) < 0.1


@pytest.mark.filterwarnings("error")
def test_a_detector_that_knows_one_class_only_is_scored_as_it_is(trial):
    assert trial.score(trial.results(lambda label: {"category_id": 1})) < trial.true / 3


@pytest.mark.parametrize(("kind", "named"), [({"category_name": "kite"}, "'kite'"), ({"category_id": 38}, "38")])
def test_detections_of_a_class_without_labels_are_left_out(trial, kind, named):
    kite = {"image_id": 0, "bbox": trial.objects[0][2:], "score": 0.99, **kind}
    with pytest.warns(InputWarning, match=f"1 of 121 detections are left out: the labels have no class {named}"):
        assert trial.score(trial.results(more=[kite])) == trial.true


@pytest.mark.parametrize("key", ["poly", "rbox"])
def test_oriented_results_are_scored_as_their_enclosing_boxes(trial, key):
    rows = json.loads(trial.results().read_text())
    for row in rows:
        x, y, w, h = row.pop("bbox")
        diamond = [x, y + h / 2, x + w / 2, y, x + w, y + h / 2, x + w / 2, y + h]
        row[key] = diamond if key == "poly" else [x + w / 2, y + h / 2, h, w, np.pi / 2]
    with pytest.warns(InputWarning, match="enclosing upright boxes"):
        assert trial.score(trial.write("turned.json", rows)) == pytest.approx(trial.true)


def test_what_no_layout_explains_is_still_named(trial):
    with pytest.warns(InputWarning, match="hit no labelled object.*not the network's"):
        trial.score(trial.results(box=lambda *box: [4 * side for side in box]))
    trial.found = [(*row[:-1], 100 * row[-1]) for row in trial.found if row[0] < 5]
    with pytest.warns(InputWarning) as caught:
        trial.score(trial.results())
    assert "the scores run from" in str(caught[0].message)
    assert "15 of the 20 images with objects have no detection" in str(caught[1].message)


def test_mmdetections_pickle_is_named_and_never_loaded(trial):
    (path := trial.folder / "results.pkl").write_bytes(pickle.dumps([{"img_id": 1}]))
    with pytest.raises(InputError, match=r"MMDetection.*\.bbox\.json"):
        trial.score(path)


def test_compare_checks_both_files(trial):
    plain = trial.results().rename(trial.folder / "plain.json")
    with pytest.warns(InputWarning, match="are read so"):
        gap = compare(plain, trial.results(lambda label: {"category_id": label}), trial.labels, resamples=100)
    assert gap.a == gap.b


def boxes_of(root):
    """Every labelled box, as corners where COCO has a width and a height."""
    dataset = open_dataset(root)
    return [
        {"file_name": sample.name, "category_name": dataset.classes[label], "bbox": box, "score": 0.9}
        for sample in dataset.samples
        for label, box in zip(sample.labels, corners(sample.boxes).tolist(), strict=True)
    ]


@pytest.mark.filterwarnings("ignore:.*are read so")
def test_an_unsplit_folder_is_scored_whole(trial, draw_shapes):
    root = draw_shapes(trial.folder / "data", 20)
    shutil.rmtree(root / "ImageSets")
    whole, half = trial.write("whole.json", boxes_of(root)), trial.write("half.json", boxes_of(root)[::2])
    gap = compare(whole, half, root, resamples=100)
    assert (gap.scope.images, gap.a.recall, gap.b.recall, evaluate(half, root).scope.images) == (20, 1, 0.5, 20)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_study_states_what_its_labels_and_predictions_did_to_its_scores(trial, draw_shapes):
    root = draw_shapes(trial.folder / "data")
    trial.write("theirs.json", boxes_of(root))
    (root / "Annotations/000.xml").unlink()
    study = trial.write("study.yaml", {"data": "data", "rows": [{"name": "theirs", "predictions": "theirs.json"}]})
    outcome = shipbench.run(study, out=trial.folder / "out", quiet=True)
    assert outcome.results["AP"].tolist() == [1]
    page = (outcome.folder / "report.html").read_text()
    assert "Predictions of theirs: the detections fit the labels as" in page
    assert "1 of 9 train images have no label file" in page


@pytest.mark.filterwarnings("error")
def test_real_detections_raise_no_doubt(real_data):
    for path in (real_data / "reference/ssdd-detections").glob("*.json"):
        assert evaluate(path, "ssdd")["AP50"] > 0.75


@pytest.mark.parametrize("shift", [-1, 1])
def test_cocos_own_example_keeps_its_published_score_when_shifted(real_data, tmp_path, shift):
    home = real_data / "reference/cocoapi"
    rows = json.loads((home / "instances_val2014_fakebbox100_results.json").read_text())
    (path := tmp_path / "a.json").write_text(json.dumps([r | {"category_id": r["category_id"] + shift} for r in rows]))
    with pytest.warns(InputWarning, match="are read so"):
        assert evaluate(path, home / "instances_val2014_100.json").AP == pytest.approx(0.504581, abs=1e-6)
