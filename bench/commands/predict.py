"""`shipbench.predict`."""

import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd
from PIL import Image

from shipbench.commands.predict_folder import BOXES, PredictFolder, picture_names
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import find_images, read_image
from shipbench.inference.devices import pick_device
from shipbench.inference.predictor import recorded_predictor
from shipbench.records.folder import find_run, read
from shipbench.records.schema import RECORD, RunRecord
from shipbench.reports.pictures import annotate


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
    pictures = picture_names([path.stem for path in paths])
    folder = None if out is None else PredictFolder(Path(out), [BOXES, *pictures], [*map(Path, sources)], paths)
    record = find_run(run)
    predictor = recorded_predictor(record, pick_device(device))
    predictor.limits = replace(predictor.limits, score=score)
    model = read(RunRecord, record / RECORD).model
    assert model is not None

    rows: list[tuple[object, ...]] = []
    for path, picture in zip(paths, pictures, strict=True):
        pixels = read_image(path)
        [found] = predictor([pixels])
        names = [model.classes[label] for label in found.labels]
        rows += zip([str(path)] * len(names), names, found.scores.tolist(), found.boxes.round(2).tolist(), strict=True)
        if folder is not None:
            captions = [f"{name} {score:.2f}" for name, score in zip(names, found.scores, strict=True)]
            Image.fromarray(annotate(pixels, found.boxes, captions)).save(jpeg := io.BytesIO(), "JPEG", quality=92)
            folder.write(picture, jpeg.getvalue())
    table = pd.DataFrame(rows, columns=["file_name", "category_name", "score", "bbox"])
    if folder is not None:
        folder.write(BOXES, table.to_json(orient="records").encode())
    return table
