"""What a dataset holds, what is wrong with its labels, and which images leak between its splits."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np

from shipbench.datasets.copies.finding import find_copies
from shipbench.datasets.copies.links import WHOLE, Copies, Link
from shipbench.datasets.dataset import OBJECT_FIELDS, Dataset, Problem, Sample

SMALL, LARGE = 32**2, 96**2  # COCO's size ranges
PAIRS_PER_LINK = 10_000  # so that thousands of identical tiles do not list millions of pairs
BLIND_SPOTS = (
    "mirrored or rotated copies",
    "crops that were also resized",
    "images that share less than half of their area",
    "changed copies of a nearly blank image",
    "shifted copies under 92 pixels wide or high",
    "changed frames from a fixed camera that took more than 16 of the images",
    "the same place imaged at another time or polarisation",
    "labels that are well formed but wrong or missing",
)


@dataclass(frozen=True, order=True)
class Pair:
    """Two images that share a scene. Across splits, the first is from the one that is held out."""

    first: str
    second: str
    first_split: str
    second_split: str
    kind: str  # "identical", "copy" (re-encoded or resized), "shifted" or "overlapping"
    overlap: float


@dataclass(frozen=True)
class Counts:
    """The size of one split."""

    images: int
    boxes: int
    backgrounds: int  # images with no box
    small: int
    medium: int
    large: int
    difficult: int
    crowd: int
    median_box: tuple[float, float] | None  # width and height in pixels
    classes: dict[str, int]


@dataclass(frozen=True)
class Audit:
    """A dataset's files as they are given, before any split of ours."""

    name: str
    label_set: str
    simulated: bool
    splits: Mapping[str, Counts]
    subsets: Mapping[str, int]
    problems: tuple[Problem, ...]
    pairs: tuple[Pair, ...]
    test_split: str | None  # "test", or "val" where there is none
    searched: int  # images that were on disk, and searched for copies
    groups: tuple[tuple[str, ...], ...]  # of two or more images that copies chain together; the largest first

    @property
    def leaks(self) -> tuple[Pair, ...]:
        """The pairs of a test image and a training image."""
        return tuple(pair for pair in self.pairs if (pair.first_split, pair.second_split) == (self.test_split, "train"))

    @property
    def crossing(self) -> tuple[Pair, ...]:
        """The pairs that span two splits, the closest first."""
        pairs = (pair for pair in self.pairs if pair.first_split != pair.second_split)
        return tuple(sorted(pairs, key=lambda pair: (pair.kind != "identical", -pair.overlap)))

    def as_json(self) -> dict[str, Any]:
        return {
            "dataset": self.name,
            "label_set": self.label_set,
            "simulated": self.simulated,
            "splits": {
                name: {**asdict(counts), "median_box": counts.median_box and list(counts.median_box)}
                for name, counts in self.splits.items()
            },
            "subsets": dict(self.subsets),
            "test_split": self.test_split,
            "leaks": [[pair.first, pair.second] for pair in self.leaks],
            "copies": [dict(vars(pair)) for pair in self.crossing],
            "groups": [list(group) for group in self.groups],
            "problems": [dict(vars(problem)) for problem in self.problems],
            "cannot_see": list(BLIND_SPOTS),
        }

    def summary(self) -> tuple[str, ...]:
        """A few plain sentences."""
        sizes = ", ".join(f"{name} {c.images:,} images and {c.boxes:,} boxes" for name, c in self.splits.items())
        sentences = [f"{self.name} ({self.label_set} labels), as given: {sizes}."]
        if not self.searched:
            sentences.append("No image is on disk, so copies could not be searched for.")
        elif leaks := self.leaks:
            leaked = {pair.first for pair in leaks}
            whole = {pair.first for pair in leaks if pair.overlap >= WHOLE}
            identical = {pair.first for pair in leaks if pair.kind == "identical"}
            sentences.append(
                f"Leak: {len(leaked):,} of {self.splits[leaks[0].first_split].images:,} {self.test_split} images share "
                f"half their area or more with a training image; {len(whole):,} share {WHOLE:.0%} or more, and "
                f"{len(identical):,} have the same bytes. The default split trains on no such copy."
            )
        elif self.test_split and "train" in self.splits:
            sentences.append(f"No {self.test_split} image was found among the training images.")
        others = Counter((pair.first_split, pair.second_split) for pair in self.pairs)
        others.pop((self.test_split or "", "train"), None)
        if others:
            places = (
                f"{n:,} within {a}" if a == b else f"{n:,} between {a} and {b}" for (a, b), n in sorted(others.items())
            )
            sentences.append(f"Pairs of images that share a scene: {', '.join(places)}.")
        kinds = ", ".join(f"{kind} ({n:,})" for kind, n in Counter(problem.kind for problem in self.problems).items())
        sentences.append(f"Problems in the files: {kinds}." if kinds else "No problem was found in the label files.")
        if serious := list(dict.fromkeys(problem.file for problem in self.problems if problem.serious)):
            more = f" and {len(serious) - 5:,} more" if len(serious) > 5 else ""
            sentences.append(f"Scores are affected by {', '.join(serious[:5])}{more}.")
        sentences.append(f"The audit cannot see {'; '.join(BLIND_SPOTS[:-1])}; or {BLIND_SPOTS[-1]}.")
        return tuple(sentences)

    def text(self) -> str:
        """The terminal's view."""
        first, *findings = self.summary()
        row = "{:<8}{:>9}{:>9}{:>13}{:>9}{:>9}{:>9}  {}".format
        lines = [first, "", row("split", "images", "boxes", "backgrounds", "small", "medium", "large", "median box")]
        for name, c in self.splits.items():
            box = "{:.0f} x {:.0f} px".format(*c.median_box) if c.median_box else "-"
            lines.append(row(name, c.images, c.boxes, c.backgrounds, c.small, c.medium, c.large, box))
        classes = sum((Counter(counts.classes) for counts in self.splits.values()), Counter[str]())
        lines += _topic("Boxes by class", [f"{name}: {count:,}" for name, count in classes.items()])
        lines += _topic("Images by subset", [f"{name}: {count:,}" for name, count in self.subsets.items()])
        by_kind = defaultdict(list)
        for problem in sorted(self.problems, key=lambda problem: not problem.serious):
            by_kind[problem.kind].append(f"{problem.file}: {problem.detail}")
        for kind, entries in by_kind.items():
            lines += _topic(f"{kind[0].upper()}{kind[1:]} ({len(entries):,})", entries)
        crossing = [
            f"{pair.first_split} {pair.first}, {pair.second_split} {pair.second}: {pair.kind}"
            + (f", {pair.overlap:.0%} in common" if pair.kind in ("shifted", "overlapping") else "")
            for pair in self.crossing
        ]
        lines += _topic(f"Copies across splits ({len(crossing):,})", crossing, most=30)
        groups = [f"{len(group)} images: {', '.join(group[:6])}{', ...' * (len(group) > 6)}" for group in self.groups]
        lines += _topic(f"Groups of copies, within and across splits ({len(groups):,})", groups, most=10)
        return "\n".join([*lines, "", *findings])


def audit(dataset: Dataset) -> Audit:
    """Count, check and search a dataset. Every image is decoded the first time; later the cache answers."""
    samples = dataset.samples
    copies = find_copies(samples)
    groups = copies.groups([sample.name for sample in samples])
    damaged = [
        Problem("damaged image", Path(file).as_posix().removeprefix(f"{dataset.root}/"), "does not decode", True)
        for file in copies.unreadable.values()
    ]
    return Audit(
        name=dataset.name,
        label_set=dataset.label_set,
        simulated=dataset.simulated,
        splits={name: _count(part, dataset.classes) for name, part in dataset.splits.items()},
        subsets={name: len(members) for name, members in dataset.subsets.items()},
        problems=tuple(sorted([*dataset.problems, *damaged])),
        pairs=tuple(sorted(_pairs(dataset, copies))),
        test_split=next((name for name in ("test", "val") if name in dataset.splits), None),
        searched=len(copies.digests),
        groups=tuple(sorted((tuple(sorted(group)) for group in groups if len(group) > 1), key=len, reverse=True)),
    )


def draw_leaks(audit: Audit, dataset: Dataset, folder: Path) -> list[Path]:
    """Write a picture of each pair that spans two splits, closest first: the two images, with their boxes."""
    from shipbench.datasets.leak_pictures import draw_pairs

    return draw_pairs(audit.crossing, dataset, folder)


def _count(samples: Sequence[Sample], classes: Sequence[str]) -> Counts:
    boxes, labels, areas, crowd, difficult = (
        np.concatenate([getattr(sample, name) for sample in samples]) for name in OBJECT_FIELDS
    )
    small, large = int((areas < SMALL).sum()), int((areas > LARGE).sum())
    width, height = np.median(boxes[:, 2:], axis=0).tolist() if len(boxes) else (0, 0)
    return Counts(
        images=len(samples),
        boxes=len(boxes),
        backgrounds=sum(not len(sample.labels) for sample in samples),
        small=small,
        medium=len(boxes) - small - large,
        large=large,
        difficult=int(difficult.sum()),
        crowd=int(crowd.sum()),
        median_box=(width, height) if len(boxes) else None,
        classes=dict(zip(classes, np.bincount(labels, minlength=len(classes)).tolist(), strict=True)),
    )


def _pairs(dataset: Dataset, copies: Copies) -> Iterator[Pair]:
    order = [name for name in ("test", "val", "train", "all") if name in dataset.splits]
    members = {name: copies.members(sample.name for sample in dataset.splits[name]) for name in order}
    contents = Counter(node for held in members.values() for node, names in held.items() for _ in names)
    identical = [Link(node, node, "identical", 1.0) for node, count in contents.items() if count > 1]
    for link in (*identical, *copies.links):
        for position, first in enumerate(order):
            for second in order[position:]:
                for one, other in {link[:2], link[1::-1]}:
                    ours, theirs = members[first].get(one, ()), members[second].get(other, ())
                    for a, b in _few(ours, theirs):
                        if first != second or a < b:
                            yield Pair(a, b, first, second, link.kind, link.overlap)


def _few(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Every pair or, where those are too many, enough of them to name every image."""
    if len(ours) * len(theirs) <= PAIRS_PER_LINK:
        return product(ours, theirs)
    return chain(product(ours, theirs[:1]), product(ours[:1], theirs[1:]))


def _topic(title: str, entries: Sequence[str], most: int = 200) -> list[str]:
    rest = [f"... and {len(entries) - most:,} more, which --json lists"] if len(entries) > most else []
    return ["", f"{title}:", *(f"  {entry}" for entry in (*entries[:most], *rest))] if entries else []
