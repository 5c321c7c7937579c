"""A run's key: a hash of all that can change its result. Its code is found by following imports, not by running it."""

import ast
import hashlib
import json
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.metadata import PackageNotFoundError, distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from shipbench.datasets.coco import category_ids, image_ids
from shipbench.datasets.dataset import Split
from shipbench.datasets.errors import InputError
from shipbench.datasets.files import walk
from shipbench.records.folder import cached_digest
from shipbench.records.schema import Model

TRAINER = "shipbench.training.execute"
# These only store or fetch what the key holds by value: a record, a cached fact, the first weights; or only schedule.
UNHASHED = tuple(
    f"shipbench.{name}"
    for name in (
        *("records.folder", "records.keys", "records.schema", "datasets.atomic", "datasets.cache"),
        *("baselines.weights.pins", "baselines.weights.sources", "studies.costs"),
    )
)
# The distributions whose arithmetic a run depends on, by the module that brings them in.
LIBRARIES = {
    "cv2": ("opencv-python", "opencv-python-headless"),
    "effdet": ("effdet", "timm"),
    "mmdet": ("mmdet", "mmengine", "mmcv", "mmcv-lite"),
    "mmyolo": ("mmyolo",),
    "numpy": ("numpy",),
    "PIL": ("pillow",),
    "timm": ("timm",),
    "torch": ("torch", "torchvision"),
    "transformers": ("transformers", "timm"),
    "ultralytics": ("ultralytics",),
}
EXTRAS = {"pytorch": None, "eager": None, "onnxruntime": "onnx", "openvino": "openvino"}


@dataclass(frozen=True)
class Sources:
    """What a model and the trainer are made of."""

    digest: str  # where the files lie does not count, nor do comments, docstrings, layout and the wording of errors
    versions: dict[str, str]  # of the libraries that they import


def run_key(name: str, seed: int, **inputs: Any) -> str:
    """Such as `yolox-tiny-s0-3fa94c1b07de`: also the name of the record's folder."""
    return named_digest(name, [seed, inputs], f"-s{seed}")


def named_digest(name: str, inputs: object, suffix: str = "") -> str:
    """A name for a folder that a person can read, and that changes with `inputs`."""
    digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    label = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[-40:] or "run"
    return f"{label}{suffix}-{digest[:12]}"


def split_identity(split: Split) -> list[object]:
    """Stored predictions name images and classes by id, so a dataset that is exported with other ids needs others."""
    return [split.run_fingerprint, image_ids(split.test), category_ids(split.test, split.dataset.classes)]


def model_identity(model: Model) -> dict[str, Any]:
    """The model with each path cut to its last name, so that a project may move. `sources` has what the paths hold."""

    def placeless(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: placeless(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return list(map(placeless, value))
        return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value

    return model.model_dump(exclude={"folder"}) | {"options": placeless(model.options)}


def sources(model: Model, reads: Sequence[Path] = ()) -> Sources:
    """The trainer's code, the factory's, the files that the options name, and the others that the model `reads`."""
    entry = model.factory.partition(":")[0]
    package = entry.partition(".")[0]
    factory = _module_files(entry, model.folder)
    if not factory or entry.rpartition(".")[2] not in (factory[-1].stem, factory[-1].parent.name):
        raise InputError(
            f"factory {model.factory}: there is no module {entry!r}. Put it beside the study file, or install it."
        )
    waiting = [*_module_files(TRAINER, None), *factory, *reads, *_named_files(model.options, model.folder)]
    digests: dict[Path, str] = {}
    libraries: set[str] = set()
    while waiting:
        if (file := waiting.pop().resolve()) in digests:
            continue
        digests[file], imports = _read(file)
        for level, name in imports:
            top = name.partition(".")[0]
            if level:
                waiting += _files_under(file.parents[min(level, len(file.parents)) - 1], name)
            elif top == "shipbench":
                waiting += [] if name.startswith(UNHASHED) else _module_files(name, None)
            elif is_ours(file):
                libraries.update(LIBRARIES.get(top, ()))
            elif top not in sys.stdlib_module_names:
                found = _module_files(name, model.folder)
                if top == package or (found and not is_installed(found[0])):
                    waiting += found
                else:
                    libraries.update(LIBRARIES.get(top, (top,)))
    digest = hashlib.sha256(repr(sorted((file.name, digest) for file, digest in digests.items())).encode())
    return Sources(digest.hexdigest()[:16], {name: known for name in sorted(libraries) if (known := _version(name))})


def runtime_versions(runtime: str) -> dict[str, str]:
    """The versions of what `runtime` needs besides PyTorch. Raises InputError if something is missing."""
    if runtime not in EXTRAS:
        raise InputError(f"There is no runtime {runtime!r}. Choose from: {', '.join(EXTRAS)}.")
    try:
        return {name: version(name) for name in ("onnx", runtime)} if EXTRAS[runtime] else {}
    except PackageNotFoundError as error:
        raise InputError(
            f'The runtime {runtime} is not installed. In a clone of shipbench, run: pip install ".[{EXTRAS[runtime]}]"'
        ) from error


def is_ours(file: Path) -> bool:
    return any(map(file.is_relative_to, _own_folders()))


def is_installed(file: Path) -> bool:
    """Whether it is part of Python or of an installed library, whose version stands for it."""
    return any(map(file.resolve().is_relative_to, _library_folders()))


@cache
def _own_folders() -> list[Path]:
    packages = ("shipbench", *(f"shipbench.{name}" for name in ("baselines", "datasets", "proposed", "reports")))
    return [_module_files(package, None)[-1].resolve().parent for package in packages]


@cache
def _library_folders() -> list[Path]:
    folders = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    return [Path(folder).resolve() for folder in folders]


@cache
def _version(name: str) -> str | None:
    return next((found.version for found in distributions(name=name)), None)


def _named_files(value: Any, folder: str | None) -> Iterator[Path]:
    """What the options name at any depth. A library may read it without Python's `open`, where no trial sees it."""
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _named_files(inner, folder)
    elif isinstance(value, str) and (path := Path(folder or "", value)).is_absolute():
        with suppress(OSError):  # most text is no path
            # A folder counts only if it holds weights: a model may as well be given one to write into.
            is_model = path.is_dir() and any(path.glob("*.safetensors"))
            yield from walk(path) if is_model else [path] * path.is_file()


def _module_files(name: str, folder: str | None) -> list[Path]:
    """What `import name` runs: each package's `__init__.py`, and then the module. `folder` is searched first."""
    top, _, rest = name.partition(".")
    if top == "shipbench" and rest:  # its sub-packages lie in five folders, and import nothing heavy
        sub, _, rest = rest.partition(".")
        top = f"{top}.{sub}"
    spec = PathFinder.find_spec(top, [folder]) if folder and "." not in top else None
    with suppress(ValueError):  # `__main__` may have no spec
        spec = spec or find_spec(top)
    if spec is None:
        return []
    inner = [file for base in spec.submodule_search_locations or () for file in _files_under(Path(base), rest)]
    return [Path(spec.origin), *inner] if spec.origin and spec.has_location else inner


def _files_under(base: Path, name: str) -> list[Path]:
    parts = name.split(".") if name else []
    stems = (base.joinpath(*parts[: count + 1]) for count in range(len(parts)))
    return [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")) if file.is_file()]


def _read(file: Path) -> tuple[str, Iterable[tuple[int, str]]]:
    """A file's digest, and what it imports, each with its number of leading dots."""
    try:
        if file.suffix != ".py":
            return cached_digest(file), ()
        return ("", ()) if file == _own_folders()[0] / "__init__.py" else _parse(file.read_bytes())
    except (OSError, SyntaxError) as error:
        raise InputError(f"{file}: {error}. Correct the file.") from error


@lru_cache(maxsize=1024)
def _parse(code: bytes) -> tuple[str, tuple[tuple[int, str], ...]]:
    tree = ast.parse(code)
    imports: list[tuple[int, str]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [(node.level, ".".join(filter(None, [node.module, alias.name]))) for alias in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node, clean=False):
            del node.body[0]
        elif isinstance(node, ast.Raise) and isinstance(call := node.exc, ast.Call):
            call.args = [part for part in call.args if not _is_text(part)]
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest(), tuple(imports)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))
