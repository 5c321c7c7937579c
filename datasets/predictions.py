"""Detections from a file, joined to a dataset and checked against it; and detections as shipbench writes them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from shipbench.datasets import limits
from shipbench.datasets.atomic import write_whole
from shipbench.datasets.coco import category_ids, image_ids
from shipbench.datasets.conventions import COCO, SURE, YOLO, Layout, Probe, misplaced
from shipbench.datasets.dataset import Detections, Flags, Ints, Sample
from shipbench.datasets.errors import InputError, InputWarning, and_more
from shipbench.datasets.formats.yolo import REACH
from shipbench.datasets.joining import UNKNOWN, Key, join_classes, join_images, other_numberings, written
from shipbench.datasets.prediction_files import Result, Rows, read_rows

NAME_CLASSES = 'Give each detection a "category_name" or, in text, the name in place of the number'


def read_predictions(
    path: Path, samples: Sequence[Sample], classes: Sequence[str], ignore: Sequence[Sample] = ()
) -> Detections:
    """Read COCO results, a whole COCO file with scores, or a folder of YOLO text files with scores, as written.

    Detections on images in `ignore`, such as the rest of the dataset when a subset is scored, are left out.
    Any other image that is not among the samples is an error.
    """
    return _Reading(path, read_rows(path, (*samples, *ignore)), samples, classes).detections(ignore, checked=False)


def import_predictions(
    path: Path, samples: Sequence[Sample], classes: Sequence[str], ignore: Sequence[Sample] = ()
) -> tuple[Detections, tuple[str, ...]]:
    """`read_predictions` for a user's file, whose columns and class ids are checked against the labelled boxes.

    Also returns its warnings, without the file's name, for a report.
    """
    reading = _Reading(path, read_rows(path, (*samples, *ignore)), samples, classes)
    return reading.detections(ignore, checked=True), tuple(reading.cautions)


def reaches_beyond(path: Path, samples: Sequence[Sample], whole: Sequence[Sample]) -> bool:
    """Whether a file has detections on images of `whole` that are not among `samples`."""
    rows = read_rows(path, whole)
    return len(samples) in join_images(set(rows.images), samples, whole, rows.images_named).values()


@dataclass
class _Reading:
    """One file on its way to Detections."""

    path: Path
    rows: Rows
    samples: Sequence[Sample]
    classes: Sequence[str]
    cautions: list[str] = field(default_factory=list)

    def detections(self, ignore: Sequence[Sample], checked: bool) -> Detections:
        rows, samples = self.rows, self.samples
        no_score = ~np.isfinite(rows.numbers[:, 4])
        self.refuse(no_score, "no score, or a score that is NaN or infinite", "Give each a finite score")
        is_finite = np.asarray((np.abs(rows.numbers[:, :4]) < limits.COORDINATE).all(axis=1))
        self.refuse(~is_finite, "no bbox, or one that is NaN or infinite", "Give each a bbox of four numbers")
        images = self.images(ignore)
        probe = Probe(images, rows.numbers, samples) if checked else None
        layout = self.layout(probe)
        labels = self.labels(probe, layout)
        kept = (images < len(samples)) & (labels != UNKNOWN)
        images, labels = images[kept], labels[kept]
        sizes = np.array([(sample.width, sample.height) for sample in samples], np.float64).reshape(-1, 2)[images]
        if layout.fractions and not sizes.all():
            raise InputError(f"{self.path}: YOLO boxes need the images' sizes, which the labels lack. Add the images.")
        found = Detections(images, *layout.read(rows.numbers[kept], sizes), labels)
        if inverted := int((found.boxes[:, 2:] < 0).any(axis=1).sum()):
            self.warn(f"{inverted:,} of {len(kept):,} boxes have a negative width or height, and can match nothing")
        if rows.enclosed:
            self.warn(f"rotated boxes and polygons ({rows.enclosed:,}) are scored as their enclosing upright boxes")
        if checked and len(images):
            self.check_coverage(found)
        return found

    def refuse(self, faulty: Flags, fault: str, remedy: str, keys: Sequence[Key] | None = None) -> None:
        if faulty.any():
            first = int(faulty.argmax())
            place = self.rows.places[first] if self.rows.places else f"{self.path}: detection {first + 1}"
            fault = fault.format(written(keys[first])) if keys else fault
            raise InputError(f"{place}: {fault} ({int(faulty.sum()):,} of {len(faulty):,} detections). {remedy}.")

    def warn(self, message: str) -> None:
        self.cautions.append(f"{message}.")
        warnings.warn(f"{self.path}: {message}.", InputWarning, stacklevel=2)

    def images(self, ignore: Sequence[Sample]) -> Ints:
        """Each detection's index among the samples, or their count for an image to ignore."""
        keys = self.rows.images
        images = _spread(keys, join_images(set(keys), self.samples, ignore, self.rows.images_named))
        remedy = "Check the dataset and the split, or name images by their file's stem"
        self.refuse(images == UNKNOWN, "the image {} is not one of the images being scored", remedy, keys)
        others = images == len(self.samples)
        if not len(images):
            self.warn("holds no detections, so AP is 0")
        elif others.all():
            self.refuse(others, "the image {} is in another part of the dataset", "Choose that split", keys)
        elif others.any():
            share = f"{others.sum():,} of {len(images):,} detections"
            self.warn(f"{share} are on other images of the dataset, and are left out")
        return images

    def layout(self, probe: Probe | None) -> Layout:
        """The format's own, unless the labelled boxes leave no doubt of another."""
        is_text = self.rows.places is not None
        usual = YOLO if is_text else COCO
        if probe and not self.rows.enclosed and (better := probe.better_layout(usual, may_move_score=is_text)):
            layout, objects = better
            finding = f"the detections fit the labels as {layout}, not as {usual}"
            if objects >= SURE:
                self.warn(f"{finding}, and are read so")
                return layout
            self.warn(f"{finding}. That rests on too few objects to read them so; correct the file")
        elif probe and probe.reachable >= SURE and not probe.fit(usual).any():
            self.warn(
                "the best detections hit no labelled object. Check that they are of these images, and at the images' "
                "own size, not the network's"
            )
        if is_text:
            is_far = np.asarray((np.abs(self.rows.numbers[:, :4]) > 1 + REACH).any(axis=1))
            self.refuse(is_far, "a number looks like pixels, or the score is in another column", f"Write {usual}")
        return usual

    def labels(self, probe: Probe | None, layout: Layout) -> Ints:
        """Each detection's class, or UNKNOWN for one that is to be left out."""
        keys = list(dict.fromkeys(self.rows.classes))
        places = _spread(self.rows.classes, {key: place for place, key in enumerate(keys)})
        found = join_classes(set(keys), self.samples, self.classes, self.rows.places is not None, self.path)
        joined = np.array([found[key] for key in keys], np.int64)
        is_confirmed = False
        if probe:
            votes = probe.votes(layout, places, joined[places])
            joined = self.numbering(keys, joined, votes)
            is_confirmed = _agreement(joined, votes) > 0.5
        labels = joined[places]
        # An unknown name is another class. An unknown id may mean that every id is misread.
        is_named = np.array([isinstance(key, tuple) for key in keys], np.bool_)[places]
        unknown = labels == UNKNOWN
        faulty = unknown if unknown.all() else unknown & ~is_named & (not is_confirmed)
        listed = ", ".join(self.classes[:5]) + ", ..." * (len(self.classes) > 5)
        remedy = f"Its classes are {listed}. {NAME_CLASSES}"
        self.refuse(faulty, "the class {} is not one of the dataset's", remedy, self.rows.classes)
        if others := [written(key) for key, label in zip(keys, joined.tolist(), strict=True) if label == UNKNOWN]:
            names = ", ".join(others[:5]) + and_more(others[4:])
            self.warn(f"{unknown.sum():,} of {len(labels):,} detections are left out: the labels have no class {names}")
        return labels

    def numbering(self, keys: Sequence[Key], joined: Ints, votes: Ints) -> Ints:
        """Each key's class: as `joined`, unless the objects that the detections lie on show the ids to be shifted."""
        moved = misplaced(votes, joined.tolist()) if len(votes) > 1 else {}
        is_sure = len(moved) > 1 and sum(count for _, count in moved.values()) >= 2 * SURE
        if is_sure or UNKNOWN in joined:
            ways = other_numberings(keys, self.samples, self.classes)
            shares = {way: _agreement(np.array(labels), votes) for way, labels in ways.items()}
            way = max(shares, key=shares.__getitem__, default=None)
            if way and shares[way] > max(0.5, 2 * _agreement(joined, votes)):
                example = f"{written(keys[0])} is {self.classes[ways[way][0]]!r}"
                self.warn(f"the class ids fit the labelled objects only as {way}, and are read so: {example}")
                return np.array(ways[way], np.int64)
        if moved:
            cases = [
                f"class {written(keys[key])} lies on objects of {self.classes[label]!r}"
                + (f" but is read as {self.classes[joined[key]]!r}" if joined[key] != UNKNOWN else "")
                for key, (label, _) in moved.items()
            ]
            finding = f"the classes look shifted or in another order: {'; '.join(cases[:3])}{and_more(cases[2:])}"
            if is_sure and not any(isinstance(keys[key], tuple) for key in moved):
                raise InputError(f"{self.path}: {finding}. {NAME_CLASSES}.")
            self.warn(finding)
        return joined

    def check_coverage(self, found: Detections) -> None:
        low, high = found.scores.min(), found.scores.max()
        if low < 0 or high > 1:
            self.warn(f"the scores run from {low:g} to {high:g}, but precision, recall and F1 cut them at 0.5")
        labelled = np.array([len(sample.labels) > 0 for sample in self.samples])
        bare = int((labelled & (np.bincount(found.images, minlength=len(labelled)) == 0)).sum())
        if bare >= 2 * SURE and 2 * bare > labelled.sum():
            self.warn(
                f"{bare:,} of the {labelled.sum():,} images with objects have no detection, and those objects count "
                "as missed. Check that the file was made on this split"
            )


def _agreement(joined: Ints, votes: Ints) -> float:
    """The share of the objects that are hit whose best hit has the right class."""
    return float((joined[votes[:, 0]] == votes[:, 1]).mean()) if len(votes) else 0.0


def _spread(keys: Sequence[Key], indices: dict[Key, int]) -> Ints:
    return np.fromiter(map(indices.__getitem__, keys), np.int64, len(keys))


def write_predictions(detections: Detections, samples: Sequence[Sample], classes: Sequence[str], path: Path) -> None:
    """Write COCO results, with the ids of `write_truth`. Where ids alone could be misread, names go with them."""
    images, categories = image_ids(samples), category_ids(samples, classes)
    names = list(classes) if len(classes) > 1 else [None]
    is_plain = all(sample.image_id in (None, number) for sample, number in zip(samples, images, strict=True))
    files = [None if is_plain else sample.name for sample in samples]
    columns = (detections.images, detections.labels, detections.boxes, detections.scores)
    results = [
        Result(images[image], categories[label], box, score, files[image], names[label])
        for image, label, box, score in zip(*(column.tolist() for column in columns), strict=True)
    ]
    write_whole(path, msgspec.json.encode(results))
