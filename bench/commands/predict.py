"""`shipbench.predict`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd
from PIL import Image

from shipbench.datasets.atomic import replacing
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import find_images, read_image
from shipbench.inference.devices import pick_device
from shipbench.inference.predictor import recorded_predictor
from shipbench.records.folder import find_run, read
from shipbench.records.schema import RECORD, RunRecord
from shipbench.reports.pictures import annotate

BOXES = "boxes.json"


def predict(
    run: str | Path,
    images: str | Path | Iterable[str | Path],
    *,
    out: str | Path | None = None,
    score: float = 0.25,
    device: str = "auto",
) -> pd.DataFrame:
    """A row for each box that a run finds in image files or folders, at `score` or above.

    Its columns are `file_name`, `category_name`, `score` and `bbox` (left, top, width, height). If `out` is given, that
    folder gets them as `boxes.json`, and an annotated copy of each image.
    """
    if not 0 <= score <= 1:
        raise InputError(f"--score: {score} is not between 0 and 1.")
    sources = [images] if isinstance(images, str | Path) else list(images)
    paths = list(dict.fromkeys(find_images(sources)))
    folder = None if out is None else _usable(Path(out), [*map(Path, sources)], paths)
    record = find_run(run)
    predictor = recorded_predictor(record, pick_device(device))
    predictor.limits = replace(predictor.limits, score=score)
    model = read(RunRecord, record / RECORD).model
    assert model is not None

    rows: list[tuple[object, ...]] = []
    seen: Counter[str] = Counter()
    for path in paths:
        pixels = read_image(path)
        [found] = predictor([pixels])
        names = [model.classes[label] for label in found.labels]
        rows += zip([str(path)] * len(names), names, found.scores.tolist(), found.boxes.round(2).tolist(), strict=True)
        if folder is not None:
            seen.update([name := path.stem.casefold()])  # two folders may each hold a 001.jpg
            captions = [f"{name} {score:.2f}" for name, score in zip(names, found.scores, strict=True)]
            picture = folder / f"{path.stem}.boxes{seen[name] if seen[name] > 1 else ''}.jpg"
            Image.fromarray(annotate(pixels, found.boxes, captions)).save(picture, quality=92)
    table = pd.DataFrame(rows, columns=["file_name", "category_name", "score", "bbox"])
    if folder is not None:
        with replacing(folder / BOXES) as partial:
            table.to_json(partial, orient="records", lines=False)
    return table


def _usable(out: Path, sources: list[Path], images: list[Path]) -> Path:
    """The folder, made. Among the images, the pictures would become part of a dataset, and inputs of the next call."""
    target = out.resolve()
    homes = {image.parent.resolve() for image in images}
    # A loose file in the current folder does not make all below that folder a dataset.
    closed = {source.resolve() for source in sources} | (homes - {Path.cwd()})
    if target in homes or any(target.is_relative_to(folder) for folder in closed):
        raise InputError(f"{out} is among the images, whose folders are never written to. Give another --out.")
    out.mkdir(parents=True, exist_ok=True)
    return out
