"""Commands on datasets and predictions files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shipbench
from shipbench.cli.options import DATA, Data, Json, Part, Voc, show


def evaluate(
    predictions: Annotated[Path, Argument(metavar="PRED")],
    data: Data,
    split: Part = "test",
    voc: Voc = None,
    as_json: Json = False,
) -> None:
    """Score a predictions file, or a run such as OUTPUT/ROW."""
    show(shipbench.evaluate(predictions, data, split, voc=voc), as_json)


def compare(
    a: Annotated[Path, Argument(metavar="PRED_A")],
    b: Annotated[Path, Argument(metavar="PRED_B")],
    data: Data,
    split: Part = "test",
    voc: Voc = None,
    resamples: Annotated[int, Option(metavar="N")] = 1000,
    seed: Annotated[int, Option(metavar="N", min=0, help="Of the resampling.")] = 0,
    as_json: Json = False,
) -> None:
    """B minus A, with 95% intervals from a paired bootstrap."""
    show(shipbench.compare(a, b, data, split, voc=voc, resamples=resamples, seed=seed), as_json)


def audit(
    data: Annotated[str, Argument(metavar="D", help=DATA)],
    pictures: Annotated[Path | None, Option(metavar="DIR", help="Draw each leaking pair into DIR.")] = None,
    as_json: Json = False,
) -> None:
    """Count a dataset, and find its label problems and leaks."""
    show(shipbench.audit(data, pictures=pictures), as_json)


def split(
    data: Annotated[str, Argument(metavar="D", help=DATA)],
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    policy: Annotated[
        str, Option("--split", metavar="S", help="default, given, or a ratio such as 7:2:1.")
    ] = "default",
    seed: Annotated[int, Option(metavar="N")] = 0,
) -> None:
    """Export a split as a small file to share."""
    made = shipbench.split(data, policy, seed=seed, out=out)
    print(f"{out}: {len(made.train)} train, {len(made.val)} val, {len(made.test)} test; split {made.fingerprint}")


def fetch(name: Annotated[str, Argument(help="A known dataset: ssdd or sar-ship-dataset.")]) -> None:
    """Download a dataset into the cache, and check it."""
    print(shipbench.fetch(name))
