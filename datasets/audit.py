"""What a dataset holds, what is wrong with its labels, and which images leak between its splits."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shipbench.datasets.copies.finding import find_copies
from shipbench.datasets.copies.objects import count_distinct, shown
from shipbench.datasets.copies.pairs import Pair, list_pairs
from shipbench.datasets.dataset import OBJECT_FIELDS, Dataset, Problem, Sample
from shipbench.datasets.splits import advice

SMALL, LARGE = 32**2, 96**2  # COCO's size ranges
PICTURES = 3  # for each held-out image
BLIND_SPOTS = (
    "overlaps under about 40 pixels wide, unless names or a third image place them",
    "thin overlaps and small chips of a large scene, which is searched at 0.7 megapixels",
    "copies turned by other than quarter turns",
    "changed copies of a nearly blank image",
    "open sea at another time or polarisation",
    "labels that are well formed but wrong or missing",
)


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
    groups: tuple[tuple[str, ...], ...]  # of two or more images that are of one scene; the largest first
    seen: int  # test objects that lie wholly on ground that a training image shows
    distinct: int  # objects, each counted once however many images show it
    dropped: int  # training images that share ground with a test image
    advice: str | None  # what a fresh split would keep, where those are most of them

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
            "copies": [pair.as_json() for pair in self.crossing],
            "seen_objects": self.seen,
            "distinct_objects": self.distinct,
            "groups": [list(group) for group in self.groups],
            "problems": [dict(vars(problem)) for problem in self.problems],
            "cannot_see": list(BLIND_SPOTS),
        }

    def conclusion(self) -> list[str]:
        """Whether the split that the files give leaks, and what the default one does about it."""
        if not self.searched and not self.leaks:
            return ["No image is on disk, so shared ground could not be searched for."]
        if not self.test_split or "train" not in self.splits:
            grouped = sum(map(len, self.groups))
            scenes = f"{grouped:,} images share ground, in {len(self.groups):,} groups that a split keeps together."
            return [f"The files give no split to check. {scenes if grouped else 'No two images share ground.'}"]
        test, train = self.splits[self.test_split], self.splits["train"]
        if not (leaks := self.leaks):
            return [f"No leak: no {self.test_split} image shares ground with a training image."]
        identical = {pair.first for pair in leaks if pair.kind == "identical"}
        return [
            f"Leak: {len({pair.first for pair in leaks}):,} of {test.images:,} {self.test_split} images share ground "
            f"with a training image ({len(identical):,} with the same bytes). {self.seen:,} of the "
            f"{test.boxes:,} {self.test_split} objects lie wholly on ground that training has seen.",
            f"The default split drops {self.dropped:,} of the {train.images:,} training images for it."
            + (f" {self.advice}" if self.advice else ""),
        ]

    def summary(self) -> tuple[str, ...]:
        """A few plain sentences, the conclusion first."""
        sizes = ", ".join(f"{name} {c.images:,} images and {c.boxes:,} boxes" for name, c in self.splits.items())
        sentences = [*self.conclusion(), f"{self.name} ({self.label_set} labels), as given: {sizes}."]
        if self.groups:
            sentences.append(f"The boxes show {self.distinct:,} distinct objects.")
        others = Counter((pair.first_split, pair.second_split) for pair in self.pairs)
        others.pop((self.test_split or "", "train"), None)
        if others:
            places = (
                f"{n:,} within {a}" if a == b else f"{n:,} between {a} and {b}" for (a, b), n in sorted(others.items())
            )
            sentences.append(f"{'Other pairs' if self.leaks else 'Pairs'} that share ground: {', '.join(places)}.")
        kinds = ", ".join(f"{kind} ({n:,})" for kind, n in Counter(problem.kind for problem in self.problems).items())
        sentences.append(f"Problems in the files: {kinds}." if kinds else "No problem was found in the label files.")
        if serious := list(dict.fromkeys(problem.file for problem in self.problems if problem.serious)):
            more = f" and {len(serious) - 5:,} more" if len(serious) > 5 else ""
            sentences.append(f"Scores are affected by {', '.join(serious[:5])}{more}.")
        sentences.append(f"The audit cannot see {'; '.join(BLIND_SPOTS[:-1])}; or {BLIND_SPOTS[-1]}.")
        return tuple(sentences)

    def text(self) -> str:
        """The terminal's view."""
        *findings, blind = self.summary()
        row = "{:<8}{:>9}{:>9}{:>13}{:>9}{:>9}{:>9}  {}".format
        lines = [
            *findings,
            "",
            row("split", "images", "boxes", "backgrounds", "small", "medium", "large", "median box"),
        ]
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
        crossing = [f"{p.first_split} {p.first}, {p.second_split} {p.second}: {p.relation()}" for p in self.crossing]
        lines += _topic(f"Shared ground across splits ({len(crossing):,})", crossing, most=10)
        groups = [f"{len(group)} images: {', '.join(group[:6])}{', ...' * (len(group) > 6)}" for group in self.groups]
        lines += _topic(f"Scenes of several images ({len(groups):,})", groups, most=5)
        return "\n".join([*lines, "", blind])


def audit(dataset: Dataset) -> Audit:
    """Count, check and search a dataset. Every image is decoded the first time; later the cache answers."""
    samples = dataset.samples
    copies = find_copies(dataset)
    test_split = next((name for name in ("test", "val") if name in dataset.splits), None)
    train, test = dataset.splits.get("train", ()), dataset.splits.get(test_split or "", ())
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
        pairs=tuple(list_pairs(dataset, copies)),
        test_split=test_split,
        searched=len(copies.digests),
        groups=tuple(sorted((tuple(sorted(group)) for group in groups if len(group) > 1), key=len, reverse=True)),
        seen=int(shown(copies, test, train).sum()),
        distinct=count_distinct(copies, samples),
        dropped=len(copies.touching([sample.name for sample in test], [sample.name for sample in train])),
        advice=advice(dataset, copies),
    )


def draw_leaks(audit: Audit, dataset: Dataset, folder: Path) -> list[Path]:
    """Write pictures of the pairs that span two splits, the closest first, and a few for each held-out image."""
    from shipbench.datasets.leak_pictures import draw_pairs

    drawn, pairs = Counter[str](), []
    for pair in audit.crossing:
        drawn[pair.first] += 1
        pairs += [pair] * (drawn[pair.first] <= PICTURES)
    return draw_pairs(pairs, dataset, folder)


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


def _topic(title: str, entries: Sequence[str], most: int = 200) -> list[str]:
    rest = [f"... and {len(entries) - most:,} more, which --json lists"] if len(entries) > most else []
    return ["", f"{title}:", *(f"  {entry}" for entry in (*entries[:most], *rest))] if entries else []
