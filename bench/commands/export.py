"""`shipbench.export`."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import torch

from shipbench.baselines.detector import Detector, Limits
from shipbench.baselines.errors import ModelError
from shipbench.datasets.atomic import replacing
from shipbench.datasets.dataset import Pixels
from shipbench.datasets.errors import InputError
from shipbench.datasets.images import find_images, open_image
from shipbench.datasets.windows import Framing, around
from shipbench.exports.check import Agreement, Mismatch, agreement, stock_boxes
from shipbench.exports.graph import WholeImage, write_graph
from shipbench.inference.inputs import round_up
from shipbench.inference.predictor import Predictor, canvas, limits_of, recorded_detector
from shipbench.records.folder import OutputFolder, find_run
from shipbench.records.job import spread
from shipbench.records.keys import is_installed, is_ours, runtime_versions
from shipbench.records.run_framing import framing_of

Format = Literal["ultralytics", "mmdet", "onnx"]
LIBRARIES = {"ultralytics": "Ultralytics", "mmdet": "MMDetection", "onnx": "ONNX Runtime"}
SUFFIXES = {"ultralytics": ".pt", "onnx": ".onnx"}
IMAGES = 4


@dataclass(frozen=True)
class Exported:
    """What `shipbench.export` wrote, and how well it agreed with the run."""

    path: Path
    format: Format
    agreement: Agreement
    notes: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path)}

    def text(self) -> str:
        same = self.agreement
        checked = (
            f"{self.path}: {LIBRARIES[self.format]} gave our {same.boxes} best boxes on {same.images} images, within "
            f"{same.pixels:.2f} px and {same.score:.4f} in score."
        )
        return "\n".join([checked, *self.notes])


def export(
    run: str | Path, format: Format, out: str | Path, *, images: Iterable[str | Path] | str | Path | None = None
) -> Exported:
    """Write a run's weights as an Ultralytics `.pt`, a folder for MMDetection, or ONNX from an image to its boxes.

    `out` appears only once the format's own library has given our boxes from it, on `images` or else on some of the
    run's test images.
    """
    path = _free(Path(out).expanduser(), format)
    folder = find_run(run)
    detector, record = recorded_detector(folder)
    assert record.model is not None
    assert record.recipe is not None
    framing, limits = framing_of(folder, record.recipe), limits_of(record)
    pictures, needs = _pictures(folder, images, framing), _users_files(detector)
    try:
        with replacing(path) as partial:
            if format == "onnx":
                same, notes = _as_onnx(detector.eval(), record.model.classes, framing.size, limits, pictures, partial)
            else:
                size = _write_for_library(format, detector, record.model.classes, framing.size, limits, partial)
                # The libraries pad otherwise than we do, so these images need no padding.
                shapes = [canvas(detector, len(one), one.shape[1], size)[::-1] for one in pictures]
                pictures = [np.asarray(cv2.resize(*pair), np.uint8) for pair in zip(pictures, shapes, strict=True)]
                theirs = stock_boxes(format, partial, pictures, list(needs.values()))
                same = agreement(_ours(detector, size, Limits(0, 1, 1000), pictures), theirs, pictures)
                notes = [f"It needs {file} on Python's path." for file in needs]
    except Mismatch as error:
        raise ModelError(f"{path} was not written, since {error}.") from error
    if framing.scale is not None and framing.whole_up_to < max(framing.side, framing.size):
        notes.append(f"This run sees images in windows of {framing.side} px. Give the export one window at a time.")
    return Exported(path, format, same, tuple(notes))


def _free(path: Path, format: str) -> Path:
    if format not in LIBRARIES:
        raise InputError(f"--format: there is no format {format!r}. Choose from: {', '.join(LIBRARIES)}.")
    if format in SUFFIXES and path.suffix != SUFFIXES[format]:
        raise InputError(f"--out: {LIBRARIES[format]} knows its files by their ending. Give NAME{SUFFIXES[format]}.")
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} exists, and is never replaced. Give another --out, or remove it.")
    if format == "onnx":
        runtime_versions("onnxruntime")
    return path


def _pictures(run: Path, images: Iterable[str | Path] | str | Path | None, framing: Framing) -> list[Pixels]:
    """A few images, each as one input's worth, and the first again on its side and cut to a square."""
    files: list[Path] = []
    if images:
        files = find_images([Path(each) for each in ([images] if isinstance(images, str | Path) else images)])
    elif (study := OutputFolder(run.resolve().parents[1])).has_manifest():
        files = list(filter(Path.is_file, map(Path, study.manifest().data.paths.values())))
    if not files:
        raise InputError(f"{run}: its test images are gone. Give --images, to check the export on.")
    pictures = []
    for file in spread(files, IMAGES):
        with open_image(file, framing.bands, framing.stretch) as image:
            sides = image.height, image.width
            pictures.append(image.read(around(sides[1] / 2, sides[0] / 2, framing.span(*sides), *sides)))
    side = min(pictures[0].shape[:2])
    others = pictures[0].transpose(1, 0, 2), pictures[0][:side, :side], pictures[0][: max(1, side // 2)]
    return [np.ascontiguousarray(picture) for picture in (*pictures, *others)]


def _users_files(detector: Detector) -> dict[Path, Path]:
    """The files of the user's own layers, each with the folder that it is imported from."""
    imports = (getattr(detector.network, "settings", {}).get("custom_imports") or {}).get("imports", ())
    names = {type(layer).__module__ for layer in detector.network.modules()}
    files = {}
    for name in sorted(names.union([imports] if isinstance(imports, str) else imports)):
        file = Path(getattr(sys.modules.get(name), "__file__", None) or __file__).resolve()
        if not (is_ours(file) or is_installed(file)):
            files[file] = file.parents[name.count(".") + (file.name == "__init__.py")]
    return files


def _write_for_library(
    format: str, detector: Detector, classes: Sequence[str], size: int, limits: Limits, path: Path
) -> int:
    """Returns the size that the library scales images to. It is imported only for a model of its own."""
    family = {"ultralytics": "shipbench.baselines.ultralytics.", "mmdet": "shipbench.baselines.openmmlab."}[format]
    if not any(kind.__module__.startswith(family) for kind in type(detector).__mro__):
        raise InputError(f"This run's network is none of {LIBRARIES[format]}'s. Export it with --format onnx.")
    if format == "mmdet":
        from shipbench.baselines.openmmlab.export import write_folder

        write_folder(detector, classes, size, limits, path)  # type: ignore[arg-type]
        return size
    from shipbench.baselines.ultralytics.export import write_checkpoint

    write_checkpoint(detector, classes, size := round_up(size, detector.stride), path)  # type: ignore[arg-type]
    return size


def _as_onnx(
    detector: Detector, classes: Sequence[str], size: int, limits: Limits, pictures: list[Pixels], path: Path
) -> tuple[Agreement, list[str]]:
    """A trace fixes whatever a model computes from its input's size in Python. Such a model gets one size of input."""

    def attempt() -> Agreement:
        blank = np.zeros_like(pictures[0])  # the graph must also hold where there is nothing to find
        ours = _ours(detector, size, limits, pictures)
        fullest = pictures[int(np.argmax([len(found.scores) for found in ours]))]
        try:
            write_graph(WholeImage(deepcopy(detector), size, limits), classes, fullest, path)
        except Exception as error:
            raise Mismatch(f"PyTorch cannot write this model as ONNX: {str(error).strip().splitlines()[0]}") from error
        return agreement(ours, stock_boxes("onnx", path, [*pictures, blank])[:-1], pictures)

    with suppress(Mismatch):
        return attempt(), []
    side = detector.min_size = round_up(max(size, detector.min_size), detector.stride)
    return attempt(), [
        f"Its network has a fixed input, so every image is padded to {side} x {side}, unlike in the run."
    ]


def _ours(detector: Detector, size: int, limits: Limits, pictures: Sequence[Pixels]) -> list[Any]:
    predictor = Predictor(deepcopy(detector), size, limits, torch.device("cpu"), "eager")
    found = [predictor([picture])[0] for picture in pictures]
    if not any(len(each.scores) for each in found):
        raise InputError("This run finds no box to check an export with. Train it further, or give other --images.")
    return found
