"""Which split the names of folders and files speak of."""

import re
from collections import defaultdict
from collections.abc import Collection

PART_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SUBSET_WORDS = ("inshore", "offshore")
FILLER = re.compile(r"(jpeg)?images?|imgs?|labels?|annotations?|data|(data)?set|split")


def words(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower())


def parts_in(name: str) -> set[str]:
    return {PART_WORDS[word] for word in words(name) if word in PART_WORDS}


def part_of(key: str) -> str | None:
    """The split that a path's folders mention, as in `train/images/x.jpg` and `images/val2017/x.jpg`."""
    named = [parts for folder in key.split("/")[:-1] if len(parts := parts_in(folder)) == 1]
    return named[-1].pop() if named else None


def folder_of(key: str) -> str:
    return key.rpartition("/")[0]


def folder_parts(folders: Collection[str], labelled: Collection[str]) -> dict[str, str | None]:
    """The split of each of a dataset's folders, of which `labelled` hold labelled images.

    `val2017` and `test_images` name a split. A name with other words may be a class's, as `training_ship` is. It counts
    only beside its like (`ssdd_train`, `ssdd_test`), or where such names put every labelled image in a split.
    """
    paths = {folder: [named for name in folder.split("/") if (named := _named(name))] for folder in folders}
    above, siblings = defaultdict(set), defaultdict(set)
    for path in paths.values():
        for part, rest in path[1:]:
            above[part, rest].add(path[0][0])
    classes = {named for named, outer in above.items() if len(outer) > 1}  # as in `train/train` and `test/train`
    paths = {folder: path[:1] + [named for named in path[1:] if named not in classes] for folder, path in paths.items()}
    for part, rest in {named for path in paths.values() for named in path}:
        siblings[rest].add(part)
    sure = {
        folder: next((part for part, rest in reversed(path) if not rest or len(siblings[rest]) > 1), None)
        for folder, path in paths.items()
    }
    likely = {folder: sure[folder] or (path[-1][0] if path else None) for folder, path in paths.items()}
    reached = {likely[folder] for folder in labelled}
    is_whole = None not in reached and (len(reached) > 1 or reached == {*likely.values()} or not any(sure.values()))
    parts = likely if is_whole else sure
    both = None if "train" in parts.values() else "train"
    return {folder: both if part == "trainval" else part for folder, part in parts.items()}


def _named(name: str) -> tuple[str, tuple[str, ...]] | None:
    """The split that a name mentions, and its other words."""
    found = words(re.sub(r"(?i)(?<=[a-z])(set|split)\b", "", name))
    parts = {PART_WORDS.get(word, word) for word in found if word in PART_WORDS or word == "trainval"}
    rest = tuple(word for word in found if word not in (*PART_WORDS, "trainval") and not FILLER.fullmatch(word))
    if parts == {"train", "val"}:
        return "trainval", rest
    return (parts.pop(), rest) if len(parts) == 1 else None
