"""Match detections with objects, by COCO's rules and by VOC's."""

import math
from collections.abc import Sequence

import numpy as np

from shipbench.datasets.coco import image_ids
from shipbench.datasets.dataset import Detections, Flags, Ints, Sample
from shipbench.evaluation.overlaps import Overlaps, overlaps
from shipbench.evaluation.table import (
    CONFIDENT,
    IOU50_RULE,
    IOU_THRESHOLDS,
    SIZES,
    VOC_RULE,
    Masks,
    Matches,
    Objects,
    Ranked,
    outside,
    rules,
)

__all__ = ["COCO_LIMIT", "Matches", "detection_limit", "match"]

COCO_LIMIT = 100
SCENE_SIDE, SCENE_ROOM = 2048, 4  # an image with a longer side may have this many detections an object, at least
EVERY_RULE = -1
# Entry n holds the rules of the n lowest IoU thresholds, in every size range.
PASSED = np.array([sum(sum(rules(size)[:n]) for size in SIZES) for n in range(len(IOU_THRESHOLDS) + 1)])


def detection_limit(samples: Sequence[Sample]) -> int:
    """COCO's 100 detections an image, raised by hundreds until the fullest image can be found whole.

    A large scene needs room for false alarms too, or its curve would end long before that of its own tiles.
    """
    fullest = max((len(sample.labels) for sample in samples), default=0)
    if in_scene := max((len(one.labels) for one in samples if max(one.width, one.height) > SCENE_SIDE), default=0):
        fullest = max(fullest, 10 ** math.ceil(math.log10(SCENE_ROOM * in_scene)))
    return COCO_LIMIT * max(1, math.ceil(fullest / COCO_LIMIT))


def match(
    detections: Detections,
    samples: Sequence[Sample],
    classes: Sequence[str],
    limit: int | None = None,
    *,
    voc_iou: float = 0.5,
) -> Matches:
    """The match table of `detections` on one or more `samples`. The order of the detections makes no difference.

    As in COCO, `limit` holds for each class of each image. `voc_iou` is the threshold of VOC's rule.
    """
    limit = detection_limit(samples) if limit is None else limit
    order = _canonical_order(detections, samples)
    keys = (detections.images * len(classes) + detections.labels)[order]
    if np.bincount(keys).max(initial=0) > limit:
        kept = _places(keys) < limit
        order, keys = order[kept], keys[kept]
    boxes, scores = detections.boxes.take(order, axis=0), detections.scores[order]

    images = np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples])
    labels, object_boxes, areas, crowd, difficult = (
        np.concatenate([getattr(sample, column) for sample in samples])
        for column in ("labels", "boxes", "areas", "crowd", "difficult")
    )
    optional = np.where(crowd | difficult, EVERY_RULE, outside(areas))
    pairs = overlaps(boxes, keys, object_boxes, images * len(classes) + labels, crowd)

    hit, excused, finders = _coco_rules(pairs, keys, optional, crowd)
    ignored = excused | (outside(boxes[:, 2] * boxes[:, 3]) & ~hit)
    voc_hits, voc_ignored = _voc_rule(pairs, voc_iou, crowd | difficult)
    hit[voc_hits] |= VOC_RULE
    ignored[voc_ignored] |= VOC_RULE
    found = np.zeros(len(labels), bool)
    found[pairs.objects[finders]] = scores[pairs.detections[finders]] >= CONFIDENT
    return Matches(
        tuple(sample.name for sample in samples),
        tuple(classes),
        limit,
        Ranked(detections.images[order], detections.labels[order], boxes, scores, hit, ignored),
        Objects(images, labels, object_boxes, crowd, optional, found),
    )


def _canonical_order(detections: Detections, samples: Sequence[Sample]) -> Ints:
    """By class, falling score, image id (as pycocotools breaks ties), falling area, then box.

    One integer sort does nearly all of it; a lexsort is far slower.
    """
    by_id = np.argsort(sorted(range(len(samples)), key=image_ids(samples).__getitem__))
    levels, level = np.unique(-detections.scores, return_inverse=True)
    keys = (detections.labels * len(levels) + level) * len(samples) + by_id[detections.images]
    order = np.argsort(keys)
    keys = keys[order]
    repeats = np.flatnonzero(keys[1:] == keys[:-1])
    tied = np.union1d(repeats, repeats + 1)
    left, top, width, height = detections.boxes[order[tied]].T
    order[tied] = order[tied][np.lexsort((height, width, top, left, -width * height, keys[tied]))]
    return order


def _places(keys: Ints) -> Ints:
    """For each entry, how many earlier ones have its key."""
    counts = np.bincount(keys)
    places = np.empty_like(keys)
    places[_stable_order(keys)] = np.arange(len(keys)) - np.repeat(counts.cumsum() - counts, counts)
    return places


def _stable_order(keys: Ints) -> Ints:
    """A stable argsort of small whole numbers, through numpy's vectorised plain sort."""
    return np.sort(keys * len(keys) + np.arange(len(keys))) % max(len(keys), 1)


def _coco_rules(pairs: Overlaps, keys: Ints, optional: Masks, crowd: Flags) -> tuple[Masks, Masks, Ints]:
    """Greedy matching under all of COCO's rules at once.

    By falling score, a detection takes the free object that it overlaps most (the last of equals), and settles for
    an optional one only if it gets no other. Each turn serves the next pair of every image and class together.

    Returns the rules under which each detection took a counted object, those under which it took an optional one,
    and the pairs that are hits at IoU 0.5.
    """
    close = np.flatnonzero(pairs.iou >= IOU_THRESHOLDS[0])[::-1]
    close = close[np.lexsort((-pairs.iou[close], pairs.detections[close]))]
    turn = _places(keys[pairs.detections[close]])
    close = close[_stable_order(turn)]
    ends = np.bincount(turn).cumsum().tolist()
    turns = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    detections, objects = pairs.detections[close], pairs.objects[close]
    passed = PASSED[np.searchsorted(IOU_THRESHOLDS, pairs.iou[close], side="right")]
    exclusive = np.where(crowd[objects], 0, EVERY_RULE)  # a crowd takes any number of detections
    served, taken = np.zeros(len(keys), np.int64), np.zeros(len(crowd), np.int64)

    def serve(allowed: Masks) -> Masks:
        for now in turns:
            allowed[now] &= ~(served[detections[now]] | taken[objects[now]])
            served[detections[now]] |= allowed[now]
            taken[objects[now]] |= allowed[now] & exclusive[now]
        return allowed

    won = serve(passed & ~optional[objects])
    hit = served.copy()
    serve(passed & optional[objects])
    return hit, served & ~hit, close[won & IOU50_RULE != 0]


def _voc_rule(pairs: Overlaps, threshold: float, optional: Flags) -> tuple[Ints, Ints]:
    """The hits and the ignored detections. Each looks only at the object that it overlaps most, free or not."""
    close = np.flatnonzero(pairs.voc_iou >= threshold)
    close = close[np.lexsort((-pairs.voc_iou[close], pairs.detections[close]))]
    best = close[np.diff(pairs.detections[close], prepend=-1) != 0]
    detections, objects = pairs.detections[best], pairs.objects[best]
    firsts = np.unique(objects, return_index=True)[1]
    return detections[firsts[~optional[objects[firsts]]]], detections[optional[objects]]
