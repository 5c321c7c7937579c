"""What every reader produces, and the checks that turn it into a Dataset whatever the format."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from shipbench.datasets import limits
from shipbench.datasets.dataset import Dataset, Flags, Floats, Problem, Sample
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import composed, stem_of
from shipbench.datasets.formats.shapes import Annotation, Object
from shipbench.datasets.headers import DEPTH_MAPPING, read_headers

PARTS = ("train", "val", "test", "all")
FAR = 0.1  # a stated side that is off by this share was probably that of the image before it was resized or turned


@dataclass(eq=False, slots=True)
class Item:
    """One image as its label file describes it."""

    key: str  # tells it from every other image: its path in the dataset
    path: Path | None
    label_file: Path | None
    size: tuple[int, int] | None = None  # as declared, until `measure` has seen the image
    objects: Sequence[Object] = ()
    name: str | None = None  # where the file fixes it
    image_id: int | str | None = None
    category_ids: Mapping[int | str, str] | None = None
    enclosed: int = 0  # objects whose box encloses another shape
    left_out: Sequence[str] = ()  # the kind of each shape that gives no object

    def take(self, annotation: Annotation) -> None:
        _, self.size, self.objects, self.enclosed, self.left_out = annotation


@dataclass
class Draft:
    """A dataset in the making."""

    root: Path
    parts: dict[str, list[Item]] = field(default_factory=dict)
    subsets: dict[str, list[Item]] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)  # as declared; others follow in name order
    problems: list[Problem] = field(default_factory=list)

    @property
    def items(self) -> list[Item]:
        return list(dict.fromkeys(item for part in self.parts.values() for item in part))

    def note(self, kind: str, file: Path | None, detail: str, serious: bool = False, fatal: bool = False) -> None:
        folder = self.root if self.root.is_dir() else self.root.parent
        place = (file or self.root).as_posix().removeprefix(f"{folder.as_posix()}/")
        self.problems.append(Problem(kind, composed(place), detail, serious or fatal, fatal))

    def measure(self) -> None:
        """Take each size from the image itself, where that is on disk."""
        on_disk = [(item, item.path) for item in self.items if item.path]
        for (item, path), header in zip(on_disk, read_headers([path for _, path in on_disk]), strict=True):
            if item.size is not None and item.size != header[:2]:
                stated = f"{item.size[0]}x{item.size[1]}" if any(item.size) else "no size"
                detail = f"states {stated} for {composed(path.name)}; its own {header.width}x{header.height} is used"
                sides = zip(item.size, header[:2], strict=True)
                is_far = bool(item.objects) and any(said and abs(said - own) > FAR * own for said, own in sides)
                detail += ", and boxes that were drawn at the stated size are misplaced" * is_far
                self.note("wrong size", item.label_file, detail, serious=is_far)
            if header.deep:
                self.note("more than 8 bits", path, DEPTH_MAPPING)
            if header.turned:
                self.note("EXIF rotation", path, "read upright, as viewers show it; its boxes must match that view")
            item.size = header[:2]

    def finish(self) -> Dataset:
        items = self.items
        if not items:
            raise InputError(f"{self.root}: holds no labelled image. Check the path and the split lists.")
        classes, index = self._classes(items)
        for item in items:
            if repeats := len(item.objects) - len({(row[0], row[2:6]) for row in item.objects}):
                self.note("repeated box", item.label_file, f"{repeats} repeated in {stem_of(item.key)}, and kept")
        self._note_shapes(items)
        samples = dict(zip(items, self._samples(items, classes, index), strict=True))
        splits = {
            part: tuple(sorted({samples[item] for item in self.parts[part]}, key=lambda sample: sample.name))
            for part in PARTS
            if self.parts.get(part)
        }
        subsets = {
            name: frozenset(samples[item].name for item in members if item in samples)
            for name, members in sorted(self.subsets.items())
        }
        name = composed(self.root.name if self.root.is_dir() else self.root.stem)
        return Dataset(name, "own", classes, splits, subsets, self.root, problems=tuple(sorted(self.problems)))

    def _note_shapes(self, items: Sequence[Item]) -> None:
        if enclosing := [item for item in items if item.enclosed]:
            detail = (
                f"rotated boxes and other outlines ({sum(item.enclosed for item in enclosing):,} in the dataset) are "
                "trained on and scored as their enclosing upright boxes"
            )
            self.note("enclosing boxes", enclosing[0].label_file, detail, serious=True)
        if lossy := [item for item in items if item.left_out]:
            kinds = Counter(kind for item in lossy for kind in item.left_out)
            listed = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.most_common(10))
            detail = f"shapes in the dataset that give no box are left out: {composed(listed)}"
            self.note("shapes left out", lossy[0].label_file, detail, serious=True)

    def _classes(self, items: Sequence[Item]) -> tuple[tuple[str, ...], dict[str, int]]:
        """The classes, and each spelling's index among them."""
        used = {row[0]: item for item in items for row in item.objects}
        spellings: dict[str, list[str]] = defaultdict(list)
        for written in dict.fromkeys([*self.classes, *sorted(used, key=lambda name: (class_key(name), name))]):
            spellings[class_key(written)].append(written)
        classes = []
        for key, forms in spellings.items():
            tidy = {composed(" ".join(form.split())) for form in forms}
            classes.append(tidy.pop() if len(tidy) == 1 else key)
            for form in forms:
                if form != classes[-1] and len(forms) > 1:
                    file = used[form].label_file if form in used else None
                    self.note("class spelling", file, f"{form!r} is read as {classes[-1]!r}, here and elsewhere")
        return tuple(classes), {form: number for number, forms in enumerate(spellings.values()) for form in forms}

    def _samples(self, items: Sequence[Item], classes: Sequence[str], index: Mapping[str, int]) -> Iterable[Sample]:
        rows = [row for item in items for row in item.objects]
        owners = np.repeat(np.arange(len(items)), [len(item.objects) for item in items])
        boxes = np.array([row[2:6] for row in rows], np.float64).reshape(-1, 4)
        sizes = np.array([item.size or (0, 0) for item in items], np.float64)[owners]
        sound = (np.abs(boxes) < limits.COORDINATE).all(axis=1) & (boxes[:, 2:] >= 0).all(axis=1)
        boxes[~sound] = 1
        for kind, serious, outcome, found in (
            ("invalid box", True, "is inverted or not finite, and is left out", ~sound),
            ("empty box", True, "has no area: never trained on, a miss in scoring", (boxes[:, 2:] == 0).any(axis=1)),
            ("box past the edge", False, "reaches outside the image, and is kept", sound & _outside(boxes, sizes)),
        ):
            for number in np.flatnonzero(found).tolist():
                _, place, left, top, width, height, *_ = rows[number]
                detail = f"{place}: the box at ({left:g}, {top:g}) of {width:g} x {height:g} {outcome}"
                self.note(kind, items[owners[number]].label_file, detail, serious)
        stated = np.array([row[6] for row in rows], np.float64)
        areas = np.where(np.isfinite(stated), stated, boxes[:, 2] * boxes[:, 3])[sound]
        labels = np.array([index[row[0]] for row in rows], np.int64)[sound]
        crowd = np.array([row[7] for row in rows], np.bool_)[sound]
        difficult = np.array([row[8] for row in rows], np.bool_)[sound]
        boxes, bounds = boxes[sound], np.searchsorted(owners[sound], np.arange(len(items) + 1)).tolist()
        tables = {id(item.category_ids): item.category_ids for item in items if item.category_ids}
        ids = {key: {number: classes[index[name]] for number, name in table.items()} for key, table in tables.items()}
        for item, name, start, end in zip(items, _names(items), bounds, bounds[1:], strict=False):
            own = slice(start, end)
            arrays = boxes[own], labels[own], areas[own], crowd[own], difficult[own]
            width, height = item.size or (0, 0)
            yield Sample(name, item.path, width, height, *arrays, item.image_id, ids.get(id(item.category_ids)))


def side(stated: float | str | None) -> int:
    """A stated width or height. 0 where it is not a usable number, since the image's own size replaces it."""
    try:
        number = float(stated or 0)
    except ValueError:
        return 0
    return int(number) if 0 < number <= limits.PIXELS else 0


def class_key(name: str) -> str:
    """What two spellings of one class have in common."""
    return composed(" ".join(name.split())).lower()


def _outside(boxes: Floats, sizes: Floats) -> Flags:
    """More than a pixel outside, since VOC's coordinates may count from 1."""
    past = (boxes[:, :2] < -1) | ((boxes[:, :2] + boxes[:, 2:] > sizes + 1) & (sizes > 0))
    return np.asarray(past.any(axis=1))


def _names(items: Sequence[Item]) -> list[str]:
    """Each image's stem, or its whole key where the stem is not unique."""
    stems = [item.name or stem_of(item.key) for item in items]
    counts = Counter(stems)
    names = [stem if counts[stem] == 1 else composed(item.key) for stem, item in zip(stems, items, strict=True)]
    counts = Counter(names)
    for name, item in zip(names, items, strict=True):
        if counts[name] > 1:
            raise InputError(f"{item.label_file or item.path}: {name} is listed more than once. List each image once.")
    return names
