"""The format of `study.json`: what was asked for, on what data, and where each run stands."""

from typing import Any, Literal

from shipbench.records.run import Stored
from shipbench.studies.study import Study


class Entry(Stored):
    """One row with one seed."""

    row: str
    seed: int
    key: str
    status: Literal["pending", "done", "failed"] = "pending"
    short: bool = False  # it sees fewer images than the study's common schedule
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
    packed: bool = False  # by `shipbench pack`: its runs have match tables, and no weights
