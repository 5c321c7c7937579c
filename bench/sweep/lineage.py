"""Which images a shipbench run's weights have seen, so that no test image is scored by weights that learnt from it."""

import json
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from shipbench.datasets.copies.finding import content_digests, sharing_ground
from shipbench.datasets.dataset import Sample
from shipbench.datasets.errors import InputError, InputWarning, and_more
from shipbench.datasets.opening import open_dataset
from shipbench.records.folder import read, tested_images
from shipbench.records.schema import DIGITS, RECORD, RunRecord


def short_digests(samples: Sequence[Sample]) -> dict[str, str]:
    return {name: digest[:DIGITS] for name, digest in content_digests(samples).items()}


def trained_on(weights: Path) -> frozenset[str]:
    """The digests of the images that these weights, and those that they began from, learnt from."""
    with suppress(SafetensorError, OSError), safe_open(weights, "np") as file:
        return frozenset(json.loads((file.metadata() or {}).get("shipbench", "{}")).get("trained_on", ()))
    return frozenset()


def refuse_seen(weights: Path, test: Sequence[Sample], train: Sequence[Sample], remedy: str) -> None:
    """What the weights share with `test` only by way of `train` is the split's own leak, which every table states."""
    record = read(RunRecord, weights.with_name(RECORD)) if weights.with_name(RECORD).is_file() else None
    digests, allowed = trained_on(weights), set(short_digests(train).values())
    if not digests and record and record.start != "external":
        seen = _not_held_out(weights.parent, record, test)
    elif others := digests - allowed:
        seen = _among(test, others)
        if not seen and (learnt := _among(_dataset_of(record), others)):
            known = set(sharing_ground(test, train)) if train else set()
            seen = [sample for sample in sharing_ground(test, learnt) if sample not in known]
    else:
        return
    if seen:
        raise InputError(
            f"{weights} was trained on ground that {len(seen):,} of these {len(test):,} test images show: "
            f"{seen[0].name}{and_more(seen)}. {remedy}"
        )


def _among(samples: Sequence[Sample], digests: Collection[str]) -> list[Sample]:
    own = short_digests(samples)
    return [sample for sample in samples if own.get(sample.name) in digests]


def _dataset_of(record: RunRecord | None) -> Sequence[Sample]:
    """A run's images, if they can still be found."""
    with suppress(InputError):
        return open_dataset(record.data).samples if record and record.data else ()
    return ()


def _not_held_out(run: Path, record: RunRecord, test: Sequence[Sample]) -> list[Sample]:
    """A version 1 record does not list its training images: they may be any that it was not tested on."""
    images, tested = short_digests(_dataset_of(record)), tested_images(run)
    held_out = {images.get(name) for name in tested}
    seen = _among(test, set(images.values()) - held_out) if tested else []
    if not seen:
        message = f"{run} does not list its training images, so they may share ground with these test images."
        warnings.warn(message, InputWarning, stacklevel=2)
    return seen
