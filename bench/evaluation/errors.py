"""What went right and wrong: PR curves, kinds of error, confusions, and each image's hits, false alarms and misses."""

from dataclasses import dataclass

import numpy as np

from shipbench.datasets.dataset import Flags, Floats, Ints
from shipbench.evaluation.overlaps import overlaps
from shipbench.evaluation.precision import RECALL_LEVELS
from shipbench.evaluation.table import CONFIDENT, IOU50_RULE, IOU_THRESHOLDS, Matches, rules

NEAR = 0.1  # the least IoU at which a detection is taken to be aimed at an object


@dataclass(frozen=True, eq=False)
class Curve:
    """COCO's interpolated precision at its 101 levels of recall. The mean of `precision` is AP."""

    recall: Floats
    precision: Floats


@dataclass(frozen=True)
class ErrorTypes:
    """Counts at score 0.5 and IoU 0.5. A false alarm is of the first of the four kinds that fits it."""

    hits: int
    duplicates: int  # IoU 0.5 or more with an object of its class that another detection found
    wrong_class: int  # IoU 0.5 or more with an object of another class
    poor_localisation: int  # IoU 0.1 or more with an object of its class
    background: int
    misses: int


@dataclass(frozen=True, eq=False)
class ImageOutcome:
    """One image at score 0.5 and IoU 0.5. Boxes are [N, 4] left, top, width, height."""

    truth: Floats  # the objects that count, found or not
    hits: Floats
    false_alarms: Floats
    misses: Floats
    hit_scores: Floats
    false_alarm_scores: Floats


def pr_curve(matches: Matches, iou: float = 0.5) -> Curve | None:
    """The curve at one of COCO's ten thresholds, averaged over the classes that have objects. None if none has."""
    rule = rules("all")[IOU_THRESHOLDS.round(2).tolist().index(iou)]
    detections, objects, levels = matches.detections, matches.objects, RECALL_LEVELS["coco"]
    counted = detections.ignored & rule == 0
    curves = []
    for label, total in zip(*np.unique(objects.labels[objects.ignored & rule == 0], return_counts=True), strict=True):
        hits = (detections.hit[counted & (detections.labels == label)] & rule != 0).cumsum()
        precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
        curves.append(np.maximum.accumulate(precision[::-1])[::-1][np.searchsorted(hits / total, levels)])
    return Curve(levels, np.mean(curves, axis=0)) if curves else None


def error_types(matches: Matches) -> ErrorTypes:
    """Count the hits, the misses and each kind of false alarm."""
    detections, objects = matches.detections, matches.objects
    hits, alarms, counted = _standing(matches)
    pairs = overlaps(detections.boxes[alarms], detections.images[alarms], objects.boxes, objects.images, objects.crowd)
    same = detections.labels[alarms][pairs.detections] == objects.labels[pairs.objects]
    single, on = ~objects.crowd[pairs.objects], pairs.iou >= IOU_THRESHOLDS[0]
    kinds = np.full(alarms.sum(), 3)
    np.minimum.at(
        kinds, pairs.detections[single], np.select([same & on, on, same & (pairs.iou >= NEAR)], [0, 1, 2], 3)[single]
    )
    duplicates, wrong_class, poor, background = np.bincount(kinds, minlength=4).tolist()
    return ErrorTypes(int(hits.sum()), duplicates, wrong_class, poor, background, int((counted & ~objects.found).sum()))


def confusion(matches: Matches) -> Ints:
    """[K + 1, K + 1] counts at score 0.5 and IoU 0.5: a row for each true class, a column for each detected one.

    The last row is background and the last column is misses. Hits come first, so the diagonal agrees with recall.
    Then each false alarm, the surest first, takes the missed object of another class that it overlaps most.
    """
    detections, objects, count = matches.detections, matches.objects, len(matches.classes)
    hits, alarms, counted = _standing(matches)
    raised, missed = np.flatnonzero(alarms), np.flatnonzero(counted & ~objects.found)
    theirs = objects.boxes[missed], objects.images[missed], objects.crowd[missed]
    pairs = overlaps(detections.boxes[raised], detections.images[raised], *theirs)
    said, true = detections.labels[raised], objects.labels[missed]
    order = np.lexsort((-pairs.iou, -detections.scores[raised][pairs.detections]))
    order = order[((pairs.iou >= IOU_THRESHOLDS[0]) & (said[pairs.detections] != true[pairs.objects]))[order]]
    lies_on, is_taken = np.full(len(raised), count), np.zeros(len(missed), np.bool_)
    for alarm, miss in zip(pairs.detections[order].tolist(), pairs.objects[order].tolist(), strict=True):
        if lies_on[alarm] == count and not is_taken[miss]:
            lies_on[alarm], is_taken[miss] = true[miss], True
    table = np.diag(np.bincount(detections.labels[hits], minlength=count + 1))
    np.add.at(table, (lies_on, said), 1)
    table[:, count] = np.bincount(true[~is_taken], minlength=count + 1)
    return table


def false_alarms(matches: Matches) -> Ints:
    """[images], how many each has."""
    return np.bincount(matches.detections.images[_standing(matches)[1]], minlength=len(matches.names))


def image_outcome(matches: Matches, name: str) -> ImageOutcome:
    """The boxes to draw on one image."""
    image = matches.subset([name])
    detections, objects = image.detections, image.objects
    hits, alarms, counted = _standing(image)
    return ImageOutcome(
        truth=objects.boxes[counted],
        hits=detections.boxes[hits],
        false_alarms=detections.boxes[alarms],
        misses=objects.boxes[counted & ~objects.found],
        hit_scores=detections.scores[hits],
        false_alarm_scores=detections.scores[alarms],
    )


def _standing(matches: Matches) -> tuple[Flags, Flags, Flags]:
    """Which detections are hits, which are false alarms, and which objects count."""
    detections = matches.detections
    raised = (detections.scores >= CONFIDENT) & (detections.ignored & IOU50_RULE == 0)
    hit = detections.hit & IOU50_RULE != 0
    return raised & hit, raised & ~hit, matches.objects.ignored & IOU50_RULE == 0
