"""The stored formats: a run's record, its timing, and a study's manifest."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from shipbench.baselines.spec import Anchors, Loaded
from shipbench.studies.recipe import Recipe
from shipbench.studies.schema import Study

WEIGHTS = "weights.safetensors"
PREDICTIONS = "predictions.json"  # COCO results, as `write_predictions` writes them
HEATMAPS = "heatmaps.npz"  # test image name -> uint8 [h, w] Grad-CAM map of `Framing.view`; not every model
RECORD = "run.json"
IMAGES = "images.json"
DIGITS = 16  # of an image file's SHA-256 that a run keeps
# In a packed folder, these stand in for the predictions and the test labels.
MATCHES = "matches.npz"
ERRORS = "errors.json"
SCORES = "scores.json"  # of a run on an extra test set
PUBLISHED = "published@"  # starts the key of a packed run that was copied from the published records, and no other

Engine = Literal["eager", "onednn", "cuda-graphs", "onnxruntime", "openvino"]
StartKind = Literal["scratch", "imagenet", "coco", "file", "transfer", "external"]


class Stored(BaseModel):
    """Something that is written to disk as JSON."""

    model_config = ConfigDict(frozen=True)


class Hardware(Stored):
    """What a run or a timing ran on. Speeds are ranked together only where this is equal."""

    kind: Literal["cpu", "cuda"]
    name: str
    threads: int

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads != 1)}"
        return self.name if self.kind == "cuda" else f"{self.name} with {threads}"


class Model(Stored):
    """What rebuilds a network."""

    factory: str
    options: dict[str, Any]
    folder: str | None = None  # where a user's own factory is imported from
    classes: tuple[str, ...]
    anchors: Anchors | None = None


class LossPoint(Stored):
    """The mean training loss since the last point, and the loss on a fixed validation sample."""

    images: int
    train: float
    val: float | None
    val_ap: float | None = None  # on the validation set, at as many points as its share of the time allows
    val_ap50: float | None = None


class RunRecord(Stored):
    """`run.json`. A row that is only a predictions file has no model, recipe, size or hardware."""

    format: Literal[1] = 1
    key: str
    seed: int
    dataset: str
    label_set: str
    simulated: bool
    split: str  # the split's fingerprint when the run was made
    data: str | None = None  # the dataset's name or path, and
    policy: str | None = None  # how it was split: what `--verify` needs to find the same images
    detections: int = 100  # the limit for each image
    source: str | None = None  # the digest of the model's and the trainer's code
    start: StartKind  # "external": trained elsewhere, and only scored here
    start_source: str | None = None
    start_digest: str | None = None  # the SHA-256 of the first weights' file
    loaded: Loaded | None = None  # what the start gave the network; none in version 1
    model: Model | None = None
    recipe: Recipe | None = None  # resolved: `images` and `crop` are numbers, `precision` is the predictions'
    train_precision: str | None = None  # the recipe states that of the predictions, which a runtime may change
    engine: Engine | None = None  # what really computed the predictions
    params: int | None = None
    gflops: float | None = None  # for a square input of the recipe's size; a multiply-add counts as two
    versions: dict[str, str] = {}
    hardware: Hardware | None = None
    train_seconds: float | None = None  # None too if other runs shared the device
    wall_seconds: float | None = None  # the whole run, with its predictions, on a shared device too
    curve: tuple[LossPoint, ...] = ()
    files: dict[str, str] = {}  # the SHA-256 of each other file in its folder; none in version 1


class RunImages(Stored):
    """`images.json`: each part's images by name, with the start of their files' SHA-256."""

    format: Literal[1] = 1
    train: dict[str, str]
    val: dict[str, str]
    test: dict[str, str]


class Errors(Stored):
    """`errors.json`: the hits, the misses and each kind of false alarm."""

    format: Literal[1] = 1
    counts: dict[str, int]
    confusion: tuple[tuple[int, ...], ...] | None = None  # for several classes; a pack of version 1 has none


class Phases(Stored):
    """The median milliseconds of each part of a prediction."""

    preprocessing: float
    network: float
    decoding: float  # with NMS, and the way back to the image's coordinates


class Timing(Stored):
    """Latency at batch 1, from a decoded image to final boxes in its coordinates."""

    format: Literal[1] = 1
    hardware: Hardware
    runtime: str
    precision: str
    size: int
    milliseconds: tuple[float, ...]  # one figure for each timed image
    fps: float  # from the median
    phases: Phases | None = None
    engine: Engine | None = None  # what really computed the network
    timing_pass: str | None = None  # shared by the timings that were taken in turns
    rounds: tuple[float, ...] = ()  # milliseconds an image; round i of one pass has the same image for every row
    eager_rounds: tuple[float, ...] = ()  # the same in plain PyTorch, if the rows of the pass had different engines
    per_megapixel: bool = False  # its images are scenes of more than that, and a "frame" is a megapixel of one
    disturbed: bool = False  # other work took the cores away, however often the pass was repeated


class OwnSplit(Stored):
    """Of a run that does not train on its study's training set."""

    fingerprint: str
    train: int  # images
    leaked: int  # test images that share ground with them


class Entry(Stored):
    """One row with one seed."""

    row: str
    seed: int
    key: str
    status: Literal["pending", "done", "failed"] = "pending"
    own_split: OwnSplit | None = None
    short: bool = False  # version 1 only: it saw fewer images than the study's common schedule
    reason: str | None = None  # why it failed
    log: str | None = None  # relative to the output folder


class AnchorFit(Stored):
    """How well one set of anchors covers the held-out boxes."""

    name: str  # "stock 6", "clustered 6", "clustered 9"
    anchors: tuple[tuple[float, float], ...]
    mean_iou: float
    ious: tuple[float, ...] = ()  # each held-out box's best IoU


class AnchorStudy(Stored):
    """The anchors of a study's anchor-based rows, in input pixels."""

    fits: tuple[AnchorFit, ...]
    train_sizes: tuple[tuple[float, float], ...]  # a sample of the training boxes, to plot
    images: tuple[str, ...] = ()  # the image of each held-out box


class Data(Stored):
    """The dataset and split of a study."""

    name: str
    label_set: str
    simulated: bool
    fallback: str | None = None  # why the study's own dataset could not be used
    policy: str
    fingerprint: str
    counts: dict[str, int]  # images in "train", "val" and "test"
    dropped: int  # copies of test images that were kept out of training
    subsets: dict[str, tuple[str, ...]]  # "inshore" -> test image names
    groups: dict[str, int]  # test image -> its group of copies
    paths: dict[str, str]  # test image -> its file, which may be gone by now
    audit: dict[str, Any]  # as `shipbench audit --json` prints it
    audit_summary: tuple[str, ...]  # the same in a few sentences
    leaked: int | None = None  # test images that share ground with train or val; None in version 1, which missed many
    seen: int | None = None  # test objects that lie wholly on such ground
    longest_side: int = 0  # of any training or test image; 0 in version 1
    cautions: tuple[str, ...] = ()  # sentences on what in the dataset's files changes a score


class ExtraSet(Stored):
    """One more test set for every run that has a model."""

    key: str  # names its folder under `extra/`


class OtherSet(ExtraSet):
    """The test set of a dataset in `test_on`."""

    name: str
    label_set: str
    simulated: bool
    groups: dict[str, int]  # each image that is scored -> its scene
    leaked: tuple[str, ...]  # images that are left out, since they share ground with the study's train or val
    unknown: tuple[str, ...]  # its classes that have objects, and that the study's dataset lacks
    unscored: tuple[str, ...]  # the study's classes that it lacks
    cautions: tuple[str, ...]


class CorruptedSet(ExtraSet):
    """The study's test set under one corruption."""

    kind: str
    strength: float


class ExtraScores(Stored):
    """`scores.json`: a run on an ExtraSet."""

    format: Literal[1] = 1
    weights: str  # the SHA-256 of those that predicted
    scores: dict[str, float | None]
    files: dict[str, str]  # the SHA-256 of each other file in its folder


class SearchTrial(Stored):
    settings: dict[str, JsonValue]
    AP: float | None  # on the validation set; None if the trial failed


class Search(Stored):
    """What `--tune` tried for one row."""

    row: str
    images: int  # that each trial trained on
    trials: tuple[SearchTrial, ...]

    @property
    def best(self) -> SearchTrial:
        return max(self.trials, key=lambda trial: -1 if trial.AP is None else trial.AP)

    @property
    def edges(self) -> list[str]:
        """The numbers whose best value is the least or the greatest that was tried."""
        tried = {key: {trial.settings[key] for trial in self.trials} for key in self.best.settings}
        numbers = {key: [value for value in own if isinstance(value, int | float)] for key, own in tried.items()}
        return [key for key, own in numbers.items() if len(own) > 1 and self.best.settings[key] in (min(own), max(own))]


class Manifest(Stored):
    """`study.json`."""

    format: Literal[1] = 1
    study: Study
    profile: str
    images: int  # the common schedule: training images
    detections: int  # the limit for each image
    data: Data
    entries: tuple[Entry, ...]  # in the order of the study's rows; `--models` may leave rows out
    anchors: AnchorStudy | None = None
    other_sets: tuple[OtherSet, ...] = ()
    corrupted_sets: tuple[CorruptedSet, ...] = ()
    searches: tuple[Search, ...] = ()
    packed: bool = False  # by `shipbench pack`: its runs have match tables, and no weights
