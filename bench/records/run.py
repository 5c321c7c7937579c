"""The formats of a run's record and of its timing."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from shipbench.baselines.spec import Anchors
from shipbench.studies.recipe import Recipe

WEIGHTS = "weights.safetensors"
PREDICTIONS = "predictions.json"  # COCO results, as `write_predictions` writes them
HEATMAPS = "heatmaps.npz"  # test image name -> uint8 [h, w] Grad-CAM map that spans the whole image; not every model
RECORD = "run.json"
# In a packed folder, these stand in for the predictions and the test labels.
MATCHES = "matches.npz"
ERRORS = "errors.json"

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
    model: Model | None = None
    recipe: Recipe | None = None  # resolved: `images` and `crop` are numbers, `precision` is the predictions'
    train_precision: str | None = None  # the recipe states that of the predictions, which a runtime may change
    params: int | None = None
    gflops: float | None = None  # for a square input of the recipe's size; a multiply-add counts as two
    versions: dict[str, str] = {}
    hardware: Hardware | None = None
    train_seconds: float | None = None  # None too if other runs shared the device
    curve: tuple[LossPoint, ...] = ()


class Errors(Stored):
    """`errors.json`: the hits, the misses and each kind of false alarm."""

    format: Literal[1] = 1
    counts: dict[str, int]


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
