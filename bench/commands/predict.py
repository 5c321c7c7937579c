"""`shipbench.predict`."""

import io
import json
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from pydantic import ValidationError

from shipbench.commands.predict_folder import BOXES, MAP, PredictFolder, picture_names
from shipbench.datasets.arrays import as_image
from shipbench.datasets.errors import InputError, InputWarning, and_more
from shipbench.datasets.georeference import placing, polygons
from shipbench.datasets.headers import read_header
from shipbench.datasets.images import find_images, open_image
from shipbench.datasets.windows import Framing
from shipbench.inference.devices import pick_device
from shipbench.inference.predictor import recorded_predictor
from shipbench.inference.seams import ImageDetections
from shipbench.records.folder import find_run, read
from shipbench.records.job import Progress
from shipbench.records.schema import RECORD, RunRecord
from shipbench.reports.overview import overview
from shipbench.reports.pictures import annotate
from shipbench.studies.recipe import Recipe
from shipbench.sweep.progress import Display, make_console

Source = str | os.PathLike[str] | NDArray[Any]
COLUMNS = ["file_name", "category_name", "score", "bbox"]
FAR = 6  # an image that is shrunk this many times and gives no box may be a scene
PLAIN_PICTURE = 1024  # a scene up to this side needs no close-ups


class Input(NamedTuple):
    name: str
    image: Path | NDArray[Any]
    height: int
    width: int


def predict(
    run: str | Path,
    images: Source | Iterable[Source],
    *,
    out: str | Path | None = None,
    score: float = 0.25,
    device: str = "auto",
    scale: float | None = None,
    bands: str | int | Sequence[str | int] | None = None,
) -> pd.DataFrame:
    """A row for each box that a run finds in image files, folders or RGB arrays, at `score` or above.

    Its columns are `file_name` (such as `array-0`), `category_name`, `score` and `bbox` (left, top, width, height). If
    `out` is given, that folder gets them as `boxes.json`, a picture of each image, and `boxes.geojson` if an image is
    georeferenced. `scale` and `bands` replace the run's own.
    """
    if not 0 <= score <= 1:
        raise InputError(f"--score: {score} is not between 0 and 1.")
    changes = _changes(scale, bands)
    sources = _listed(images)
    inputs = _inputs(sources)
    paths = [one.image for one in inputs if isinstance(one.image, Path)]
    places = {} if out is None else {str(path): place for path in paths if (place := placing(path))}
    pictures = picture_names([Path(one.name).stem for one in inputs])
    given = [Path(source) for source in sources if not isinstance(source, np.ndarray)]
    files = [BOXES, *[MAP] * bool(places), *pictures]
    folder = None if out is None else PredictFolder(Path(out), files, given, paths)
    record = find_run(run)
    predictor = recorded_predictor(record, pick_device(device))
    predictor.limits = replace(predictor.limits, score=score)
    predictor.framing = framing = replace(predictor.framing, **changes)
    model = read(RunRecord, record / RECORD).model
    assert model is not None

    display, features = Display(make_console()), list[dict[str, object]]()
    rows: list[tuple[object, ...]] = []
    with display.bars:
        found = predictor.find(
            [one.image for one in inputs],
            lambda done: display.update(record.name, Progress("predicting", done, len(inputs))),
        )
        for done, (one, own, picture) in enumerate(zip(inputs, found, pictures, strict=True)):
            names = [model.classes[label] for label in own.labels]
            new = list(zip([one.name] * len(names), names, own.scores.tolist(), own.boxes.tolist(), strict=True))
            rows += new
            if one.name in places:
                features += map(_feature, new, polygons(own.boxes, places[one.name]))
            if folder is not None:
                display.update(record.name, Progress("drawing", done, len(inputs)))
                folder.write(picture, _picture(one, own, names, framing))
    _warn_of_shrinking([one for one, own in zip(inputs, found, strict=True) if not len(own.scores)], framing)
    table = pd.DataFrame(rows, columns=COLUMNS)
    if folder is not None:
        folder.write(BOXES, table.to_json(orient="records").encode())
        if places:
            folder.write(MAP, json.dumps({"type": "FeatureCollection", "features": features}).encode())
        else:
            folder.remove(MAP)
    return table


def _changes(scale: float | None, bands: object) -> dict[str, Any]:
    """To the run's framing, checked as a recipe's keys are."""
    try:
        asked = Recipe.model_validate({"scale": scale, "bands": bands})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{first['loc'][0]}: {first['msg']}.") from error
    return ({"scale": asked.scale, "whole_up_to": 0} if scale else {}) | (
        {"bands": asked.bands} if bands is not None else {}
    )


def _listed(images: Source | Iterable[Source]) -> list[Source]:
    is_batch = isinstance(images, np.ndarray) and images.ndim == 4
    is_one = isinstance(images, str | os.PathLike | np.ndarray) or not isinstance(images, Iterable)
    sources: list[Any] = [images] if is_one and not is_batch else list(images)  # type: ignore[arg-type]
    for source in sources:
        if not isinstance(source, str | os.PathLike | np.ndarray):
            raise InputError(f"images: {type(source).__name__} is no path or array. Convert it with numpy.asarray.")
    return sources


def _inputs(sources: Sequence[Source]) -> list[Input]:
    """Each file once. An array is named by its place among the sources."""
    inputs: dict[object, Input] = {}
    for index, source in enumerate(sources):
        if isinstance(source, np.ndarray):
            array = as_image(source, name := f"array-{index}")
            inputs[index] = Input(name, array, array.shape[0], array.shape[1])
            continue
        for path in find_images([Path(source)]):
            header = read_header(path)
            inputs[path] = Input(str(path), path, header.height, header.width)
    return list(inputs.values())


def _feature(row: tuple[str, str, float, list[float]], geometry: object) -> dict[str, object]:
    """A GIS shows plain fields better than a list."""
    fields = zip([*COLUMNS[:3], "left", "top", "width", "height"], [*row[:3], *row[3]], strict=True)
    return {"type": "Feature", "geometry": geometry, "properties": dict(fields)}


def _picture(one: Input, found: ImageDetections, names: Sequence[str], framing: Framing) -> bytes:
    captions = [f"{name} {score:.2f}" for name, score in zip(names, found.scores, strict=True)]
    with open_image(one.image, framing.bands, framing.stretch) as image:
        if framing.is_scene(one.height, one.width) and max(one.height, one.width) > PLAIN_PICTURE:
            picture = overview(image, found.boxes, captions)
        else:
            picture = Image.fromarray(annotate(image.read(), found.boxes, captions))
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=92)
    return jpeg.getvalue()


def _warn_of_shrinking(empty: Sequence[Input], framing: Framing) -> None:
    whole = [one for one in empty if not framing.is_scene(one.height, one.width)]
    if far := [one for one in whole if max(one.height, one.width) >= FAR * framing.size]:
        message = (
            f"{far[0].name}{and_more(far)} gave no box, and was shrunk whole to {framing.size} px. If its objects are "
            "small, give --scale to predict in windows: 1 keeps its resolution."
        )
        warnings.warn(message, InputWarning, stacklevel=3)
