"""What an output folder and a pack keep of a run on an extra test set."""

from collections.abc import Sequence

from shipbench.datasets.atomic import replacing, write_whole
from shipbench.datasets.dataset import Detections, Sample
from shipbench.datasets.predictions import read_predictions, write_predictions
from shipbench.evaluation.matching import Matches, match
from shipbench.evaluation.metrics import METRICS
from shipbench.evaluation.scores import score
from shipbench.records.folder import OutputFolder, file_digest, write
from shipbench.records.job import Extra
from shipbench.records.schema import MATCHES, PREDICTIONS, SCORES, WEIGHTS, ExtraScores, Manifest


def store_extra(folder: OutputFolder, extra: Extra, key: str, found: Detections) -> None:
    """The scores come last, and vouch for the rest. Another dataset's intervals need its match table too."""
    into, table = folder.extra(extra.key, key), match(found, extra.samples, extra.classes)
    write_predictions(found, extra.samples, extra.classes, into / PREDICTIONS)
    if extra.corruption is None:
        with replacing(into / MATCHES) as partial:
            table.without_boxes().save(partial, compressed=True)
    files = {name: file_digest(into / name) for name in (PREDICTIONS, MATCHES) if (into / name).exists()}
    write(ExtraScores(weights=folder.record(key).files[WEIGHTS], scores=_scores(table), files=files), into / SCORES)


def pack_extras(
    source: OutputFolder,
    packed: OutputFolder,
    manifest: Manifest,
    key: str,
    truth: tuple[Sequence[Sample], Sequence[str]],
    relabelled: Sequence[Sample] | None,
) -> None:
    """Without predictions. Where the test images are `relabelled`, their corrupted copies are scored again."""
    for test in (*manifest.other_sets, *manifest.corrupted_sets):
        home, into = source.extra(test.key, key), packed.extra(test.key, key)
        is_rescored = relabelled is not None and test in manifest.corrupted_sets
        if kept := source.extra_scores(test.key, key, None if is_rescored else [MATCHES]):
            files, scores = {name: digest for name, digest in kept.files.items() if name == MATCHES}, kept.scores
            for name in files:
                write_whole(into / name, (home / name).read_bytes())
            if relabelled is not None and is_rescored:
                found = read_predictions(home / PREDICTIONS, *truth)
                scores = _scores(match(found, relabelled, truth[1], manifest.detections))
            write(ExtraScores(weights=kept.weights, scores=scores, files=files), into / SCORES)


def _scores(table: Matches) -> dict[str, float | None]:
    scores = score(table)
    return {metric: scores[metric] for metric in METRICS}
