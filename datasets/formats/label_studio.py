"""Label Studio's JSON and JSON-MIN exports: a list of tasks, whose regions are in percent of the image."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from shipbench.datasets.dataset import Dataset
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import convert_json, is_image, peek, read_json, stem_of
from shipbench.datasets.formats.draft import Draft, Item, side
from shipbench.datasets.formats.finder import before_upload
from shipbench.datasets.formats.layout import arrange_listed, listed_key
from shipbench.datasets.formats.shapes import Annotation, Point, Shape, annotation, ellipse, rectangle

EXPECTED = "Label Studio's JSON or JSON-MIN export of an image project"


class Region(msgspec.Struct, rename={"radius_x": "radiusX", "radius_y": "radiusY"}):
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radius_x: float | None = None
    radius_y: float | None = None
    rotation: float | None = 0
    points: list[Point] = []
    original_width: float | None = None
    original_height: float | None = None
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []
    keypointlabels: list[str] = []
    brushlabels: list[str] = []
    labels: list[str] = []

    @property
    def names(self) -> list[str]:
        return [*self.rectanglelabels, *self.polygonlabels, *self.ellipselabels, *self.labels]

    @property
    def geometry(self) -> tuple[object, ...]:
        return self.x, self.y, self.width, self.height, self.radius_x, self.radius_y, self.rotation, *self.points


class Result(msgspec.Struct):
    id: str | int | None = None
    value: dict[str, Any] = {}
    original_width: float | None = None
    original_height: float | None = None


class Submitted(msgspec.Struct):
    result: list[Result] | None = None
    was_cancelled: bool | None = False
    ground_truth: bool | None = False
    updated_at: str | float | None = None


class Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[Submitted] = []
    completions: list[Submitted] = []  # their name before version 1


class Version(NamedTuple):
    """One annotation of an image."""

    rank: tuple[bool, str]  # marked as ground truth; when it was last changed
    regions: list[dict[str, Any]]


def is_label_studio(path: Path) -> bool:
    start = peek(path).removeprefix(b"\xef\xbb\xbf").lstrip()
    keys = (b'"annotations"', b'"completions"', b'"original_width"', b'"annotation_id"')
    return start.startswith(b"[") and any(key in start for key in keys)


def read_label_studio(root: Path, exports: Sequence[Path], files: Sequence[Path]) -> Dataset:
    draft, regions = Draft(root), dict[Item, list[Region]]()
    for path in exports:
        versions = _versions(path)
        if unfinished := [image for image, found in versions.items() if not found]:
            detail = f"{len(unfinished):,} tasks were skipped or never annotated, and are left out: {unfinished[0]}"
            draft.note("unfinished tasks", path, detail + ", ..." * (len(unfinished) > 1), serious=True)
        if several := sum(len(found) > 1 for found in versions.values()):
            detail = f"{several:,} images have several annotations; the ground truth is used, or else the latest"
            draft.note("several annotations", path, detail, serious=True)
        for image, found in versions.items():
            if found:
                chosen = max(reversed(found), key=lambda version: version.rank).regions
                drawn = convert_json(chosen, f"{path}: {image}", list[Region], EXPECTED)
                sizes = [(side(region.original_width), side(region.original_height)) for region in drawn]
                regions[Item(listed_key(root, path, image), None, path, next(filter(all, sizes), None))] = drawn
    arrange_listed(draft, list(regions), files)
    uploads = {item: before_upload(stem_of(item.key)) for item in draft.items if "/upload/" in f"/{item.key}"}
    uses = Counter(uploads.values())
    for item in draft.items:
        item.take(_annotation(regions[item], item))
        if item.path is None and item in uploads and uses[uploads[item]] == 1:
            item.name = uploads[item]
    return draft.finish()


def _versions(path: Path) -> dict[str, list[Version]]:
    """Each image's submitted annotations. A task's `predictions` are a model's, and are never labels."""
    versions: dict[str, list[Version]] = defaultdict(list)
    for number, record in enumerate(read_json(path, list[dict[str, Any]], EXPECTED), 1):
        place = f"{path}: task {number}"
        if isinstance(record.get("data"), dict):
            task = convert_json(record, place, Task, EXPECTED)
            versions[_image(task.data, place)] += [
                Version((bool(done.ground_truth), str(done.updated_at or "")), _merged(done.result or []))
                for done in task.annotations or task.completions
                if not done.was_cancelled
            ]
        else:  # JSON-MIN has a record for each annotation, with a list of regions under each control's name
            lists = [value for value in record.values() if isinstance(value, list)]
            drawn = [region for value in lists for region in value if isinstance(region, dict)]
            found = [Version((False, str(record.get("updated_at") or "")), drawn)]
            versions[_image(record, place)] += found if drawn or record.get("annotation_id") else []
    return versions


def _merged(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Results that share an id are one region: its outline, its label, a choice about it."""
    regions: dict[object, dict[str, Any]] = {}
    for number, result in enumerate(results):
        size = {"original_width": result.original_width, "original_height": result.original_height}
        regions.setdefault(result.id or (number,), size).update(result.value)
    return list(regions.values())


def _image(data: dict[str, Any], place: str) -> str:
    """The path in a task's address, such as `/data/upload/3/1f2e3d4c-a.jpg` or `/data/local-files/?d=sar/a.jpg`."""
    paths = {
        key: unquote(value.rpartition("?d=")[2].partition("?")[0]).replace("\\", "/")
        for key, value in data.items()
        if isinstance(value, str)
    }
    found = [paths["image"]] if "image" in paths else list({path for path in paths.values() if is_image(Path(path))})
    if len(found) != 1:
        raise InputError(f"{place}: names {len(found)} images. Give each task one, under the key `image`.")
    return found[0]


def _annotation(regions: Sequence[Region], item: Item) -> Annotation:
    shapes, left_out = [], []
    named = {region.geometry for region in regions if region.names}
    for number, region in enumerate(regions, 1):
        outline = _outline(region, *(item.size or (0, 0)))
        if outline and region.names:
            if not item.size:
                raise InputError(f"{item.label_file}: {item.key} has regions in percent, but no size. Add the image.")
            shapes.append(Shape(region.names[0], f"region {number} of {stem_of(item.key)}", outline))
            left_out += ["second label of a region"] * (len(set(region.names)) - 1)
        elif outline and region.geometry not in named:  # JSON-MIN repeats an outline under each control
            left_out.append("region with no label")
        elif not outline and (region.names or region.keypointlabels or region.brushlabels):
            left_out.append("brush" if region.x is None else "point")
    return annotation(shapes, left_out, size=item.size)


def _outline(region: Region, width: int, height: int) -> list[Point]:
    """A rectangle turns about its top left corner and an ellipse about its centre, both in pixels."""
    if region.x is None or region.y is None:
        return [(x * width / 100, y * height / 100) for x, y in region.points]
    x, y, radians = region.x * width / 100, region.y * height / 100, math.radians(region.rotation or 0)
    if region.radius_x is not None and region.radius_y is not None:
        return ellipse(x, y, region.radius_x * width / 100, region.radius_y * height / 100, radians)
    if region.width is not None and region.height is not None:
        return rectangle((x, y, region.width * width / 100, region.height * height / 100), radians, (x, y))
    return []
