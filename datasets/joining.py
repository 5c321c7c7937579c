"""Joining the image and class keys of a predictions file to a dataset's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from shipbench.datasets.coco import source_categories, stem_number
from shipbench.datasets.dataset import Sample
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import stem_of
from shipbench.datasets.formats.coco import plain_id
from shipbench.datasets.formats.draft import class_key
from shipbench.datasets.formats.finder import Finder

Key = int | str | tuple[str] | None  # a 1-tuple holds a class's name, where a bare string might be its id
UNKNOWN = -1


def join_images(keys: set[Key], samples: Sequence[Sample], ignore: Sequence[Sample], named: bool) -> dict[Key, int]:
    """Each key's index among the samples: `len(samples)` for an image to ignore, UNKNOWN for any other.

    One rule serves the whole file, so that an id is never read as a stem here and as an id there. It is the first of
    these that finds every key: the labels' COCO ids, names or file stems, the numbers that stems spell.
    """
    scored = {sample.name for sample in samples}
    others = [sample for sample in ignore if sample.name not in scored]
    attempts = []
    for rule in (_by_name,) if named else (_by_id, _by_name, _by_number):
        found = rule(keys, samples)
        found |= {} if rule is _by_id else _by_path(keys - scored, samples, others)
        rest = {key for key, index in found.items() if index == UNKNOWN}
        if rest and others:
            found |= {key: len(samples) for key, index in rule(rest, others, False).items() if index != UNKNOWN}
        if UNKNOWN not in found.values():
            return found
        attempts.append(found)
    return min(attempts, key=lambda found: list(found.values()).count(UNKNOWN))


def _by_path(keys: set[Key], samples: Sequence[Sample], others: Sequence[Sample]) -> dict[Key, int]:
    """Those keys that end as one image's path does. A stem alone may be that of a training image and a test image."""
    if not (paths := [key for key in keys if isinstance(key, str)]):
        return {}
    finder, placed = Finder([str(sample.path or sample.name) for sample in (*samples, *others)]), dict[Key, int]()
    for path in paths:
        found = finder.find(path)
        scored = [index for index in found if index < len(samples)]
        if found and len(scored) < 2:
            placed[path] = scored[0] if scored else len(samples)
    return placed


def _table(entries: Iterable[Key], unique: bool) -> dict[Key, int]:
    """Key -> position. A key that two images share finds neither."""
    positions = defaultdict(list)
    for position, key in enumerate(entries):
        positions[key].append(position)
    return {key: found[0] for key, found in positions.items() if key is not None and (len(found) == 1 or not unique)}


def _by_id(keys: set[Key], samples: Sequence[Sample], unique: bool = True) -> dict[Key, int]:
    ids = _table((sample.image_id for sample in samples), unique)
    return {key: ids.get(plain_id(key) if isinstance(key, str) else key, UNKNOWN) for key in keys}


def _by_name(keys: set[Key], samples: Sequence[Sample], unique: bool = True) -> dict[Key, int]:
    names = _table((sample.name for sample in samples), unique)
    stems = _table((stem_of(sample.name) for sample in samples), unique)
    return {key: names.get(key, stems.get(stem_of(key), UNKNOWN)) if isinstance(key, str) else UNKNOWN for key in keys}


def _by_number(keys: set[Key], samples: Sequence[Sample], unique: bool = True) -> dict[Key, int]:
    """Ultralytics writes a numeric stem as a number and any other as text, so a file may hold both."""
    numbers = _table((stem_number(stem_of(sample.name)) for sample in samples), unique)
    by_name = _by_name(keys, samples, unique)
    return {key: numbers.get(plain_id(key) if isinstance(key, str) else key, by_name[key]) for key in keys}


def join_classes(
    keys: set[Key], samples: Sequence[Sample], classes: Sequence[str], from_zero: bool, path: Path
) -> dict[Key, int]:
    """Each key's index among the classes, or UNKNOWN."""
    names = {class_key(name): index for index, name in enumerate(classes)}
    plain = {key: plain_id(key) if isinstance(key, str) else key for key in keys}
    numbers = {key for key in plain.values() if isinstance(key, int)}
    source = None if from_zero else source_categories(samples)
    ids: dict[Key, int] = {number: names.get(class_key(name), UNKNOWN) for number, name in (source or {}).items()}
    if len(classes) == 1:
        if len(numbers) < 2 or not numbers - set(ids):  # both 0 and 1 would be two classes
            ids = {0: 0, 1: 0, None: 0, **ids}
        elif not source:
            ids = {min(numbers & {0, 1}, default=0): 0}
    elif not source and numbers:
        first = 0 if from_zero else _first_id(numbers, classes, path)
        ids = {index + first: index for index in range(len(classes))}

    def find(key: Key) -> int:
        if isinstance(key, tuple):
            return names.get(class_key(key[0]), 0 if classes == ("0",) and len(keys) == 1 else UNKNOWN)
        return ids.get(key, names.get(class_key(key), UNKNOWN) if isinstance(key, str) else UNKNOWN)

    return {key: find(plain[key]) for key in keys}


def other_numberings(keys: Sequence[Key], samples: Sequence[Sample], classes: Sequence[str]) -> dict[str, list[int]]:
    """Each key's class by each of the ways in which tools number classes, where that way has a class for every key."""
    ways: dict[str, dict[int, int]] = {
        f"the classes' positions, counted from {first}": {index + first: index for index in range(len(classes))}
        for first in (0, 1)
    }
    source = {key: classes.index(name) for key, name in (source_categories(samples) or {}).items() if name in classes}
    for words, shift in (("", 0), (" plus 1", 1), (" minus 1", -1)):
        ways[f"the labels' ids{words}"] = {key + shift: index for key, index in source.items() if isinstance(key, int)}
    plain = [plain_id(key) if isinstance(key, str) else key for key in keys]
    numbers = [key for key in plain if isinstance(key, int)]
    found = {way: [ids[number] for number in numbers if number in ids] for way, ids in ways.items()}
    return {way: labels for way, labels in found.items() if len(labels) == len(keys)}


def written(key: Key) -> str:
    """A key as a message shows it."""
    return repr(key[0] if isinstance(key, tuple) else key)


def _first_id(numbers: set[int], classes: Sequence[str], path: Path) -> int:
    """Whether category ids count from 0 or from 1, for labels that have no ids of their own."""
    if min(numbers) <= 0:
        return 0
    if max(numbers) >= len(classes):
        return 1
    number = min(numbers)
    raise InputError(
        f"{path}: category {number} is {classes[number - 1]!r} if the ids count from 1, and {classes[number]!r} if "
        'they count from 0. Add a "category_name" to each detection, or give a whole COCO file with its categories.'
    )
